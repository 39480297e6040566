"""Events a second through the Kafka processor, beside a bare Faust agent on the same broker.

    python -m tests.benchmarks.kafka_fold

Each works off the same backlog, a simulated Job's events in one partition, in a process of its own.
The processor runs every decider and commits rows, commands and decisions in transactions. The agent
parses an event, writes it to a table and sends it on, with no transaction. It gets one event a
record. The processor gets them packed, as a busy connector sends them, and then one a record too.
"""

import asyncio
import gc
import os
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import orjson
import uvloop

from podledger.bus.kafka.bus import KafkaBus
from podledger.bus.kafka.settings import KafkaSettings
from podledger.bus.packing import pack_records
from podledger.logs import configure_logs
from podledger.processor.loop import Processor
from podledger.runner import ALLOCATIONS_A_COLLECTION
from podledger.settings import LogSettings
from podledger.testing.broker import Broker
from tests.benchmarks.figures import Figure, show
from tests.benchmarks.recording import record_events

ENDINGS, EVENTS_A_RECORD, TIME_LIMIT_S = 5000, 50, 600
CLUSTER = "east"


class Stopwatch:
    """Starts at the first progress, so that joining the group is no part of the time."""

    def __init__(self, events):
        self.events, self._first = events, None

    def reach(self, done):
        now = done, time.perf_counter(), time.process_time()
        self._first = self._first or now
        if done == self.events:
            count, wall_s, cpu_s = (b - a for a, b in zip(self._first, now, strict=True))
            print(count / wall_s, cpu_s / count * 1e6, flush=True)
            os._exit(0)  # leaving the group in good order would only take time


class Progress:
    """An observer of the processor."""

    def __init__(self, stopwatch):
        self._stopwatch, self._commands = stopwatch, 0

    def committed(self, fleet, folded):
        engine = fleet.engines[CLUSTER]
        self._commands += len(folded[CLUSTER].messages)
        done = engine.context.clock.event + 1
        if done == self._stopwatch.events:
            assert engine.header.following.phase == "live", "the engine lost its way"
            assert self._commands > done / 3, "the deciders did not act"
        self._stopwatch.reach(done)

    def restored(self, fleet):
        pass

    released = restored


def open_bus(address, prefix, folder):
    settings = KafkaSettings(prefix=prefix, partitions=1)
    return KafkaBus(address, settings, timedelta(days=1), Path(folder))


async def fill(address, prefix, folder, events, events_a_record):
    async with open_bus(address, prefix, folder) as bus:
        chunks = (
            events[at : at + events_a_record] for at in range(0, len(events), events_a_record)
        )
        await bus.append([record for chunk in chunks for record in pack_records(CLUSTER, chunk)])


async def processor(address, prefix, folder, stopwatch):
    folding = Processor()
    folding.observer = Progress(stopwatch)
    async with open_bus(address, prefix, folder) as bus:
        await bus.process(folding.fold)


async def agent(address, prefix, folder, stopwatch):
    import faust

    app = faust.App(
        f"{prefix}-agent",
        loop=asyncio.get_running_loop(),
        broker=f"kafka://{address}",
        value_serializer="raw",
        topic_partitions=1,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        datadir=folder,
    )
    raw = {"key_type": bytes, "value_type": bytes}
    source, sink, changelog = (
        app.topic(f"{prefix}-{name}", **raw) for name in ("events", "commands", "rows-changelog")
    )
    table = app.Table("rows", **raw, changelog_topic=changelog)

    @app.agent(source)
    async def copy(stream):
        async for done, value in stream.enumerate(start=1):
            [event] = orjson.loads(value)["items"]
            table[(event.get("view") or {}).get("uid", "none").encode()] = value
            await sink.send(value=value)
            stopwatch.reach(done)

    app.finalize()
    await app.start()
    await app.wait_until_stopped()


def work_off(side, address, prefix, folder, events):
    """The child's side. Both get the event loop and the collector of `podledger run`."""
    configure_logs(LogSettings(level="error"))
    gc.freeze()
    gc.set_threshold(ALLOCATIONS_A_COLLECTION)
    work = {"processor": processor, "agent": agent}[side]
    uvloop.run(work(address, prefix, folder, Stopwatch(int(events))))


def measure(address, side, events, events_a_record):
    """Events a second, and microseconds of CPU an event."""
    prefix = f"{side}-{events_a_record}"
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(fill(address, prefix, folder, events, events_a_record))
        arguments = side, address, prefix, folder, str(len(events))
        command = [sys.executable, "-m", "tests.benchmarks.kafka_fold", *arguments]
        return tuple(map(float, subprocess.check_output(command, timeout=TIME_LIMIT_S).split()))


def figures():
    events = record_events(ENDINGS)
    with Broker() as broker:
        rate, cpu_us = measure(broker.address, "processor", events, EVENTS_A_RECORD)
        unpacked_rate, _ = measure(broker.address, "processor", events, 1)
        peer_rate, peer_cpu_us = measure(broker.address, "agent", events, 1)
    peer = "bare agent"
    yield Figure("events a second", rate, "", peer_rate, peer, at_least=3)
    yield Figure("the same, one event a record", unpacked_rate, "", peer_rate, peer)
    yield Figure("CPU an event", cpu_us, "µs", peer_cpu_us, peer)


if __name__ == "__main__":
    work_off(*sys.argv[1:]) if sys.argv[1:] else show(figures())
