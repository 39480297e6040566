"""When one member of a gang fails the rest follow, so a run of a gang has one outcome."""

from __future__ import annotations

from dataclasses import dataclass

from podledger.deciders.frame.context import Context, Voice
from podledger.deciders.health.evidence import Evidence
from podledger.deciders.health.outcomes import Outcome

TIMER = "gang"
GATHER_MS = 10_000  # kubelets report in no particular order
CLEAR_LEAD_MS = 2000  # times are in whole seconds, and from different clocks
MOST_MEMBERS = 16


@dataclass(slots=True)
class Collapse:
    closes_at_ms: int
    first: list[Outcome]  # the earliest members to end


class Gangs:
    def __init__(self, context: Context, voice: Voice, evidence: Evidence) -> None:
        self._voice, self._evidence = voice, evidence
        self.collapses = context.store.table("health.gang", Collapse)

    def take(self, outcome: Outcome, now_ms: int) -> None:
        key = outcome.workload
        workload, collapse = self._evidence.workload(key, outcome.at_ms), self.collapses.get(key)
        is_new_run = outcome.started_at_ms >= workload.settled_ms
        if outcome.kind == "succeeded":
            self._evidence.succeed(outcome, is_news_of_workload=is_new_run and not collapse)
        elif collapse:
            self.collapses.put(key, collapse)
            members = sorted([*collapse.first, outcome], key=lambda each: (each.at_ms, each.pod))
            collapse.first = members[:MOST_MEMBERS]
        elif is_new_run:
            self.collapses.put(key, Collapse(now_ms + GATHER_MS, [outcome]))
            self._voice.wake(f"{TIMER}/{key}", now_ms + GATHER_MS)
        if is_new_run:
            workload.settled_ms = outcome.at_ms + 1

    def close(self, key: str) -> list[Outcome]:
        members = self.collapses.rows[key].first
        self.collapses.drop(key)
        self._voice.wake(f"{TIMER}/{key}", None)
        return members

    def blame(self, members: list[Outcome]) -> None:
        leaders = [each for each in members if each.at_ms < members[0].at_ms + CLEAR_LEAD_MS]
        if any(each.kind == "excused" for each in leaders):
            return  # an eviction, say, brought the others down
        by_node = {each.node: each for each in reversed(leaders)}
        # With so many at once the list is cut short, and the cause is hardly one node.
        share = 1 / len(by_node) if len(leaders) < MOST_MEMBERS or len(by_node) == 1 else 0.0
        self._evidence.fail([by_node[node] for node in sorted(by_node)], share)

    def due(self, now_ms: int) -> list[str]:
        """For outcomes that are told at a sync, when no timer fires between them."""
        closings = sorted((row.closes_at_ms, key) for key, row in self.collapses.rows.items())
        return [key for at_ms, key in closings if at_ms < now_ms]

    def set_timers(self) -> None:
        for key, collapse in sorted(self.collapses.rows.items()):
            self._voice.wake(f"{TIMER}/{key}", collapse.closes_at_ms)
