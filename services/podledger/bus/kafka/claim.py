"""The sole right to write one partition's rows: taking it, restoring, and committing."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from itertools import chain, starmap, zip_longest

from aiokafka import TopicPartition, errors

from podledger.bus.interface import Batch, Output, RowKey
from podledger.bus.kafka import wire
from podledger.bus.kafka.clients import batches, send
from podledger.bus.kafka.inbox import Inbox
from podledger.bus.kafka.latest import Latest
from podledger.bus.kafka.log import Log
from podledger.bus.limits import check_output
from podledger.errors import Failure

# Well inside the transaction's own timeout, whose expiry cannot be told from being fenced.
LONGEST_COMMIT_S = 45.0
COMMIT_TIMEOUT_S = 15.0  # without progress: a large cluster's first sync is many batches
CLAIM_TIMEOUT_S = 30.0
HINT_INTERVAL_S = 2.0


class Claim:
    """A Partition. After any error it is spent, and a new one must restore afresh."""

    def __init__(
        self, kafka: Log, group: str, partition: int, inbox: Inbox, may_commit: asyncio.Event
    ) -> None:
        self.name = str(partition)
        self.committing = asyncio.Lock()
        self.barrier = 0
        self._kafka = kafka
        self._topics = kafka.topics
        self._group = group
        self._partition = partition
        self._inbox = inbox
        self._may_commit = may_commit
        self._changelog = TopicPartition(kafka.topics.changelog, partition)
        self._producer = kafka.clients.producer(transactional_id=f"{group}-{partition}")
        self._hint_due_s = 0.0
        self._last_stored = 0  # an offset that we know the changelog to have

    async def acquire(self) -> None:
        """Fence the last owner, then mark where all that it can have written ends."""
        with self._kafka.clients.explaining_errors(f"grant partition {self.name}"):
            async with asyncio.timeout(CLAIM_TIMEOUT_S):
                await self._producer.start()
                for topic in (
                    self._topics.changelog,
                    self._topics.commands,
                    self._topics.decisions,
                ):
                    await self._producer.partitions_for(topic)
        barrier = wire.Outgoing(wire.BARRIER_KEY, b"{}")
        self.barrier = self._last_stored = await self._kafka.write(self._changelog, [barrier])

    async def close(self) -> None:
        await self._kafka.clients.close(self._producer.stop())

    async def restore(self) -> AsyncIterator[Sequence[tuple[RowKey, bytes]]]:
        table = await self._read_changelog()
        table.pop(wire.BARRIER_KEY)
        try:
            await self._inbox.start_after(self._position(table.pop(wire.POSITION_KEY)))
            for chunk in table.chunks():
                yield [(wire.decode_row_key(key), value) for key, value in chunk]
                await asyncio.sleep(0)
        except ValueError as error:
            raise Failure(
                f"partition {self.name} of {self._changelog.topic} was not written by this "
                f"release of podledger ({error}): run the one that wrote it, or change kafka.prefix"
            ) from error

    async def take(self) -> Batch:
        return await self._inbox.take()

    async def take_more(self) -> Batch | None:
        return await self._inbox.take_more()

    async def commit(self, output: Output) -> None:
        check_output(output)
        while not self._may_commit.is_set():
            await self._may_commit.wait()
        with self._kafka.clients.explaining_errors(f"commit partition {self.name}"):
            try:
                async with self.committing, asyncio.timeout(COMMIT_TIMEOUT_S) as limit:
                    await self._transact(output, limit)
            except errors.ProducerFenced as error:
                raise Failure(
                    f"another processor has taken over partition {self.name} of "
                    f"{self._topics.events}, so this one stops: it was paused or cut off for "
                    "longer than kafka.session_timeout. It is safe to start it again"
                ) from error

    async def _transact(self, output: Output, limit: asyncio.Timeout) -> None:
        producer, topics = self._producer, self._topics
        position = wire.Position(self._inbox.next_offset - 1, topics.partitions)
        rows = starmap(wire.encode_row, output.rows.items())
        now_s = asyncio.get_running_loop().time
        latest_s = now_s() + LONGEST_COMMIT_S
        contents = {
            topics.changelog: batches(producer, chain(rows, [wire.encode_position(position)])),
            topics.commands: batches(producer, map(wire.encode_record, output.commands)),
            topics.decisions: batches(producer, map(wire.encode_record, output.decisions)),
        }
        await producer.begin_transaction()
        # A batch for each topic at once, so that they share their requests. Each is awaited,
        # because aiokafka would commit a transaction in which a send has failed.
        for round_ in zip_longest(*contents.values()):
            sent = [
                await send(producer, batch, topic, self._partition)
                for topic, batch in zip(contents, round_, strict=True)
                if batch is not None
            ]
            for stored in await asyncio.gather(*sent):
                if stored.topic == topics.changelog:
                    self._note_stored(stored.offset)
            limit.reschedule(min(now_s() + COMMIT_TIMEOUT_S, latest_s))
        if time.monotonic() >= self._hint_due_s:
            # The group's offset: where the stream starts after a rebalance, and what lag
            # monitors read. Written here, it is never ahead of the position.
            hint = {TopicPartition(topics.events, self._partition): position.offset + 1}
            await producer.send_offsets_to_transaction(hint, self._group)
            self._hint_due_s = time.monotonic() + HINT_INTERVAL_S
        await producer.commit_transaction()

    def _note_stored(self, offset: int) -> None:
        # A position in a new, empty changelog would vouch for rows that are no longer there.
        if 0 <= offset <= self._last_stored:
            raise Failure(
                f"{self._changelog.topic} was deleted or reset while in use: "
                "restart, and podledger rebuilds what it needs"
            )
        self._last_stored = max(offset, self._last_stored)

    async def _read_changelog(self) -> Latest:
        table = Latest()
        whole = {self._changelog: range(self.barrier + 1)}
        async with aclosing(self._kafka.read(whole, follow=False)) as chunks:
            async for messages in chunks:
                table.add(messages)
        return table

    def _position(self, stored: bytes | None) -> int:
        if stored is None:
            return -1
        position = wire.decode_position(stored)
        if position.partitions != self._topics.partitions:
            raise Failure(
                f"{self._changelog.topic} had {position.partitions} partitions and now has "
                f"{self._topics.partitions}, which parts clusters from their rows: delete all "
                "four topics, or choose another kafka.prefix"
            )
        return position.offset
