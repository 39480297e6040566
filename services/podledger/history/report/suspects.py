"""Each time that a node was found suspect, as one entry of the report."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from podledger.deciders.frame.context import Context
from podledger.history.report.entries import Entry, time_text
from podledger.history.report.spool import Spool
from podledger.model.decisions import Decision

TOPIC = "suspect"
HEADINGS = ("node", "suspect since", "until", "failed since", "evidence")


class SuspectLog:
    """Of one cluster. Only the nodes that are suspect are in memory."""

    def __init__(self, cluster: str, spool: Spool, context: Context) -> None:
        self._cluster, self._spool = cluster, spool
        self._evidence: list[Entry] = []  # it is told just before the suspicion
        # A trimmed export may begin with some.
        self._open = {
            node: self._entry(node, row.since_ms, "It was suspect when the log began")
            for node, row in sorted(context.store.tables["health.suspicion"].rows.items())
        }

    def take(self, decisions: Iterable[Decision]) -> None:
        for decision in decisions:
            if decision.decider == "health":
                self._follow(decision)
            elif self._open and (entry := self._open.get(str(decision.facts.get("node")))):
                entry["failedSince"] += decision.action == "end" and decision.reason == "Failed"

    def close(self) -> None:
        for entry in self._open.values():
            self._spool.put_note(TOPIC, entry)

    def _follow(self, decision: Decision) -> None:
        facts: dict[str, Any] = decision.facts
        node = decision.subject.name
        if decision.action == "blame":
            self._evidence.append(
                {
                    **{key: facts[f"owner_{key}"] for key in ("namespace", "kind", "name")},
                    "at": time_text(facts["failed_at_ms"]),
                    "pod": facts["failed_pod"],
                    "vote": facts["vote"],
                    "message": decision.message,
                }
            )
        elif decision.action == "suspect":
            self._open[node] = self._entry(node, facts["since_ms"], decision.message)
        elif decision.action == "clear" and (entry := self._open.pop(node, None)):
            ending = {"until": time_text(facts["cleared_at_ms"]), "clearedBy": decision.reason}
            self._spool.put_note(TOPIC, entry | ending)

    def _entry(self, node: str, since_ms: int, message: str) -> Entry:
        evidence, self._evidence = self._evidence, []
        return {
            "cluster": self._cluster,
            "node": node,
            "since": time_text(since_ms),
            "until": None,
            "clearedBy": None,
            "failedSince": 0,
            "message": message,
            "evidence": evidence,
        }


def cells(entry: Entry) -> tuple[str, ...]:
    until = f"{entry['until']} ({entry['clearedBy']})" if entry["until"] else "-"
    evidence = entry["message"].partition(" is suspect: ")[2] or entry["message"]
    return entry["node"], entry["since"], until, str(entry["failedSince"]), evidence
