"""Sends spans in the caller's own time: a replay makes them faster than any queue would drain."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from podledger.errors import Failure
from podledger.telemetry import sdk
from podledger.telemetry.complaints import Complaints
from podledger.telemetry.sdk_tracer import SdkTracer, span_exporters
from podledger.telemetry.spans import Span, Tracer

BATCH_SPANS = 512


class _Batches(SpanProcessor):
    def __init__(self, exporters: Sequence[SpanExporter]) -> None:
        self.has_failed = False
        self._exporters = exporters
        self._batch: list[ReadableSpan] = []

    def on_end(self, span: ReadableSpan) -> None:
        self._batch.append(span)
        if len(self._batch) >= BATCH_SPANS:
            self.send()

    def send(self) -> None:
        batch, self._batch = self._batch, []
        for exporter in self._exporters if batch else ():
            self.has_failed |= exporter.export(batch) is not SpanExportResult.SUCCESS

    def shutdown(self) -> None:
        for exporter in self._exporters:
            exporter.shutdown()


class _UntilFailure(SdkTracer):
    def __init__(self, batches: _Batches) -> None:
        super().__init__([batches])
        self._batches = batches

    def report(self, span: Span) -> None:
        if not self._batches.has_failed:
            super().report(span)


@contextmanager
def sending_tracer() -> Iterator[Tracer]:
    complaints: list[str] = []
    Complaints(complaints.append).install()
    with sdk.explaining_variables():
        batches = _Batches(span_exporters())
        tracer = _UntilFailure(batches)
    try:
        yield tracer
        batches.send()
    finally:
        tracer.close()
    if batches.has_failed:
        raise Failure(" ".join(["the collector did not take the traces:", *complaints]))
