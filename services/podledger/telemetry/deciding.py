"""The processor's spans, worked out from each step after the engine has taken it.

Rows and decisions keep the traceparent that their event came with, so a replay gives the same.
Only the copy of a command that goes on the bus is given the span that decided it.
"""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace

from podledger.deciders.frame.context import Context
from podledger.model.commands import Command, Message
from podledger.model.decisions import Decision
from podledger.model.events import Event
from podledger.telemetry.maintenance_spans import RequestSpans, recap
from podledger.telemetry.spans import (
    MOST_MOMENTS,
    NS_PER_MS,
    Span,
    SpanId,
    Tracer,
    describe_object,
    moment_of,
)


@dataclass(slots=True)
class _Said:
    """What one step said under one trace."""

    decisions: list[Decision] = field(default_factory=list)
    commands: dict[int, Command] = field(default_factory=dict)  # by place among the messages


class DecidingSpans:
    """Of one partition. Nothing is reported until it is committed."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._spans: list[Span] = []
        self._began_ns = 0
        self._requests: dict[str, RequestSpans] = {}  # by cluster

    def restored(self, cluster: str, context: Context) -> None:
        for decision in recap(context):
            self._follow_request(cluster, decision)

    def begin_batch(self) -> None:
        self._began_ns = time.time_ns()

    def take_step(
        self, cluster: str, event: Event, messages: list[Message], decisions: list[Decision]
    ) -> None:
        by_trace = {event.trace: _Said()} if event.trace else {}
        for decision in decisions:
            if decision.decider == "maintenance":
                self._follow_request(cluster, decision)
            if decision.trace:
                by_trace.setdefault(decision.trace, _Said()).decisions.append(decision)
        for place, message in enumerate(messages):
            if message.type == "command" and message.trace:
                by_trace.setdefault(message.trace, _Said()).commands[place] = message
        for trace, said in by_trace.items():
            if root := SpanId.parse(trace):
                span = self._add_span(cluster, event, root, said, is_later=trace != event.trace)
                for place, command in said.commands.items():
                    messages[place] = replace(command, trace=span.traceparent)

    def committed(self) -> None:
        spans, self._spans, now_ns = self._spans, [], time.time_ns()
        for span in spans:
            span.end_ns = span.end_ns or now_ns
            self._tracer.report(span)

    def _follow_request(self, cluster: str, decision: Decision) -> None:
        if cluster not in self._requests:
            self._requests[cluster] = RequestSpans(cluster, self._tracer)
        self._spans += self._requests[cluster].take(decision)

    def _add_span(
        self, cluster: str, event: Event, root: SpanId, said: _Said, *, is_later: bool
    ) -> SpanId:
        own, parent = root.derive("decide"), root
        if is_later:  # a timer or a row brought the trace back, perhaps in another process
            own, parent = root.child(), self._add_backoff(cluster, own, said) or own
        now_ns = time.time_ns()
        self._spans.append(
            Span(
                name="decide",
                kind="INTERNAL" if is_later else "CONSUMER",
                id=own,
                parent=parent,
                start_ns=self._began_ns,
                end_ns=0,
                attributes={
                    "k8s.cluster.name": cluster,
                    "podledger.event.type": event.type,
                    "podledger.event.epoch": event.epoch,
                    "podledger.event.number": event.number,
                    "podledger.decisions": len(said.decisions),
                    "podledger.commands": len(said.commands),
                },
                moments=[moment_of(each, now_ns) for each in said.decisions[:MOST_MOMENTS]],
                link=SpanId.parse(event.trace) if is_later else None,
            )
        )
        return own

    def _add_backoff(self, cluster: str, parent: SpanId, said: _Said) -> SpanId | None:
        """From the failure to the decision to replace the pod."""
        for decision in said.decisions:
            failed_at_ms = decision.facts.get("failed_at_ms")
            if decision.action == "create" and isinstance(failed_at_ms, int):
                span = Span(
                    name="backoff",
                    id=parent.child(),
                    parent=parent,
                    start_ns=failed_at_ms * NS_PER_MS,
                    end_ns=decision.at_ms * NS_PER_MS,
                    attributes={"k8s.cluster.name": cluster, **describe_object(decision.subject)},
                )
                self._spans.append(span)
                return span.id
        return None
