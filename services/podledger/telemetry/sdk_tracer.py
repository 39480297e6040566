"""Hands finished spans to the OpenTelemetry SDK."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable

from opentelemetry import trace as api
from opentelemetry.context import Context
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Decision, TraceIdRatioBased

from podledger.telemetry import sdk, wishes
from podledger.telemetry.spans import Attributes, Span, SpanId

# The SDK's own are 5 s and 2,048: a crash would lose more, and one sync would overflow it.
SEND_EVERY_MS, MOST_QUEUED = 1000, 16_384
NO_PARENT = Context()
SAMPLED = api.TraceFlags(api.TraceFlags.SAMPLED)


class _ChosenIds(IdGenerator):
    next = SpanId(0, 0)

    def generate_trace_id(self) -> int:
        return self.next.trace

    def generate_span_id(self) -> int:
        return self.next.span


class SdkTracer:
    """For use by one thread."""

    def __init__(self, processors: Iterable[SpanProcessor]) -> None:
        self._ids = _ChosenIds()
        provider = TracerProvider(
            resource=sdk.resource(), id_generator=self._ids, shutdown_on_exit=False
        )
        # The sampler is asked once, where a trace begins. What is reported has passed it.
        self._sampler, provider.sampler = provider.sampler, ALWAYS_ON
        # Asking takes longer than all else that tracing adds to an event that is not sampled.
        root = getattr(self._sampler, "_root", self._sampler)
        self._bound = root.bound if type(root) is TraceIdRatioBased else None
        for processor in processors:
            provider.add_span_processor(processor)
        self._tracer = provider.get_tracer(sdk.SCOPE)
        self.close = provider.shutdown

    def samples(self, trace: int) -> bool:
        if self._bound is not None and trace & TraceIdRatioBased.TRACE_ID_LIMIT >= self._bound:
            return False
        verdict = self._sampler.should_sample(NO_PARENT, trace, "")
        return verdict.decision is Decision.RECORD_AND_SAMPLE

    def report(self, span: Span) -> None:
        self._ids.next = span.id
        parent = NO_PARENT
        if span.parent:
            parent = api.set_span_in_context(api.NonRecordingSpan(_context(span.parent)), parent)
        started = self._tracer.start_span(
            span.name,
            parent,
            api.SpanKind[span.kind],
            _known(span.attributes),
            [api.Link(_context(span.link))] if span.link else (),
            span.start_ns,
        )
        for moment in span.moments:
            started.add_event(moment.name, _known(moment.attributes), moment.at_ns)
        if span.error:
            started.set_status(api.StatusCode.ERROR, span.error)
        started.end(max(span.start_ns, span.end_ns))


def span_exporters() -> list[SpanExporter]:
    return [
        ConsoleSpanExporter(out=sys.stderr) if name == "console" else sdk.otlp_exporter("traces")
        for name in sorted(wishes.exporters("traces"))
    ]


def background_tracer() -> SdkTracer:
    """It sends from a thread, and drops the oldest spans rather than wait."""
    return SdkTracer(
        BatchSpanProcessor(
            exporter,
            max_queue_size=_unless_set("OTEL_BSP_MAX_QUEUE_SIZE", MOST_QUEUED),
            schedule_delay_millis=_unless_set("OTEL_BSP_SCHEDULE_DELAY", SEND_EVERY_MS),
        )
        for exporter in span_exporters()
    )


def _unless_set(variable: str, default: int) -> int | None:
    return None if os.environ.get(variable) else default


def _context(span: SpanId) -> api.SpanContext:
    return api.SpanContext(span.trace, span.span, is_remote=True, trace_flags=SAMPLED)


def _known(attributes: Attributes) -> dict[str, str | int | float | bool]:
    return {name: value for name, value in attributes.items() if value is not None}
