"""Carries out a command under the eyes of the tracer and the meters."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

import structlog

from podledger.connector.actions import perform
from podledger.connector.actions.sender import NotSent, Sender
from podledger.connector.kube.client import Response, Unreachable
from podledger.model.commands import COMMAND_LIFE_MS
from podledger.model.decisions import Fact
from podledger.model.events import Result
from podledger.telemetry import active
from podledger.telemetry.spans import Span, SpanId, describe_object, trace_id_of


@dataclass
class ObservedSender(Sender):
    cluster: str = ""
    span: SpanId | None = None  # the command's, if it is traced
    has_reacted: bool = False

    async def perform(self) -> Result:
        """The result's `trace` names the command's span."""
        command, tracer, began_ns = self.command, active.tracer, time.time_ns()
        parent = SpanId.parse(command.trace)
        if tracer and parent:
            self.span = parent.child()
            structlog.contextvars.bind_contextvars(trace_id=trace_id_of(parent.traceparent))
        result = await perform(self)
        if tracer and self.span:
            result.trace = self.span.traceparent
            tracer.report(self._command_span(self.span, parent, began_ns, result))
        return result

    async def send(self, method: str, path: str, *rest: Any, **options: Any) -> Response:
        if active.meters and not self.has_reacted:
            self.has_reacted = True
            caused_at_ms = self.command.deadline_ms - COMMAND_LIFE_MS
            took_ms = self.client.clock.now_ms() - caused_at_ms
            active.meters.time_reaction(self.cluster, self.command, took_ms)
        if not (self.span and (tracer := active.tracer)):
            return await super().send(method, path, *rest, **options)
        attributes: dict[str, Fact] = {"http.request.method": method, "url.path": path}
        span = Span(
            name=method,
            kind="CLIENT",
            id=self.span.child(),
            parent=self.span,
            start_ns=time.time_ns(),
            end_ns=0,
            attributes=attributes,
        )
        self.traceparent = span.id.traceparent
        try:
            response = await super().send(method, path, *rest, **options)
        except (Unreachable, NotSent) as error:
            span.error = type(error).__name__
            raise
        else:
            attributes["http.response.status_code"] = response.status
            span.error = None if response.ok else str(response.status)
            return response
        finally:
            attributes["error.type"], span.end_ns = span.error, time.time_ns()
            tracer.report(span)

    def _command_span(
        self, own: SpanId, parent: SpanId | None, began_ns: int, result: Result
    ) -> Span:
        command, action = self.command, self.command.action
        attributes: dict[str, Fact] = {
            **describe_object(command.subject),
            "k8s.cluster.name": self.cluster,
            "podledger.decider": command.decider,
            "podledger.outcome": result.outcome,
            "podledger.refusal": result.refusal,
        }
        if action.type == "create_pod":
            attributes["k8s.pod.name"] = action.name
        elif action.type == "change_pod":
            attributes |= {"k8s.pod.name": action.pod.name, "podledger.change": action.change}
        is_routine = result.outcome == "done" or result.refusal in ("Conflict", "NotFound")
        return Span(
            name=action.type,
            kind="CONSUMER",
            id=own,
            parent=parent,
            start_ns=began_ns,
            end_ns=time.time_ns(),
            attributes=attributes,
            error=None if is_routine else result.refusal or result.outcome,
        )
