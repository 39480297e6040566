"""Replays logs: one half reads and orders their records, and the other decides and reports."""

from __future__ import annotations

import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial

from podledger.errors import BadInput, Failure
from podledger.files.text import MIB, display_name
from podledger.history.coverage import Coverage
from podledger.history.ordering.apart import news_from_another_process
from podledger.history.ordering.news import Begin, End, Events, News, Progress, UnseenJobs
from podledger.history.ordering.timeline import tell_timeline
from podledger.history.player import (
    ExportPlayer,
    ImportPlayer,
    Player,
    PolicyChanges,
    RevisedExportPlayer,
    changed_policy,
)
from podledger.history.reading.inputs import Input, find_inputs
from podledger.history.report.changes import Changes
from podledger.history.report.ledger import Ledger
from podledger.history.report.maintenance import MaintenanceLog
from podledger.history.report.report import Report
from podledger.history.report.suspects import SuspectLog
from podledger.model.decisions import Decision
from podledger.model.events import Event
from podledger.model.policy import Policy
from podledger.telemetry.maintenance_spans import recap

LEAST_BYTES_FOR_TWO_PROCESSES = MIB // 2

OnProgress = Callable[[Progress], None]


def _no_progress() -> AbstractContextManager[OnProgress]:
    return nullcontext(lambda _: None)


@dataclass(slots=True, kw_only=True)
class Options:
    cluster: str | None = None
    policy_changes: PolicyChanges = field(default_factory=dict)
    with_chart: bool = False
    with_decisions: bool = False  # keep them in the report's spool
    progress: Callable[[], AbstractContextManager[OnProgress]] = _no_progress


@contextmanager
def replay(paths: Sequence[str], options: Options) -> Iterator[Report]:
    """The report can be read until the context ends."""
    inputs = find_inputs(paths)
    # Findings are for explain: the report has no place for them.
    policy = changed_policy(Policy(), options.policy_changes) if options.with_decisions else None
    produce = partial(tell_timeline, inputs, options.cluster, policy)
    with ExitStack() as keeping:
        with _explaining_scratch_errors(), ExitStack() as stack:
            apart = _is_worth_a_process(inputs)
            news = stack.enter_context(news_from_another_process(produce)) if apart else None
            listener = _Listener(options, stack.enter_context(options.progress()))
            keeping.callback(lambda: listener.report.spool.close())
            if news is None:
                produce(listener.take)
            for each in news or ():
                listener.take(each)
        _require_something(paths, listener.report.coverage)
        yield listener.report


def _is_worth_a_process(inputs: Sequence[Input]) -> bool:
    sizes = [each.size_bytes for each in inputs]
    is_large = None not in sizes and sum(filter(None, sizes)) >= LEAST_BYTES_FOR_TWO_PROCESSES
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
    return is_large and cores > 1


@contextmanager
def _explaining_scratch_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise Failure(
            f"cannot keep temporary files in {tempfile.gettempdir()}: {cause}; "
            "set TMPDIR to a folder with room"
        ) from None


def _require_something(paths: Sequence[str], coverage: Coverage) -> None:
    if coverage.used <= 0 and not (coverage.without_bodies or coverage.without_object):
        names = display_name(paths[0]) + (" and the other files" if len(paths) > 1 else "")
        first = "".join(f" ({problem})" for problem in coverage.problems[:1])
        raise BadInput(
            f"{names}: nothing to replay; it looks like Kubernetes objects or audit events, but "
            f"none of its {coverage.records:,} records shows a pod, Job or node, or changes one"
            f"{first}"
        )


class _Listener:
    def __init__(self, options: Options, on_progress: OnProgress) -> None:
        self._options, self._on_progress = options, on_progress
        self.report = Report(with_chart=options.with_chart)
        self._cluster: _Cluster

    def take(self, news: News) -> None:
        match news:
            case Events():
                self._cluster.play(news.events)
            case Progress():
                self._on_progress(news)
            case Begin():
                self._cluster = _Cluster(news, self._options, self.report)
            case UnseenJobs():
                self.report.spool.put_unseen_jobs(self._cluster.name, news.names)
            case End():
                self._cluster.finish(news)
                del self._cluster
            case Coverage():
                self.report.coverage = news
            case _:
                self.report.spool.close()
                self.report = Report(with_chart=self._options.with_chart)


class _Cluster:
    """Under other settings two engines run side by side, and the report follows the second."""

    def __init__(self, begin: Begin, options: Options, report: Report) -> None:
        self.name, self._options, self._report = begin.cluster, options, report
        self._recorded, self._revised = _players(begin, options.policy_changes)
        self._context = (self._revised or self._recorded).engine.context
        self._changes = Changes(self.name, report.note_change)
        self._ledger = Ledger(self.name, report.spool)
        self._ledger.open(self._context)
        self._maintenance = MaintenanceLog(self.name, report.spool)
        self._maintenance.take(recap(self._context))
        self._suspects = SuspectLog(self.name, report.spool, self._context)
        report.clusters.append(self.name)
        if begin.is_export:
            report.exported.add(self.name)
        if self._revised:
            report.settings = options.policy_changes

    def play(self, events: list[Event]) -> None:
        report = self._report
        if at_ms := events[0].at_ms or events[-1].at_ms:
            report.from_ms = min(report.from_ms or at_ms, at_ms)
        self._take(lambda player: player.play(events))

    def finish(self, end: End) -> None:
        self._take(lambda player: player.finish(end.until_ms))
        self._changes.finish()
        self._maintenance.close(end.until_ms)
        self._suspects.close()
        self._ledger.close(self._context, end.until_ms, end.doubted_owners)
        self._report.until_ms = max(self._report.until_ms or 0, end.until_ms)
        self._report.pods_without_outcome += self._ledger.pods_without_outcome

    def _take(self, step: Callable[[Player], list[Decision]]) -> None:
        report = self._report
        decisions = recorded = step(self._recorded)
        report.take_shadow(self.name, recorded)
        if self._revised:
            decisions = step(self._revised)
            self._changes.take(recorded, decisions)
        self._ledger.take(decisions)
        self._maintenance.take(decisions)
        self._suspects.take(decisions)
        if report.chart:
            report.chart.take(self.name, decisions)
        if self._options.with_decisions and decisions:
            report.spool.put_decisions(self.name, decisions)


def _players(begin: Begin, changes: PolicyChanges) -> tuple[Player, Player | None]:
    if begin.is_export:
        revised = RevisedExportPlayer(begin.rows, changes) if changes else None
        return ExportPlayer(begin.rows), revised
    policy = changed_policy(Policy(), changes)
    return ImportPlayer(Policy()), ImportPlayer(policy) if changes else None
