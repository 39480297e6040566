"""What the standard OTEL_* variables ask for. Reading them imports nothing of OpenTelemetry."""

from __future__ import annotations

import os
from typing import Literal
from urllib.parse import urlsplit

from podledger.errors import BadInput

Signal = Literal["traces", "metrics"]
PROTOCOLS = ("http/protobuf", "grpc")
EXPORTERS: dict[Signal, tuple[str, ...]] = {
    "traces": ("otlp", "console", "none"),
    "metrics": ("otlp", "prometheus", "none"),
}


def exporters(signal: Signal) -> set[str]:
    """An endpoint alone asks for `otlp`. With no variable at all, nothing is exported."""
    if _read("OTEL_SDK_DISABLED").lower() == "true":
        return set()
    variable = f"OTEL_{signal.upper()}_EXPORTER"
    names = {name.strip() for name in _read(variable).lower().split(",")} - {""}
    if unknown := sorted(names - set(EXPORTERS[signal])):
        choices = ", ".join(EXPORTERS[signal])
        raise BadInput(f"{variable}: {unknown[0][:40]!r} is not one of {choices}")
    if not names and _otlp_option(signal, "ENDPOINT")[1]:
        return {"otlp"}
    return set() if "none" in names else names


def protocol(signal: Signal) -> str:
    """Checks the endpoint too, which the exporter would only fail on later and in private."""
    variable, name = _otlp_option(signal, "PROTOCOL")
    name = name.lower() or PROTOCOLS[0]
    if name not in PROTOCOLS:
        raise BadInput(f"{variable}: {name[:40]!r} is not one of {', '.join(PROTOCOLS)}")
    variable, endpoint = _otlp_option(signal, "ENDPOINT")
    if endpoint and name != "grpc" and not _is_http_url(endpoint):
        raise BadInput(f"{variable} must be a URL such as http://localhost:4318")
    return name


def _is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def _otlp_option(signal: Signal, option: str) -> tuple[str, str]:
    """The variable that decides it, and its value."""
    own = f"OTEL_EXPORTER_OTLP_{signal.upper()}_{option}"
    variable = own if _read(own) else f"OTEL_EXPORTER_OTLP_{option}"
    return variable, _read(variable)


def _read(variable: str) -> str:
    return os.environ.get(variable, "").strip()
