"""The one fold-and-commit loop, which every bus runs on each of its partitions."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Collection
from functools import partial
from typing import Protocol, TypeVar

import structlog

from podledger.bus.interface import Batch, Partition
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
Answer = TypeVar("Answer")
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
        folded: dict[str, Folded] = {}
        batch: Batch | None = await partition.take()
        while batch is not None:
            is_long = fleet.takes_long(batch)
            folded = await _in_turn(is_long, partial(fleet.fold, batch, folded))
            batch = None if is_long or fleet.is_urgent(folded) else await partition.take_more()
        await partition.commit(await _in_turn(is_long, partial(encode_output, folded)))
        if spans:
            spans.committed()
        await _in_turn(is_long, partial(self._report, fleet, folded))

    def _report(self, fleet: Fleet, folded: dict[str, Folded]) -> None:
        _log_decisions(folded)
        if self.observer:
            self.observer.committed(fleet, folded)

    async def _restore(self, partition: Partition, fleet: Fleet) -> None:
        self.restoring.add(partition.name)
        try:
            # A request takes many turns of the loop, so even short work must not fill each one.
            async for rows in partition.restore():
                await _in_turn(fleet.is_large, partial(fleet.load, rows))
            await _in_turn(fleet.is_large, fleet.restored)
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


async def _in_turn(is_long: bool, work: Callable[[], Answer]) -> Answer:
    return await aside(work) if is_long else work()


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
