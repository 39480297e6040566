"""What traces and metrics both need of the OpenTelemetry SDK."""

from __future__ import annotations

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from typing import Any

from opentelemetry.sdk.resources import OTELResourceDetector, Resource

from podledger.errors import BadInput
from podledger.telemetry import wishes

SCOPE = "podledger"
OTLP_EXPORTERS = {
    "traces": ("trace_exporter", "OTLPSpanExporter"),
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
}


def resource() -> Resource:
    defaults = {
        "service.name": "podledger",
        "service.version": version("podledger"),
        "host.name": socket.gethostname(),
    }
    return Resource.create(defaults).merge(OTELResourceDetector().detect())


def otlp_exporter(signal: wishes.Signal) -> Any:
    """It reads its endpoint, headers, certificates and timeout from the variables itself."""
    module, name = OTLP_EXPORTERS[signal]
    transport = "grpc" if wishes.protocol(signal) == "grpc" else "http"
    try:
        found = import_module(f"opentelemetry.exporter.otlp.proto.{transport}.{module}")
    except ImportError:
        if transport != "grpc":
            raise
        raise BadInput(
            "OTLP over grpc needs a package that is not installed: pip install '.[grpc]', "
            "or set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"
        ) from None
    return getattr(found, name)()


@contextmanager
def explaining_variables() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        raise BadInput(f"the OTEL_* variables cannot be used: {error}") from None
