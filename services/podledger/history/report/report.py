"""The result of a replay. Its lists are read from the spool each time, and can be of any length."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from podledger.deciders.shadow.headline import STOCK_DEFECTS, headline
from podledger.history.coverage import Coverage
from podledger.history.report import entries, maintenance, suspects
from podledger.history.report.chart import Chart
from podledger.history.report.entries import Entry
from podledger.history.report.spool import Spool
from podledger.model.decisions import Decision


class Report:
    def __init__(self, *, with_chart: bool) -> None:
        self.spool = Spool()
        self.chart = Chart() if with_chart else None
        self.coverage = Coverage()
        self.clusters: list[str] = []
        self.exported: set[str] = set()  # those whose log is an export
        self.settings: dict[str, Any] = {}  # those that differ from the recorded or default ones
        self.from_ms: int | None = None
        self.until_ms: int | None = None
        self.pods_without_outcome = 0
        self.change_count = 0
        self._compared = 0
        self._differences: Counter[str | None] = Counter()

    def take_shadow(self, cluster: str, decisions: list[Decision]) -> None:
        for decision in [each for each in decisions if each.decider == "shadow"]:
            self._compared += decision.action == "compare"
            if decision.action == "differ":
                facts: dict[str, Any] = decision.facts
                self._differences[facts["explained_by"]] += 1
                difference = entries.naming(cluster, decision.subject) | {
                    "at": entries.time_text(decision.at_ms),
                    "reason": decision.reason,
                    "message": decision.message,
                    "ours": facts["ours"],
                    "theirs": facts["theirs"],
                    "explainedBy": facts["explained_by"],
                }
                self.spool.put_note("difference", difference)

    def note_change(self, change: Entry) -> None:
        self.change_count += 1
        self.spool.put_note("change", change)

    def jobs(self) -> Iterator[Entry]:
        return (entries.job_entry(*job) for job in self.spool.jobs())

    def workloads(self) -> Iterator[Entry]:
        return (entries.workload_entry(*each) for each in self.spool.other_workloads())

    def differences(self) -> Iterator[Entry]:
        return self.spool.notes("difference")

    def maintenance(self) -> Iterator[Entry]:
        return self.spool.notes(maintenance.TOPIC)

    def suspect_nodes(self) -> Iterator[Entry]:
        return self.spool.notes(suspects.TOPIC)

    def changes(self) -> Iterator[Entry]:
        return self.spool.notes("change")

    def shadow_entry(self) -> Entry:
        return {
            "summary": headline(self._compared, self._differences),
            "jobs": self._compared,
            "differences": self._differences.total(),
            "knownStockDefects": sum(self._differences[code] for code in STOCK_DEFECTS),
            "unexplained": self._differences[None],
        }

    def coverage_entry(self) -> Entry:
        coverage = self.coverage
        return {
            "from": entries.time_text(self.from_ms),
            "until": entries.time_text(self.until_ms),
            "files": coverage.files,
            "skippedFiles": coverage.skipped_files,
            "records": coverage.records,
            "used": coverage.used,
            "repeated": coverage.repeated,
            "ignored": coverage.ignored,
            "refused": coverage.refused,
            "withoutBodies": coverage.without_bodies,
            "withoutObject": coverage.without_object,
            "broken": coverage.broken,
            "cutOff": coverage.cut_off,
            "podsWithoutOutcome": self.pods_without_outcome,
            "problems": coverage.problems,
        }
