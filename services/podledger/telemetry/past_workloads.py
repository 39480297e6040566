"""Turns a cluster's decisions into one trace a workload: a root, its attempts and its waits.

IDs are derived from the history, so exporting it again gives the same traces.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field

from podledger.model.decisions import Decision, Fact
from podledger.model.views import Ref
from podledger.telemetry.maintenance_spans import RequestSpans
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

# Only a Job says when it is over, so a root waits in case more follows. Past this many workloads
# with nothing under way the longest idle is closed, and what follows it is a second trace.
MOST_IDLE = 20_000
ACTIONS = {
    "attempts": ("start", "place", "restart", "end"),
    "jobs": ("track", "wait", "proceed", "fail", "complete", "note-deletion"),
    "kubeflow": ("exceed", "suspend"),
}
BAD_ENDS = ("Failed", "Disrupted")


@dataclass(slots=True)
class Attempt:
    seen_at_ms: int
    facts: dict[str, Fact] = field(default_factory=dict)
    moments: list[Moment] = field(default_factory=list)


@dataclass(slots=True)
class Workload:
    ref: Ref
    root: SpanId
    is_sampled: bool
    start_ms: int
    end_ms: int = 0
    attempts: dict[Fact, Attempt] = field(default_factory=dict)  # under way, by pod UID
    wait: Decision | None = None
    verdict: Decision | None = None
    moments: list[Moment] = field(default_factory=list)


class Workloads:
    def __init__(self, cluster: str, tracer: Tracer) -> None:
        self.exported = 0
        self._cluster, self._tracer = cluster, tracer
        self._open: dict[str, Workload] = {}
        self._idle: OrderedDict[str, None] = OrderedDict()
        self._requests = RequestSpans(cluster, tracer)
        self._now_ms = 0

    def take(self, decision: Decision) -> None:
        self._now_ms = max(self._now_ms, decision.at_ms)
        self._report_requests(self._requests.take(decision))
        uid = decision.subject.uid
        if decision.action not in ACTIONS.get(decision.decider, ()):
            return
        if uid not in self._open and decision.action == "note-deletion":
            return
        workload = self._open.get(uid) or self._begin(decision)
        if decision.decider == "attempts":
            self._take_attempt(workload, decision)
        else:
            self._take_progress(workload, decision)
        self._idle.pop(uid, None)
        if not (workload.attempts or workload.wait):
            self._idle[uid] = None
        if len(self._idle) > MOST_IDLE:
            self._close(self._open.pop(self._idle.popitem(last=False)[0]))

    def finish(self) -> None:
        """What is still under way ends where the history does."""
        for workload in self._open.values():
            self._close(workload)
        self._open.clear()
        self._idle.clear()
        self._report_requests(self._requests.finish(self._now_ms))

    def _report_requests(self, spans: Iterable[Span]) -> None:
        for span in spans:
            self.exported += span.parent is None
            self._tracer.report(span)

    def _begin(self, decision: Decision) -> Workload:
        ref = decision.subject
        trace = digest(f"{self._cluster}/{ref.uid}/{decision.at_ms}", 16)
        root = SpanId(trace, digest(ref.uid, 8))
        self._open[ref.uid] = Workload(ref, root, self._tracer.samples(trace), decision.at_ms)
        return self._open[ref.uid]

    def _take_attempt(self, workload: Workload, decision: Decision) -> None:
        pod_uid = decision.facts.get("pod_uid")
        attempt = workload.attempts.setdefault(pod_uid, Attempt(decision.at_ms))
        if decision.action == "restart":
            _note(attempt.moments, decision)
            return
        attempt.facts |= decision.facts
        if decision.action == "end":
            self._end_attempt(workload, pod_uid, decision.reason, decision.at_ms)

    def _take_progress(self, workload: Workload, decision: Decision) -> None:
        action = decision.action
        if action == "track":
            created_at_ms = _time(decision.facts, "created_at_ms", decision.at_ms)
            workload.start_ms = min(workload.start_ms, created_at_ms)
            return
        self._end_wait(workload, decision.at_ms)
        if action == "wait":
            workload.wait = decision
        elif action in ("fail", "complete", "exceed", "suspend"):
            _note(workload.moments, decision)
            workload.end_ms = max(workload.end_ms, decision.at_ms)
            if action != "suspend":
                workload.verdict = decision

    def _end_attempt(self, workload: Workload, pod_uid: Fact, outcome: str, at_ms: int) -> None:
        attempt = workload.attempts.pop(pod_uid)
        facts = attempt.facts
        self._report_child(
            workload,
            Span(
                name="attempt",
                id=workload.root.derive(f"attempt/{pod_uid}/{attempt.seen_at_ms}"),
                parent=workload.root,
                start_ns=_time(facts, "created_at_ms", attempt.seen_at_ms) * NS_PER_MS,
                end_ns=_time(facts, "finished_at_ms", at_ms) * NS_PER_MS,
                attributes={
                    **describe_facts(facts),
                    "k8s.pod.name": facts.get("pod"),
                    "k8s.node.name": facts.get("node"),
                    "podledger.outcome": outcome,
                },
                moments=attempt.moments,
                error=outcome if outcome in BAD_ENDS else None,
            ),
        )

    def _end_wait(self, workload: Workload, at_ms: int) -> None:
        wait, workload.wait = workload.wait, None
        if wait is None:
            return
        self._report_child(
            workload,
            Span(
                name=f"wait {wait.reason}",
                id=workload.root.derive(f"wait/{wait.epoch}/{wait.event}/{wait.at_ms}"),
                parent=workload.root,
                start_ns=wait.at_ms * NS_PER_MS,
                end_ns=min(at_ms, _time(wait.facts, "until_ms", at_ms)) * NS_PER_MS,
                attributes=describe_facts(wait.facts),
            ),
        )

    def _report_child(self, workload: Workload, span: Span) -> None:
        workload.start_ms = min(workload.start_ms, span.start_ns // NS_PER_MS)
        workload.end_ms = max(workload.end_ms, max(span.start_ns, span.end_ns) // NS_PER_MS)
        if workload.is_sampled:
            self._tracer.report(span)

    def _close(self, workload: Workload) -> None:
        for pod_uid in list(workload.attempts):
            self._end_attempt(workload, pod_uid, "Unfinished", self._now_ms)
        self._end_wait(workload, self._now_ms)
        if not workload.is_sampled:
            return
        ref, verdict = workload.ref, workload.verdict
        self.exported += 1
        self._tracer.report(
            Span(
                name=f"{ref.kind} {ref.namespace}/{ref.name}",
                id=workload.root,
                parent=None,
                start_ns=workload.start_ms * NS_PER_MS,
                end_ns=workload.end_ms * NS_PER_MS,
                attributes={
                    **describe_object(ref),
                    "k8s.cluster.name": self._cluster,
                    "podledger.reason": verdict.reason if verdict else None,
                },
                moments=workload.moments,
                error=verdict.reason if verdict and verdict.action != "complete" else None,
            )
        )


def _note(moments: list[Moment], decision: Decision) -> None:
    if len(moments) < MOST_MOMENTS:
        moments.append(moment_of(decision, decision.at_ms * NS_PER_MS))


def _time(facts: dict[str, Fact], name: str, otherwise_ms: int) -> int:
    value = facts.get(name)
    return value if isinstance(value, int) else otherwise_ms
