"""Writing to and reading from our topics, outside any transaction or consumer group."""

from __future__ import annotations

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from typing import Self

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaConnectionError

from podledger.bus.kafka.clients import REQUEST_TIMEOUT_S, Clients, batches, send
from podledger.bus.kafka.topics import Topics
from podledger.bus.kafka.wire import Message, Outgoing
from podledger.bus.limits import MAX_BATCH_BYTES, MAX_BATCH_RECORDS

STALL_TIMEOUT_S = 20.0
# Transaction markers move a reader on without waking it, so one with an end has to look.
END_CHECK_MS = 50
FOLLOW_WAIT_MS = 60_000
RETRY_S = 0.5


class Log:
    """An async context manager."""

    def __init__(self, clients: Clients, topics: Topics) -> None:
        self.clients = clients
        self.topics = topics
        self._turns: defaultdict[TopicPartition, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def __aenter__(self) -> Self:
        # Not idempotent: after a long outage such a producer is left out of sequence for good.
        # One batch at a time keeps the order, and a retry can at worst repeat that batch.
        self._producer = self.clients.producer()
        # It never fetches, so that its questions do not queue behind a fetch that is waiting.
        self._asker = self.clients.consumer()
        try:
            with self.clients.explaining_errors("take a connection"):
                await self._producer.start()
                await self._asker.start()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.clients.close(self._producer.stop())
        await self.clients.close(self._asker.stop())

    async def write(self, place: TopicPartition, messages: Iterable[Outgoing]) -> int:
        """Returns the offset at which the last batch begins."""
        offset = -1
        with self.clients.explaining_errors(f"store records in {place.topic}"):
            async with asyncio.timeout(REQUEST_TIMEOUT_S) as limit, self._turns[place]:
                for batch in batches(self._producer, messages):
                    stored = await send(self._producer, batch, *place)
                    offset = (await stored).offset
                    limit.reschedule(asyncio.get_running_loop().time() + REQUEST_TIMEOUT_S)
        return offset

    async def spans(self, *places: TopicPartition) -> dict[TopicPartition, range]:
        """The offsets that each partition holds, up to the first open transaction."""
        with self.clients.explaining_errors(f"list the offsets of {places[0].topic}"):
            async with asyncio.timeout(REQUEST_TIMEOUT_S):
                starts = await self._asker.beginning_offsets(places)
                ends = await self._asker.end_offsets(places)
        return {place: range(starts[place], ends[place]) for place in places}

    async def read(
        self, spans: Mapping[TopicPartition, range], *, follow: bool, rest_s: float = 0
    ) -> AsyncGenerator[Sequence[Message]]:
        """Committed messages, in chunks. A follower goes past the ends, and outlives outages.

        With `rest_s` it rests after a small fetch, and so is not woken by each of many commits.
        """
        unread = {place: span for place, span in spans.items() if follow or span}
        if not unread:
            return
        with self.clients.explaining_errors(f"serve {next(iter(unread)).topic}"):
            consumer = self.clients.consumer()
            try:
                await _start(consumer, patiently=follow)
                consumer.assign(list(unread))
                for place, span in unread.items():
                    consumer.seek(place, span.start)
                while follow:
                    chunks = (await _fetch(consumer, FOLLOW_WAIT_MS)).values()
                    for messages in chunks:
                        yield messages
                    if rest_s and _is_small([each for chunk in chunks for each in chunk]):
                        await asyncio.sleep(rest_s)
                async for chunk in _read_to_ends(consumer, unread):
                    yield chunk
            finally:
                await self.clients.close(consumer.stop())


async def _start(consumer: AIOKafkaConsumer, *, patiently: bool) -> None:
    while True:
        try:
            return await consumer.start()  # type: ignore[no-any-return]
        except KafkaConnectionError:
            if not patiently:
                raise
        await asyncio.sleep(RETRY_S)


async def _fetch(consumer: AIOKafkaConsumer, wait_ms: int) -> dict[TopicPartition, list[Message]]:
    await asyncio.sleep(0)  # records already fetched come without giving the loop a turn
    return dict(await consumer.getmany(timeout_ms=wait_ms, max_records=MAX_BATCH_RECORDS))


def _is_small(messages: Sequence[Message]) -> bool:
    """If not, more may be waiting."""
    size = sum(len(message.value or b"") for message in messages)
    return len(messages) < MAX_BATCH_RECORDS and size < MAX_BATCH_BYTES // 4


async def _read_to_ends(
    consumer: AIOKafkaConsumer, spans: Mapping[TopicPartition, range]
) -> AsyncGenerator[Sequence[Message]]:
    reached = {place: span.start for place, span in spans.items()}
    moved_at_s = time.monotonic()
    while reached:
        fetched = await _fetch(consumer, END_CHECK_MS)
        for place, messages in fetched.items():
            if wanted := [message for message in messages if message.offset < spans[place].stop]:
                yield wanted
        for place in list(reached):
            async with asyncio.timeout(STALL_TIMEOUT_S):
                position = await consumer.position(place)
            if position != reached[place]:
                reached[place], moved_at_s = position, time.monotonic()
            if position >= spans[place].stop:
                consumer.pause(place)
                del reached[place]
        if time.monotonic() - moved_at_s > STALL_TIMEOUT_S:
            raise TimeoutError
