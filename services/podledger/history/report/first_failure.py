"""What went wrong first in a workload: a pod's end, or else a restart in place."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from podledger.model.decisions import Decision


class Mishap(NamedTuple):
    second: int
    is_crash: bool  # within a second a disruption goes first, since a crash evicts nobody
    pod: str
    node: str | None
    finished_at_ms: int | None
    exit_code: int | None
    disrupted_by: str | None
    message: str


@dataclass(slots=True)
class FirstFailure:
    """A Job's controller deletes pods as a routine, so there a deletion must have been counted."""

    ending: Mishap | None = None
    ties: int = 0
    restart: Mishap | None = None
    uncounted: dict[str, Mishap] = field(default_factory=dict)  # deletions, by pod
    counted: set[str] = field(default_factory=set)  # pods

    def ended(self, decision: Decision, *, must_be_counted: bool) -> None:
        mishap = _mishap(decision)
        if must_be_counted and mishap.pod not in self.counted:
            self.uncounted[mishap.pod] = mishap
        else:
            self._consider(mishap)

    def count(self, pod: str) -> None:
        if mishap := self.uncounted.pop(pod, None):
            self._consider(mishap)
        else:
            self.counted.add(pod)

    def restarted(self, decision: Decision) -> None:
        self.restart = self.restart or _mishap(decision)

    def _consider(self, mishap: Mishap) -> None:
        first = self.ending
        if first is None or mishap.second < first.second:
            self.ending, self.ties = mishap, 0
        elif mishap.second == first.second:
            self.ending = mishap if mishap.is_crash < first.is_crash else first
            self.ties += 1


def _mishap(decision: Decision) -> Mishap:
    facts: dict[str, Any] = decision.facts
    return Mishap(
        (facts["finished_at_ms"] or decision.at_ms) // 1000,
        decision.reason == "Failed",
        facts["pod"],
        facts["node"],
        facts["finished_at_ms"],
        facts["exit_code"],
        facts.get("disrupted_by"),
        decision.message,
    )
