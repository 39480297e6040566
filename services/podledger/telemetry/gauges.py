"""Every gauge. To count the rows of a new decider, add a line to ROW_GAUGES."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from podledger.connector.connector import Connector
from podledger.deciders.frame.context import Context
from podledger.deciders.frame.facts import Known
from podledger.deciders.jobs.rows import JobRow
from podledger.model.commands import COMMAND_LIFE_MS
from podledger.model.views import JobView
from podledger.processor.engine import DECIDERS, Engine
from podledger.processor.fleet import Fleet, Folded
from podledger.processor.loop import Processor
from podledger.telemetry.health import add_health_gauges
from podledger.telemetry.maintenance import add_maintenance_gauges
from podledger.telemetry.meters import BACKOFF_REASONS, Meters, Reading


class RowGauge(NamedTuple):
    """Counts the rows of one table that pass a test, which is put to a row when it changes."""

    name: str
    description: str
    table: str
    counts: Callable[[Context, str, Any], bool]  # given the key and the row
    labels: tuple[tuple[str, str], ...] = ()


def _job_exists(context: Context, uid: str) -> bool:
    known = context.facts.jobs.get(uid)
    return known is not None and not known.gone


def _job_in_backoff(context: Context, uid: str, row: JobRow) -> bool:
    is_waiting = row.wait is not None and row.wait.reason in BACKOFF_REASONS
    is_set_aside = uid in context.store.tables["jobs.aside"].rows
    return is_waiting and not is_set_aside and _job_exists(context, uid)


def _job_without_status(_: Context, uid: str, known: Known[JobView]) -> bool:
    job = known.view
    is_untouched = job.status.started_at_ms is None and not job.status.conditions
    return job.managed and is_untouched and not known.gone and job.deleted_at_ms is None


def _set_aside(decider: str) -> RowGauge:
    description = "Objects for which a decider stopped after an internal error"
    gauge = RowGauge("set_aside_objects", description, f"{decider}.aside", lambda *_: True)
    return gauge._replace(labels=(("decider", decider),))


ROW_GAUGES = (
    RowGauge("jobs_in_backoff", "Jobs that wait out a backoff", "jobs.job", _job_in_backoff),
    RowGauge(
        "jobs_without_status",
        "Managed Jobs that no status has been written to",
        "Job",
        _job_without_status,
    ),
    *(_set_aside(decider.name) for decider in DECIDERS),
)


class Tally:
    """One cluster's gauges, kept up batch by batch so that a scrape reads no row."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.lag_ms: int | None = None
        self.keys: dict[RowGauge, set[str]] = {gauge: set() for gauge in ROW_GAUGES}
        self._by_table: dict[str, list[tuple[RowGauge, set[str]]]] = {}
        for gauge, keys in self.keys.items():
            self._by_table.setdefault(gauge.table, []).append((gauge, keys))
        self._recount()

    def take(self, folded: Folded) -> None:
        context = self.engine.context
        self.lag_ms = max(0, _now_ms() - context.clock.now_ms)
        if self._counted_at_ms != self.engine.header.following.synced_at_ms:
            self._recount()  # a sync can bury an object and leave its rows untouched
            return
        for (table, key), row in folded.rows.items():
            for gauge, keys in self._by_table.get(table, ()):
                is_counted = row is not None and gauge.counts(context, key, row)
                (keys.add if is_counted else keys.discard)(key)

    def _recount(self) -> None:
        context = self.engine.context
        self._counted_at_ms = self.engine.header.following.synced_at_ms
        for gauge, keys in self.keys.items():
            table = context.store.tables.get(gauge.table)
            rows = table.rows.items() if table else ()
            counted = {key for key, row in rows if gauge.counts(context, key, row)}
            keys &= counted
            keys |= counted


def _seconds(milliseconds: int | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000


def _oldest_command_s(tally: Tally) -> float:
    in_flight = list(tally.engine.context.outstanding.rows.values())
    if not in_flight:
        return 0
    issued_at_ms = min(command.deadline_ms for command in in_flight) - COMMAND_LIFE_MS
    return max(0, _now_ms() - issued_at_ms) / 1000


# The name, the unit, the description, and how to read it: None if there is nothing to say yet.
ENGINE_GAUGES: tuple[tuple[str, str, str, Callable[[Tally], float | None]], ...] = (
    (
        "lag",
        "s",
        "How old the last event was when its batch was committed",
        lambda tally: _seconds(tally.lag_ms),
    ),
    (
        "last_event_timestamp",
        "s",
        "The time of the last event applied",
        lambda tally: _seconds(tally.engine.context.clock.now_ms or None),
    ),
    (
        "last_sync_timestamp",
        "s",
        "When the cluster was last listed whole",
        lambda tally: _seconds(tally.engine.header.following.synced_at_ms),
    ),
    (
        "synced",
        "",
        "1 if the processor decides for the cluster, 0 if it waits for a sync",
        lambda tally: tally.engine.header.following.phase == "live",
    ),
    (
        "outstanding_commands",
        "",
        "Commands that have no result yet",
        lambda tally: len(tally.engine.context.outstanding.rows),
    ),
    (
        "oldest_outstanding_command",
        "s",
        "The age of the oldest command that has no result yet",
        _oldest_command_s,
    ),
)


class ProcessorMetrics:
    def __init__(self, meters: Meters, processor: Processor) -> None:
        self._meters = meters
        self._tallies: dict[Fleet, dict[str, Tally]] = {}
        for name, unit, description, read in ENGINE_GAUGES:
            meters.add_gauge(name, unit, description, partial(self._read_engines, read))
        for name, description in {gauge.name: gauge.description for gauge in ROW_GAUGES}.items():
            meters.add_gauge(name, "", description, partial(self._read_rows, name))
        for add_gauges in (add_maintenance_gauges, add_health_gauges):
            add_gauges(meters, lambda: ((c, t.engine.context) for c, t in self._all()))
        meters.add_gauge(
            "halted_partitions",
            "",
            "Partitions stopped at a record that this version cannot read",
            lambda: [(len(processor.halted), {})],
        )

    def restored(self, fleet: Fleet) -> None:
        self._tallies[fleet] = {}
        for cluster in fleet.engines:
            self._tally(fleet, cluster)

    def committed(self, fleet: Fleet, folded: dict[str, Folded]) -> None:
        for cluster, each in folded.items():
            self._tally(fleet, cluster).take(each)
            self._meters.count_decisions(cluster, each.decisions)

    def released(self, fleet: Fleet) -> None:
        self._tallies.pop(fleet, None)

    def _tally(self, fleet: Fleet, cluster: str) -> Tally:
        tallies = self._tallies[fleet]
        if cluster not in tallies:
            tallies[cluster] = Tally(fleet.engines[cluster])
            self._meters.begin_cluster(cluster)
        return tallies[cluster]

    def _all(self) -> Iterator[tuple[str, Tally]]:
        for tallies in list(self._tallies.values()):
            yield from list(tallies.items())

    def _read_engines(self, read: Callable[[Tally], float | None]) -> Iterator[Reading]:
        for cluster, tally in self._all():
            if (value := read(tally)) is not None:
                yield float(value), {"cluster": cluster}

    def _read_rows(self, name: str) -> Iterator[Reading]:
        for cluster, tally in self._all():
            for gauge, keys in tally.keys.items():
                if gauge.name == name:
                    yield len(keys), {"cluster": cluster, **dict(gauge.labels)}


def add_connector_gauges(meters: Meters, connectors: Sequence[Connector]) -> None:
    def watching() -> Iterator[Reading]:
        for connector in connectors:
            epoch = connector.epoch
            yield int(epoch is not None and epoch.can_see), {"cluster": connector.charge.cluster}

    def lease_held() -> Iterator[Reading]:
        for connector in connectors:
            lease = connector.lease
            if not connector.charge.read_only:
                yield int(lease is not None and lease.held), {"cluster": connector.charge.cluster}

    def brake() -> Iterator[Reading]:
        for connector in connectors:
            if lease := connector.lease:
                for decider in DECIDERS:
                    labels = {"cluster": connector.charge.cluster, "decider": decider.name}
                    yield int(decider.name in lease.paused), labels

    meters.add_gauge("watching", "", "1 if the cluster is listed and its watches work", watching)
    meters.add_gauge("lease_held", "", "1 if this process holds the cluster's Lease", lease_held)
    meters.add_gauge("brake", "", "1 if the brake stops this decider's commands", brake)


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
