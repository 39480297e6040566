"""Keeping one fold running for each partition that the group gives this process."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Set
from contextlib import suppress
from dataclasses import dataclass, field

import structlog
from aiokafka import TopicPartition

from podledger.bus.interface import BusUnavailable, Partition
from podledger.bus.kafka.claim import Claim
from podledger.bus.kafka.inbox import Inbox, Source
from podledger.bus.kafka.log import Log
from podledger.bus.kafka.wire import Message
from podledger.bus.tasks import Tasks, cancel

log = structlog.get_logger()

Fold = Callable[[Partition], Awaitable[None]]


@dataclass
class _Owner:
    inbox: Inbox
    claim: Claim | None = None
    claimed: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] = field(init=False)


class Owners:
    def __init__(
        self, kafka: Log, source: Source, tasks: Tasks, fold: Fold, group: str, heartbeat_s: float
    ) -> None:
        self._kafka = kafka
        self._source = source
        self._tasks = tasks
        self._fold = fold
        self._group = group
        self._heartbeat_s = heartbeat_s
        self._owners: dict[int, _Owner] = {}
        self._generation = 0
        self._assigned = False
        self._stopping = False
        self._steady = asyncio.Event()

    async def offer(self, message: Message) -> None:
        if owner := self._owners.get(message.partition):
            await owner.inbox.put(message)

    def barrier(self, partition: int) -> int:
        owner = self._owners.get(partition)
        return owner.claim.barrier if owner and owner.claim else 0

    async def suspend(self) -> None:
        """A rebalance begins: finish the commits in flight, and start no more."""
        self._assigned = False
        self._steady.clear()
        claims = [owner.claim for owner in self._owners.values() if owner.claim]
        await self._briefly(_finish_commit(claim) for claim in claims)

    async def assign(self, partitions: Set[int], generation: int) -> None:
        # If the group went through a generation without us, anyone may have owned anything.
        kept = partitions if generation == self._generation + 1 else set()
        self._generation = generation
        await self._release(self._owners.keys() - kept)
        if self._stopping:
            return
        for partition in partitions - self._owners.keys():
            owner = self._owners[partition] = _Owner(Inbox(self._kafka, self._source, partition))
            owner.task = self._tasks.start(self._own(partition, owner))
        self._assigned = True
        log.info("Kafka partitions assigned", partitions=sorted(partitions))
        await self._briefly(owner.claimed.wait() for owner in self._owners.values())

    def resume(self) -> None:
        # Faust also reports the end of a recovery that a newer rebalance has overtaken.
        if self._assigned:
            self._steady.set()

    async def stop(self) -> None:
        self._stopping = True
        await self.suspend()
        await self._release(set(self._owners))

    async def _release(self, partitions: Set[int]) -> None:
        released = [self._owners.pop(partition) for partition in partitions]
        for owner in released:
            owner.inbox.close()
        await cancel(*(owner.task for owner in released))

    async def _briefly(self, waits: Iterable[Awaitable[object]]) -> None:
        """No heartbeats are sent while an assignment is handled. What is slow ends later."""
        with suppress(TimeoutError):
            async with asyncio.timeout(2 * self._heartbeat_s):
                await asyncio.gather(*waits)

    async def _own(self, partition: int, owner: _Owner) -> None:
        while True:
            claim = Claim(self._kafka, self._group, partition, owner.inbox, self._steady)
            owner.claim = claim
            try:
                await claim.acquire()
                owner.claimed.set()
                return await self._fold(claim)
            except BusUnavailable as error:
                log.warning(
                    "will restore a partition afresh", partition=partition, cause=str(error)
                )
            finally:
                await claim.close()
            await self._wait_until_sure(partition)

    async def _wait_until_sure(self, partition: int) -> None:
        """Give the group time to say that the partition has moved, before claiming it again.

        A stale claim could do no harm to the data, but it would stop the rightful owner.
        """
        while True:
            with suppress(BusUnavailable):
                await self._kafka.spans(TopicPartition(self._kafka.topics.events, partition))
                break
            await asyncio.sleep(self._heartbeat_s)
        await asyncio.sleep(3 * self._heartbeat_s)
        await self._steady.wait()


async def _finish_commit(claim: Claim) -> None:
    async with claim.committing:
        pass
