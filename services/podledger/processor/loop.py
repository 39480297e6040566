"""The one fold-and-commit loop, which every bus runs on each of its partitions."""

from __future__ import annotations

import asyncio

import structlog

from podledger.bus.interface import Partition
from podledger.model.records import UnknownFormat
from podledger.processor.fleet import Fleet, Folded, encode_output

COMPLAIN_EVERY_S = 60
ALARMING_ACTIONS = ("set-aside",)
ROUTINE_ACTIONS = ("track", "count", "create", "remove", "release", "proceed", "note-deletion")
log = structlog.get_logger()


class Processor:
    def __init__(self) -> None:
        self.fleets: dict[str, Fleet] = {}  # by partition, once restored
        self.halted: dict[str, str] = {}  # why, by partition

    async def fold(self, partition: Partition) -> None:
        try:
            await self._fold(partition)
        except UnknownFormat as error:
            await self._halt(partition.name, str(error))
        finally:
            self.fleets.pop(partition.name, None)
            self.halted.pop(partition.name, None)

    async def _fold(self, partition: Partition) -> None:
        fleet = Fleet()
        async for rows in partition.restore():
            fleet.load(rows)
        fleet.restored()
        self.fleets[partition.name] = fleet
        while True:
            folded = fleet.fold(await partition.take())
            await partition.commit(encode_output(folded))
            _log_decisions(folded)

    async def _halt(self, partition: str, why: str) -> None:
        """The position stays before the record, for a podledger that can read it."""
        self.halted[partition] = why
        while True:
            log.error("stopped until the record can be read", partition=partition, why=why)
            await asyncio.sleep(COMPLAIN_EVERY_S)


def _log_decisions(folded: dict[str, Folded]) -> None:
    for cluster, each in folded.items():
        for decision in each.decisions:
            action, subject = decision.action, decision.subject
            say = log.debug if action in ROUTINE_ACTIONS else log.info
            (log.error if action in ALARMING_ACTIONS else say)(
                decision.message,
                cluster=cluster,
                subject=f"{subject.kind.lower()}/{subject.name}",
                namespace=subject.namespace,
                action=action,
                reason=decision.reason,
            )
