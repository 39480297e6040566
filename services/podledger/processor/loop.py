"""The one fold-and-commit loop, which every bus runs on each of its partitions."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Collection
from functools import partial
from typing import Protocol

import structlog

from podledger.bus.interface import Batch, Output, Partition
from podledger.errors import Failure
from podledger.model.records import UnknownFormat
from podledger.processor.aside import aside
from podledger.processor.fleet import Fleet, Folded, encode_output
from podledger.telemetry import active
from podledger.telemetry.deciding import DecidingSpans
from podledger.telemetry.spans import trace_id_of

COMPLAIN_EVERY_S = 60
ALARMING_ACTIONS = ("set-aside",)
ROUTINE_ACTIONS = frozenset(
    {"track", "count", "create", "remove", "release", "proceed", "note-deletion"}
    | {"start", "place", "end", "compare", "leave-out", "note-status"}
)
log = structlog.get_logger()


class Observer(Protocol):
    def restored(self, fleet: Fleet) -> None: ...

    def committed(self, fleet: Fleet, folded: dict[str, Folded]) -> None: ...

    def released(self, fleet: Fleet) -> None: ...


class Processor:
    def __init__(self, only: Collection[str] = ()) -> None:
        """`only` names all the partitions that this process is for, if that is known."""
        self._only = frozenset(only)
        self.observer: Observer | None = None
        self.restoring: set[str] = set()
        self.halted: dict[str, str] = {}  # why, by partition

    async def fold(self, partition: Partition) -> None:
        try:
            await self._fold(partition)
        except UnknownFormat as error:
            await self._halt(partition.name, str(error))
        finally:
            self.halted.pop(partition.name, None)

    async def _fold(self, partition: Partition) -> None:
        spans = DecidingSpans(active.tracer) if active.tracer else None
        fleet, observer = Fleet(spans), self.observer
        try:
            await self._restore(partition, fleet)
            if observer:
                observer.restored(fleet)
            while True:
                await self._fold_batch(partition, fleet, spans)
        finally:
            if observer:
                observer.released(fleet)
            fleet.release()

    async def _fold_batch(
        self, partition: Partition, fleet: Fleet, spans: DecidingSpans | None
    ) -> None:
        batch = await partition.take()
        if takes_long := fleet.takes_long(batch):
            folded, output = await aside(partial(_fold_and_encode, fleet, batch))
        else:
            folded, output = _fold_and_encode(fleet, batch)
        await partition.commit(output)
        if spans:
            spans.committed()
        if takes_long:
            await aside(partial(self._report, fleet, folded))
        else:
            self._report(fleet, folded)

    def _report(self, fleet: Fleet, folded: dict[str, Folded]) -> None:
        _log_decisions(folded)
        if self.observer:
            self.observer.committed(fleet, folded)

    async def _restore(self, partition: Partition, fleet: Fleet) -> None:
        self.restoring.add(partition.name)
        try:
            async for rows in partition.restore():
                await _in_turn(fleet, partial(fleet.load, rows))
            await _in_turn(fleet, fleet.restored)
        finally:
            self.restoring.discard(partition.name)

    async def _halt(self, partition: str, why: str) -> None:
        """The position stays before the record, for a podledger that can read it."""
        self.halted[partition] = why
        if self._only and self._only <= self.halted.keys():
            # Staying would only keep the Lease from a standby.
            raise Failure(f"{why}. If the ledger is corrupt, move ledger.db away and restart")
        while True:
            log.error("stopped until the record can be read", partition=partition, why=why)
            await asyncio.sleep(COMPLAIN_EVERY_S)


async def _in_turn(fleet: Fleet, work: Callable[[], None]) -> None:
    """A request takes many turns of the loop, so even short work must not fill each of them."""
    if fleet.is_large:
        await aside(work)
    else:
        work()


def _fold_and_encode(fleet: Fleet, batch: Batch) -> tuple[dict[str, Folded], Output]:
    folded = fleet.fold(batch)
    return folded, encode_output(folded)


def _log_decisions(folded: dict[str, Folded]) -> None:
    logs_routine = log.is_enabled_for(logging.DEBUG)
    for cluster, each in folded.items():
        for decision in each.decisions:
            action, subject = decision.action, decision.subject
            if action in ROUTINE_ACTIONS and not logs_routine:
                continue
            say = log.debug if action in ROUTINE_ACTIONS else log.info
            (log.error if action in ALARMING_ACTIONS else say)(
                decision.message,
                cluster=cluster,
                subject=f"{subject.kind.lower()}/{subject.name}",
                namespace=subject.namespace,
                action=action,
                reason=decision.reason,
                **({"trace_id": trace_id_of(decision.trace)} if decision.trace else {}),
            )
