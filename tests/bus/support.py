"""Folds and waits that the bus tests share."""

import asyncio
import inspect
import secrets
import threading
from contextlib import asynccontextmanager
from datetime import timedelta

from podledger.bus.interface import Output, Record, RowKey
from podledger.bus.kafka.bus import KafkaBus
from podledger.bus.kafka.settings import KafkaSettings
from podledger.bus.tasks import cancel

DAY = timedelta(days=1)
PATIENCE_S = 90


def kafka_settings(**changes):
    return KafkaSettings(**{"prefix": f"test-{secrets.token_hex(4)}", "partitions": 2, **changes})


def kafka_bus(address, settings, folder, instance="one"):
    return KafkaBus(address, settings, DAY, folder / "faust", instance)


def faust_threads():
    return [thread for thread in threading.enumerate() if hasattr(thread, "service")]


def events(cluster, values):
    return [Record(cluster, str(value).encode()) for value in values]


def echo(records):
    """A row, a command and a decision for each event, except that b"-x" deletes row x."""
    output = Output(commands=list(records), decisions=list(records))
    for record in records:
        key = RowKey(record.cluster, "kind", record.value[:32].decode().lstrip("-"))
        output.rows[key] = None if record.value.startswith(b"-") else record.value
    return output


class Recorder:
    """A fold that notes what it is given."""

    def __init__(self, decide=echo):
        self.decide = decide
        self.restored = []
        self.committed = []
        self.losses = 0

    async def __call__(self, partition):
        async for rows in partition.restore():
            self.restored += rows
        while True:
            batch = await partition.take()
            await partition.commit(self.decide(batch.records))
            self.losses += batch.after_loss
            self.committed += batch.records


@asynccontextmanager
async def processing(bus, fold):
    """Runs the fold meanwhile. If it fails, the body ends with its error."""
    body = asyncio.current_task()
    task = asyncio.create_task(bus.process(fold))
    task.add_done_callback(lambda _: task.cancelled() or body.cancel())
    try:
        yield fold
    finally:
        await cancel(task)
        if not task.cancelled():
            body.uncancel()
            task.result()


async def until(condition):
    async with asyncio.timeout(PATIENCE_S):
        while not (await met if inspect.isawaitable(met := condition()) else met):
            await asyncio.sleep(0.02)


async def take(iterator, count):
    async with asyncio.timeout(PATIENCE_S):
        return [await anext(iterator) for _ in range(count)]


async def entries(bus, stream, after=None):
    return [entry async for chunk in bus.read(stream, after or {}, follow=False) for entry in chunk]


async def stored(bus, stream, at_least=0):
    """Kafka shows a commit to readers a moment after it has acknowledged it."""
    async with asyncio.timeout(PATIENCE_S):
        while len(found := await entries(bus, stream)) < at_least:
            await asyncio.sleep(0.05)
    return [entry.record for entry in found]
