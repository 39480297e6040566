"""Each maintenance request's course, as one entry of the report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from podledger.history.report.entries import Entry, naming, time_text
from podledger.history.report.spool import Spool
from podledger.model.decisions import Decision, Fact
from podledger.model.durations import format_duration
from podledger.model.times import parse_time_ms

TOPIC = "maintenance"
HEADINGS = "request, node, requestor, last phase, queued, prepared, handed over, longest wait"
NOT_STARTED = ("Uninitialised", "Pending")


@dataclass(slots=True)
class _Course:
    entered: Decision  # its latest phase
    started_at_ms: int | None = None
    ready_at_ms: int | None = None
    has_failed: bool = False
    evicted: set[Fact] = field(default_factory=set)
    given_back: int = 0
    wait: Decision | None = None
    waited_ms: Counter[str] = field(default_factory=Counter)  # by reason

    def enter(self, decision: Decision) -> None:
        """A time is known only if the log shows the phase before it too."""
        before, phase = self.entered.reason, decision.reason
        if phase in NOT_STARTED:
            self.started_at_ms = self.ready_at_ms = None
        elif before in NOT_STARTED:
            self.started_at_ms = decision.at_ms
        if phase == "Ready" and before not in ("Ready", "RequestorFailed"):
            self.ready_at_ms = decision.at_ms
        self.has_failed |= phase == "RequestorFailed"
        self.entered = decision

    def end_wait(self, at_ms: int) -> None:
        if self.wait:
            self.waited_ms[self.wait.reason] += at_ms - self.wait.at_ms
        self.wait = None


class MaintenanceLog:
    """Of one cluster. Only the requests that exist are in memory."""

    def __init__(self, cluster: str, spool: Spool) -> None:
        self._cluster, self._spool = cluster, spool
        self._open: dict[str, _Course] = {}

    def take(self, decisions: Iterable[Decision]) -> None:
        for decision in [each for each in decisions if each.subject.kind == "NodeMaintenance"]:
            if course := self._open.get(decision.subject.uid):
                self._follow(course, decision)
            elif decision.action == "enter":
                has_failed = decision.reason == "RequestorFailed"
                self._open[decision.subject.uid] = _Course(decision, has_failed=has_failed)

    def close(self, until_ms: int) -> None:
        for course in self._open.values():
            course.end_wait(max(until_ms, course.wait.at_ms if course.wait else 0))
            self._put(course, None)

    def _follow(self, course: _Course, decision: Decision) -> None:
        action = decision.action
        if action in ("wait", "proceed", "admit", "note-deletion"):
            course.end_wait(decision.at_ms)
        if action == "enter":
            course.enter(decision)
        elif action == "wait":
            course.wait = decision
        elif action == "evict":
            course.evicted.add(decision.facts.get("pod_uid"))
        elif action == "give-back":
            course.given_back += 1
        elif action == "note-deletion":
            self._put(self._open.pop(decision.subject.uid), decision.at_ms)

    def _put(self, course: _Course, gone_at_ms: int | None) -> None:
        facts = course.entered.facts
        created_at_ms = facts.get("created_at_ms")
        entry = naming(self._cluster, course.entered.subject) | {
            "node": facts.get("node"),
            "requestor": facts.get("requestor"),
            "phase": course.entered.reason,
            "createdAt": time_text(created_at_ms or None)
            if isinstance(created_at_ms, int)
            else None,
            "startedAt": time_text(course.started_at_ms),
            "readyAt": time_text(course.ready_at_ms),
            "deletedAt": time_text(gone_at_ms),
            "failed": course.has_failed,
            "evictions": len(course.evicted),
            "givenBack": course.given_back,
            "waitedSeconds": {why: ms // 1000 for why, ms in course.waited_ms.most_common()},
        }
        self._spool.put_note(TOPIC, entry)


def cells(entry: Entry) -> tuple[str, ...]:
    def between(start: str, end: str) -> str:
        start_ms, end_ms = parse_time_ms(entry[start]), parse_time_ms(entry[end])
        return format_duration(max(0, end_ms - start_ms)) if start_ms and end_ms else "-"

    waits = (f"{why} {format_duration(s * 1000)}" for why, s in entry["waitedSeconds"].items())
    return (
        entry["name"],
        entry["node"],
        entry["requestor"],
        entry["phase"] + ",Deleted" * bool(entry["deletedAt"]),
        between("createdAt", "startedAt"),
        between("startedAt", "readyAt"),
        between("readyAt", "deletedAt"),
        next(waits, "-"),
    )
