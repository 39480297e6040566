"""One trace for each maintenance request: a root, a span for each phase, and one for each wait.

IDs come from the request's UID, so a trace goes on across restarts, and a replay gives the same.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from podledger.deciders.frame.context import Context
from podledger.model.decisions import Decision, Fact
from podledger.model.views import Ref
from podledger.telemetry.spans import (
    MOST_MOMENTS,
    NS_PER_MS,
    Moment,
    Span,
    SpanId,
    Tracer,
    describe_facts,
    describe_object,
    digest,
    moment_of,
)

ENDS_A_WAIT = ("wait", "proceed", "admit", "note-deletion")


@dataclass(slots=True)
class _Open:
    root: SpanId
    phase: Decision
    wait: Decision | None = None
    moments: list[Moment] = field(default_factory=list)  # of the phase


def recap(context: Context) -> Iterator[Decision]:
    """What an engine that was restored from rows has said of its requests, and will not repeat."""

    def said(at_ms: int, ref: Ref, action: str, reason: str, **facts: Fact) -> Decision:
        return Decision(
            at_ms=at_ms,
            decider="maintenance",
            subject=ref,
            action=action,
            reason=reason,
            message="",
            facts=facts,
            epoch="",
            event=0,
        )

    for uid, row in context.store.tables["maintenance.request"].rows.items():
        view = context.facts.requests.rows[uid].view
        facts: dict[str, Fact] = {
            "node": view.node,
            "requestor": view.requestor,
            "created_at_ms": view.created_at_ms,
        }
        yield said(row.phase_since_ms, view.ref, "enter", row.phase, **facts)
        if row.wait:  # when it began is not kept
            yield said(context.clock.now_ms, view.ref, "wait", row.wait.reason)


class RequestSpans:
    """Of one cluster. Holds only the requests that exist and are sampled."""

    def __init__(self, cluster: str, tracer: Tracer) -> None:
        self._cluster, self._tracer = cluster, tracer
        self._open: dict[str, _Open] = {}

    def take(self, decision: Decision) -> list[Span]:
        """The spans that it ends."""
        if decision.subject.kind != "NodeMaintenance":
            return []
        request, action = self._open.get(decision.subject.uid), decision.action
        if request is None:
            if action == "enter":
                self._begin(decision)
            return []
        spans = self._end_wait(request, decision.at_ms) if action in ENDS_A_WAIT else []
        if action == "wait":
            request.wait = decision
        elif action == "enter":
            spans.append(self._end_phase(request, decision.at_ms))
            request.phase = decision
        elif action == "note-deletion":
            del self._open[decision.subject.uid]
            spans += self._close(request, decision.at_ms)
        elif action != "proceed" and len(request.moments) < MOST_MOMENTS:
            request.moments.append(moment_of(decision, decision.at_ms * NS_PER_MS))
        return spans

    def finish(self, at_ms: int) -> Iterator[Span]:
        """For a history: what is still under way ends where that does."""
        while self._open:
            yield from self._close(self._open.popitem()[1], at_ms)

    def _begin(self, decision: Decision) -> None:
        uid = decision.subject.uid
        root = SpanId(digest(f"{self._cluster}/{uid}", 16), digest(uid, 8))
        if self._tracer.samples(root.trace):
            self._open[uid] = _Open(root, decision)

    def _end_wait(self, request: _Open, at_ms: int) -> list[Span]:
        wait, request.wait = request.wait, None
        return [_child(request, f"wait {wait.reason}", wait, at_ms)] if wait else []

    def _end_phase(self, request: _Open, at_ms: int) -> Span:
        span = _child(request, request.phase.reason, request.phase, at_ms)
        span.moments, request.moments = request.moments, []
        span.error = _error(request)
        return span

    def _close(self, request: _Open, at_ms: int) -> list[Span]:
        ref, facts = request.phase.subject, request.phase.facts
        created_at_ms = facts.get("created_at_ms")
        start_ms = created_at_ms if isinstance(created_at_ms, int) else None
        root = Span(
            name=f"{ref.kind} {ref.namespace}/{ref.name}",
            id=request.root,
            parent=None,
            start_ns=(start_ms or request.phase.at_ms) * NS_PER_MS,
            end_ns=at_ms * NS_PER_MS,
            attributes={
                **describe_object(ref),
                "k8s.cluster.name": self._cluster,
                "k8s.node.name": facts.get("node"),
                "podledger.requestor": facts.get("requestor"),
                "podledger.reason": request.phase.reason,
            },
            error=_error(request),
        )
        return [*self._end_wait(request, at_ms), self._end_phase(request, at_ms), root]


def _child(request: _Open, name: str, began: Decision, end_ms: int) -> Span:
    """Linked to the trace of the event that began it."""
    return Span(
        name=name,
        id=request.root.derive(f"{name}/{began.epoch}/{began.event}/{began.at_ms}"),
        parent=request.root,
        start_ns=began.at_ms * NS_PER_MS,
        end_ns=end_ms * NS_PER_MS,
        attributes=describe_facts(began.facts),
        link=SpanId.parse(began.trace),
    )


def _error(request: _Open) -> str | None:
    return "RequestorFailed" if request.phase.reason == "RequestorFailed" else None
