"""The gauges of node maintenance. A scrape counts the queue, so that an event costs nothing."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from podledger.deciders.frame.context import Context
from podledger.deciders.maintenance.request import HANDED_OVER, PREPARING, UNINITIALISED
from podledger.deciders.maintenance.rows import RequestRow
from podledger.deciders.maintenance.site import QUEUE_KEY
from podledger.telemetry.meters import Meters, Reading

PHASES = (UNINITIALISED, "Pending", *PREPARING, *HANDED_OVER)

Read = Callable[[Context], Iterator[Reading]]


def _rows(context: Context) -> list[RequestRow]:
    return list(context.store.tables["maintenance.request"].rows.values())


def _by_phase(context: Context) -> Iterator[Reading]:
    """Whoever may write a request's status can make up a phase, and must not make up a label."""
    counts = Counter(dict.fromkeys(PHASES, 0))
    counts.update(row.phase if row.phase in PHASES else "Other" for row in _rows(context))
    return ((count, {"phase": phase}) for phase, count in counts.items())


def _by_reason(context: Context) -> Iterator[Reading]:
    counts = Counter(wait.reason for row in _rows(context) if (wait := row.wait))
    return ((count, {"reason": reason}) for reason, count in counts.items())


def _halted(context: Context) -> Iterator[Reading]:
    queue = context.store.tables["maintenance.queue"].rows.get(QUEUE_KEY)
    yield int(queue is not None and queue.halted is not None), {}


def _oldest(phase: str, context: Context) -> Iterator[Reading]:
    now_ms = time.time_ns() // 1_000_000
    began_ms = min(
        (row.phase_since_ms for row in _rows(context) if row.phase == phase), default=now_ms
    )
    yield max(0, now_ms - began_ms) / 1000, {}


GAUGES: tuple[tuple[str, str, str, Read], ...] = (
    ("requests", "", "Maintenance requests in each phase", _by_phase),
    ("waiting", "", "Maintenance requests that wait, in the queue or in a phase", _by_reason),
    ("halted", "", "1 if no maintenance starts until a person resumes", _halted),
    ("oldest_drain", "s", "How long the longest drain has lasted", partial(_oldest, "Draining")),
    ("oldest_ready", "s", "The longest that a node has been Ready", partial(_oldest, "Ready")),
)


def add_maintenance_gauges(
    meters: Meters, contexts: Callable[[], Iterable[tuple[str, Context]]]
) -> None:
    def read_all(read: Read) -> Iterator[Reading]:
        for cluster, context in contexts():
            if context.terms.policy.maintenance.enabled or _rows(context):
                for value, labels in read(context):
                    yield value, {"cluster": cluster, **labels}

    for name, unit, description, read in GAUGES:
        meters.add_gauge(f"maintenance.{name}", unit, description, partial(read_all, read))
