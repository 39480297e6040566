"""The bus on Apache Kafka."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from datetime import timedelta
from pathlib import Path
from typing import Self

from aiokafka import TopicPartition

from podledger.bus.interface import Entry, Partition, Record, Stream
from podledger.bus.kafka import wire
from podledger.bus.kafka.clients import Clients, tame_library_logs
from podledger.bus.kafka.log import Log
from podledger.bus.kafka.reach import parse_hosts, wait_for_broker
from podledger.bus.kafka.security import load_security
from podledger.bus.kafka.settings import KafkaSettings
from podledger.bus.kafka.topics import ensure_topics, until_changed
from podledger.bus.limits import check_records
from podledger.bus.tasks import Tasks, cancel

READER_REST_S = 0.2  # these streams are read for people, and no command waits for them


class KafkaBus:
    """An async context manager.

    `instance` must be unique among running processes. One that restarts under the same name gets
    its partitions back at once, instead of after the session timeout.
    """

    def __init__(
        self,
        hosts: str,
        settings: KafkaSettings,
        retention: timedelta,
        datadir: Path,
        instance: str | None = None,
        *,
        may_create: bool = True,
    ) -> None:
        self._clients = Clients(parse_hosts(hosts), load_security(settings))
        self._settings = settings
        self._retention = retention
        self._datadir = datadir
        self._instance = instance
        self._may_create = may_create

    async def __aenter__(self) -> Self:
        tame_library_logs()
        await wait_for_broker(self._clients.addresses, self._clients.security)
        self._topics = await ensure_topics(
            self._clients, self._settings, self._retention, may_create=self._may_create
        )
        self._log = await Log(self._clients, self._topics).__aenter__()
        self._change = asyncio.create_task(until_changed(self._clients, self._topics))
        return self

    async def __aexit__(self, *_: object) -> None:
        await cancel(self._change)
        await self._log.__aexit__()

    async def append(self, records: Sequence[Record]) -> None:
        self._require_topics()
        check_records("an event", records)
        events: defaultdict[TopicPartition, list[wire.Outgoing]] = defaultdict(list)
        for record in records:
            place = self._place(self._topics.events, record.cluster)
            events[place].append(wire.encode_record(record))
        for place, messages in events.items():
            await self._log.write(place, messages)

    @asynccontextmanager
    async def commands(self, cluster: str) -> AsyncIterator[AsyncIterator[Record]]:
        self._require_topics()
        place = self._place(self._topics.commands, cluster)
        end = (await self._log.spans(place))[place].stop
        async with aclosing(self._commands(cluster, place, end)) as commands:
            yield commands

    async def process(self, fold: Callable[[Partition], Awaitable[None]]) -> None:
        from podledger.bus.kafka.app import run_processor  # only a processor pays for Faust

        # Faust prints a traceback if the broker is down as it starts.
        await wait_for_broker(self._clients.addresses, self._clients.security)
        async with Tasks() as tasks:
            tasks.start(self._fail_on_change())
            tasks.start(
                run_processor(self._log, self._settings, self._datadir, self._instance, fold)
            )
            await tasks.until_failure()

    async def read(
        self, stream: Stream, after: Mapping[str, int], *, follow: bool
    ) -> AsyncIterator[Sequence[Entry]]:
        topic = self._topics.events if stream == "events" else self._topics.decisions
        places = [TopicPartition(topic, index) for index in range(self._topics.partitions)]
        spans = {
            place: range(max(span.start, after.get(str(place.partition), -1) + 1), span.stop)
            for place, span in (await self._log.spans(*places)).items()
        }
        async with aclosing(self._log.read(spans, follow=follow, rest_s=READER_REST_S)) as chunks:
            async for messages in chunks:
                yield [
                    Entry(str(message.partition), message.offset, wire.decode_record(message))
                    for message in messages
                ]

    async def _commands(
        self, cluster: str, place: TopicPartition, start: int
    ) -> AsyncGenerator[Record]:
        key = cluster.encode()
        async with aclosing(self._log.read({place: range(start, start)}, follow=True)) as chunks:
            async for messages in chunks:
                for message in messages:
                    if message.key == key:
                        yield wire.decode_record(message)

    def _require_topics(self) -> None:
        if self._change.done():
            raise self._change.result()

    async def _fail_on_change(self) -> None:
        raise await asyncio.shield(self._change)

    def _place(self, topic: str, cluster: str) -> TopicPartition:
        return TopicPartition(topic, wire.partition_of(cluster, self._topics.partitions))
