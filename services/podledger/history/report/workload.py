"""All that the report keeps of one Job or other owner of pods."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from podledger.history.report.first_failure import FirstFailure
from podledger.history.report.replacements import Succession
from podledger.model.decisions import Decision
from podledger.model.views import Ref

LAG_MS = 5000  # more than a controller, or a log, is behind in the ordinary way
TROUBLE = ("Failed", "Disrupted", "Deleted")


@dataclass(slots=True)
class Workload:
    ref: Ref
    first_ms: int
    parent: tuple[str, str] | None = None
    started: int = 0
    ended: dict[str, int] = field(default_factory=dict)  # by outcome
    restarts: int = 0  # in place, of pods that have ended; at the end of the log, of all
    gpu_hours: float | None = None
    first_failure: FirstFailure | None = None

    is_tracked: bool = False  # a Job whose spec the log has
    indexed: bool = False
    per_index: bool = False
    succeeded: int = 0
    failed: int = 0
    verdict: tuple[bool, str, str] | None = None  # whether it failed, the reason and the message
    wait: tuple[str, int | None] | None = None
    own_status: str | None = None  # how its status says that it ended, if its pods say otherwise
    verdict_at_ms: int = 0
    was_deleted: bool = False
    ran_on: bool = False  # a pod was left running well after our verdict
    stated_counts: tuple[int, int] = (0, 0)  # of its status, when last they were above ours
    succession: Succession = field(default_factory=Succession)

    joined_late: bool = False  # pods may have come and gone before the log began
    has_gaps: bool = False  # some pod's fate is not in the log
    is_going: bool = False  # at the end of the log, by its evidence
    last_change_ms: int = 0
    last_ended_born_ms: int = 0  # when the pod that ended last was created
    sighting: int = -1  # the last event that showed it, or a pod of it, for the first time

    @property
    def went_on(self) -> bool:
        """Whether it kept a pod, or got a new one, well after our verdict."""
        return self.ran_on or 0 < self.verdict_at_ms < self.succession.latest_ms - LAG_MS

    @property
    def lacks_some_pods(self) -> bool:
        succeeded, failed = self.stated_counts
        is_behind = succeeded > self.succeeded or failed > self.failed
        return self.joined_late or self.has_gaps or is_behind

    def start(self, decision: Decision) -> None:
        facts: dict[str, Any] = decision.facts
        self.started += 1
        self.sighting, self.last_change_ms = decision.event, decision.at_ms
        if self.ref.kind == "Job":
            self.succession.created(facts["created_at_ms"] or decision.at_ms, facts["index"])

    def end(self, decision: Decision) -> None:
        facts: dict[str, Any] = decision.facts
        outcome, was_watched = decision.reason, decision.event != self.sighting
        self.ended[outcome] = self.ended.get(outcome, 0) + 1
        self.last_change_ms = decision.at_ms
        self.last_ended_born_ms = facts["created_at_ms"] or 0
        self.joined_late |= not was_watched
        self.has_gaps |= outcome == "Unknown"
        self.restarts += facts["restarts"] or 0
        if facts["parent_name"]:
            self.parent = facts["parent_kind"], facts["parent_name"]
        if facts["gpu_hours"] is not None:
            self.gpu_hours = (self.gpu_hours or 0) + facts["gpu_hours"]
        at_ms = facts["finished_at_ms"] or decision.at_ms
        if outcome == "Succeeded" and self.ref.kind == "Job":
            self.succession.succeeded(at_ms, was_watched=was_watched)
        elif outcome in TROUBLE:
            must_be_counted = outcome == "Deleted" and self.is_tracked
            self._failures().ended(decision, must_be_counted=must_be_counted)

    def restart(self, decision: Decision) -> None:
        self._failures().restarted(decision)

    def _failures(self) -> FirstFailure:
        self.first_failure = self.first_failure or FirstFailure()
        return self.first_failure

    def track(self, decision: Decision) -> None:
        facts: dict[str, Any] = decision.facts
        self.indexed = facts["indexed"]
        self.per_index = facts["backoff_limit_per_index"] is not None
        self.last_change_ms = decision.at_ms
        if not self.is_tracked:
            self.is_tracked, self.sighting = True, decision.event
            self.joined_late |= decision.at_ms - facts["created_at_ms"] > LAG_MS

    def count(self, decision: Decision) -> None:
        facts: dict[str, Any] = decision.facts
        self.succeeded, self.failed = facts["succeeded"], facts["failed"]
        self.has_gaps |= bool(facts["unknown"])

    def note_failure(self, decision: Decision) -> None:
        facts: dict[str, Any] = decision.facts
        at_ms = facts["finished_at_ms"] or decision.at_ms
        self._failures().count(facts["pod"])
        # A log without the kubelet shows an index's failure only after its replacement.
        is_belated = self.per_index and self.last_ended_born_ms <= at_ms < decision.at_ms - LAG_MS
        was_watched = self.is_tracked and decision.event != self.sighting and not is_belated
        if facts["due_at_ms"] is not None:
            self.succession.failed(
                facts["pod"],
                facts["index"],
                at_ms,
                facts["due_at_ms"],
                was_watched=was_watched,
            )

    def conclude(self, decision: Decision) -> None:
        self.verdict = decision.action == "fail", decision.reason, decision.message
        self.verdict_at_ms = decision.at_ms

    def withdraw(self, decision: Decision) -> None:
        self.verdict, self.verdict_at_ms = None, 0

    def begin_wait(self, decision: Decision) -> None:
        until_ms: Any = decision.facts["until_ms"]
        self.wait = decision.reason, until_ms

    def end_wait(self, decision: Decision) -> None:
        self.wait, self.last_change_ms = None, decision.at_ms

    def note_status(self, decision: Decision) -> None:
        facts: dict[str, Any] = decision.facts
        self.stated_counts = facts["succeeded"], facts["failed"]
        if decision.reason != "Running":
            rule = facts["verdict"]
            self.own_status = f"{decision.reason} ({rule})" if rule else decision.reason

    def note_deletion(self, decision: Decision) -> None:
        self.was_deleted = True

    def set_aside(self, decision: Decision) -> None:
        self.has_gaps = True


READERS = {
    ("attempts", "start"): Workload.start,
    ("attempts", "end"): Workload.end,
    ("attempts", "restart"): Workload.restart,
    ("jobs", "track"): Workload.track,
    ("jobs", "count"): Workload.count,
    ("jobs", "note-failure"): Workload.note_failure,
    ("jobs", "fail"): Workload.conclude,
    ("jobs", "complete"): Workload.conclude,
    ("jobs", "withdraw"): Workload.withdraw,
    ("jobs", "wait"): Workload.begin_wait,
    ("jobs", "proceed"): Workload.end_wait,
    ("jobs", "note-status"): Workload.note_status,
    ("jobs", "note-deletion"): Workload.note_deletion,
    ("jobs", "set-aside"): Workload.set_aside,
}
