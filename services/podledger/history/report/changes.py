"""Finds the decisions that differ between two policies on the same events."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from podledger.history.report.entries import Entry, naming
from podledger.model.decisions import Decision
from podledger.model.times import format_time
from podledger.model.views import Ref

CAVEAT = (
    "What followed each decision is still the recorded history: "
    "no pod ran earlier, later or again because of these settings."
)

Key = tuple[str, str, str | None]  # the subject's UID, what was decided, and for which pod


class Ruling(NamedTuple):
    subject: Ref
    pod: str | None
    at_ms: int
    text: str


class Changes:
    def __init__(self, cluster: str, note: Callable[[Entry], None]) -> None:
        self._cluster, self._note = cluster, note
        self._recorded: dict[Key, Ruling] = {}  # each holds those that the other has yet to make
        self._revised: dict[Key, Ruling] = {}

    def take(self, recorded: list[Decision], revised: list[Decision]) -> None:
        old, new = _rulings(recorded), _rulings(revised)
        self._recorded |= old
        self._revised |= new
        for key in old | new:
            if key in self._recorded and key in self._revised:
                self._compare(key, self._recorded.pop(key), self._revised.pop(key))

    def finish(self) -> None:
        for key in self._recorded | self._revised:
            self._compare(key, self._recorded.get(key), self._revised.get(key))

    def _compare(self, key: Key, recorded: Ruling | None, revised: Ruling | None) -> None:
        either = recorded or revised
        if either and not (recorded and revised and recorded.text == revised.text):
            self._note(
                naming(self._cluster, either.subject)
                | {
                    "at": format_time(either.at_ms),
                    "decision": key[1],
                    "pod": either.pod,
                    "was": recorded and recorded.text,
                    "wouldBe": revised and revised.text,
                }
            )


def _rulings(decisions: list[Decision]) -> dict[Key, Ruling]:
    rulings: dict[Key, Ruling] = {}
    last_failures: dict[tuple[str, int], Key] = {}  # by Job and event
    for decision, topic, text in _ruled(decisions):
        uid, pod = decision.subject.uid or decision.subject.name, decision.facts.get("pod")
        name = str(pod) if topic == "replacement" else None
        key = uid, topic, name and str(decision.facts["pod_uid"])
        rulings[key] = Ruling(decision.subject, name, decision.at_ms, text)
        if topic == "replacement":
            last_failures[uid, decision.event] = key
        elif decision.action == "fail" and (last := last_failures.get((uid, decision.event))):
            rulings[last] = rulings[last]._replace(text="not replaced")
    return rulings


def _ruled(decisions: list[Decision]) -> Iterator[tuple[Decision, str, str]]:
    for decision in decisions:
        if decision.action == "note-failure":
            due_at_ms = decision.facts["due_at_ms"]
            due = f"due at {format_time(due_at_ms)}" if isinstance(due_at_ms, int) else None
            yield decision, "replacement", due or "not replaced"
        elif decision.decider == "jobs" and decision.action in ("fail", "complete"):
            outcome = "Failed" if decision.action == "fail" else "Complete"
            yield decision, "outcome", f"{outcome} ({decision.reason})"
        elif decision.decider == "health" and decision.action == "suspect":
            yield decision, "suspicion", f"suspect at {format_time(decision.at_ms)}"
        elif decision.action == "exceed":
            yield decision, "restart limit", decision.reason
