"""One partition's events, made gapless and free of repeats whatever Faust's stream does."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from contextlib import suppress
from typing import Protocol

import structlog
from aiokafka import TopicPartition

from podledger.bus.interface import Batch, BusUnavailable, Record
from podledger.bus.kafka.log import Log
from podledger.bus.kafka.wire import Message, decode_record
from podledger.bus.limits import LONGEST_GATHER_MS, MAX_BATCH_BYTES, MAX_BATCH_RECORDS
from podledger.bus.tasks import Signal

log = structlog.get_logger()

MAX_QUEUED_RECORDS = 10 * MAX_BATCH_RECORDS
MAX_QUEUED_BYTES = 16 * MAX_BATCH_BYTES
FAR_BEHIND_RECORDS = 2000
IDLE_CHECK_S = 1.0
# Longer than one of Faust's fetches can wait, so that a seek has its effect before the next.
SEEK_INTERVAL_S = 2.0


class Source(Protocol):
    """The stream that fills the inboxes."""

    def highwater(self, partition: int) -> int | None:
        """The end of the log when it was last fetched from, if known."""

    def hold(self, partition: int, is_held: bool) -> None:
        """Fetch no more of it for now, or fetch it again. What was fetched still arrives."""

    async def seek(self, partition: int, offset: int) -> None:
        """Try to go on from this offset. Messages from before the seek may still arrive."""


class Inbox:
    def __init__(self, kafka: Log, source: Source, partition: int) -> None:
        self._kafka = kafka
        self._source = source
        self._place = TopicPartition(kafka.topics.events, partition)
        self._queue: deque[Message] = deque()
        self._queued_bytes = 0
        self._arrived = Signal()
        self._is_held = False
        self._after_loss = False
        self._astray = False
        self._may_seek_at_s = 0.0
        self._taken_bytes, self._gather_until_s = 0, 0.0  # both from the last `take`
        self.next_offset = 0

    async def put(self, message: Message) -> None:
        """Never waits, because one stream serves every partition."""
        self._queue.append(message)
        self._queued_bytes += len(message.value or b"")
        self._arrived.notify()
        self._hold_if_full()

    def close(self) -> None:
        self._source.hold(self._place.partition, False)

    async def start_after(self, position: int) -> None:
        self.next_offset = position + 1
        self._after_loss = False
        await self._fit_to_log()

    async def take(self) -> Batch:
        await asyncio.sleep(0)
        self._taken_bytes = 0
        while not (records := self._next_records()):
            if self._astray and time.monotonic() >= self._may_seek_at_s:
                await self._steer()
            elif not self._queue:
                await self._wait()
        after_loss, self._after_loss = self._after_loss, False
        self._gather_until_s = time.monotonic() + LONGEST_GATHER_MS / 1000
        return Batch(records, after_loss)

    async def take_more(self) -> Batch | None:
        """It never steers, which could move the position past a loss that nobody was told of."""
        left_s = self._gather_until_s - time.monotonic()
        if left_s <= 0 or self._taken_bytes >= MAX_BATCH_BYTES:
            return None
        with suppress(TimeoutError):
            async with asyncio.timeout(left_s):
                await (asyncio.sleep(0) if self._queue else self._arrived.wait())
        records = self._next_records()
        return Batch(records) if records else None

    def _next_records(self) -> list[Record]:
        records: list[Record] = []
        size = 0
        while self._queue and len(records) < MAX_BATCH_RECORDS and size < MAX_BATCH_BYTES:
            message = self._queue.popleft()
            self._queued_bytes -= len(message.value or b"")
            lead = message.offset - self.next_offset
            if lead == 0:
                records.append(decode_record(message))
                size += len(records[-1].value)
                self.next_offset += 1
                self._astray = False
            elif lead > 0 or lead < -FAR_BEHIND_RECORDS or self._end_lead() < 0:
                # No transaction writes events, so their offsets have no holes of their own.
                self._astray = True
        self._taken_bytes += size
        self._hold_if_full()
        return records

    def _hold_if_full(self) -> None:
        is_full = len(self._queue) >= MAX_QUEUED_RECORDS or self._queued_bytes >= MAX_QUEUED_BYTES
        if is_full != self._is_held:
            self._is_held = is_full
            self._source.hold(self._place.partition, is_full)

    async def _wait(self) -> None:
        try:
            async with asyncio.timeout(IDLE_CHECK_S):
                await self._arrived.wait()
        except TimeoutError:
            self._astray = self._astray or (not self._queue and self._end_lead() != 0)

    def _end_lead(self) -> int:
        """How far the log's end is known to lie past the next offset."""
        end = self._source.highwater(self._place.partition)
        return 0 if end is None else end - self.next_offset

    async def _steer(self) -> None:
        with suppress(BusUnavailable):
            await self._fit_to_log()
            await self._source.seek(self._place.partition, self.next_offset)
            self._astray = False
        self._may_seek_at_s = time.monotonic() + SEEK_INTERVAL_S

    async def _fit_to_log(self) -> None:
        span = (await self._kafka.spans(self._place))[self._place]
        if span.start <= self.next_offset <= span.stop:
            return
        deleted = self.next_offset < span.start
        log.warning(
            "events were deleted before they were read" if deleted else "the event log was reset",
            topic=self._place.topic,
            partition=self._place.partition,
            wanted_offset=self.next_offset,
            resuming_at=span.start,
        )
        self.next_offset = span.start
        self._after_loss = self._astray = True
