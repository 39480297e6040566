"""What telemetry adds to the cost of an event, as a ratio to the same run without it.

    python -m tests.benchmarks.telemetry

The events of a simulated Job go through the real publisher and processor loop, over a stand-in for
the bus, to an OTLP receiver on loopback. The time is CPU time, the SDK's sending thread included.
"""

import asyncio
import gc
import os
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from multiprocessing import Pipe, Process
from statistics import mean, median
from unittest import mock

import structlog

from podledger.bus.interface import Batch
from podledger.connector.publisher import Publisher
from podledger.processor.loop import Processor
from podledger.runner import ALLOCATIONS_A_COLLECTION
from podledger.telemetry import active, lifetime
from podledger.telemetry.gauges import ProcessorMetrics
from tests.benchmarks import job_size
from tests.benchmarks.figures import Figure, show
from tests.benchmarks.recording import record_events
from tests.unit.telemetry.collector import Collector

ENDINGS = 1500
MODES = {  # whether it is scraped, the share of traces sampled, the rounds, and the target
    "metrics": (True, None, 3, None),
    "1% of traces": (False, 0.01, 15, 1.05),
    "all traces": (False, 1, 1, None),
}


def _collect(pipe):
    with Collector() as collector:
        pipe.send(collector.url)
        pipe.recv()
        pipe.send(len(collector.named("decide")))


@contextmanager
def collecting():
    """The URL of a receiver in another process, whose CPU is not ours."""
    pipe, far_end = Pipe()
    Process(target=_collect, args=(far_end,), daemon=True).start()
    yield pipe.recv()
    pipe.send("stop")
    assert pipe.recv(), "no span arrived"


class Shortcut:
    """The bus to a publisher, and a partition to a processor."""

    name = "0"

    def __init__(self):
        self._records = asyncio.Queue()
        self.append, self.committed = self._records.put, self._records.join

    async def restore(self):
        yield []

    async def take(self):
        return Batch(await self._records.get())

    async def take_more(self):
        return None

    async def commit(self, _):
        self._records.task_done()


async def play(events):
    pipe, processor, times = Shortcut(), Processor(), (event.at_ms for event in events)
    publisher = Publisher(pipe, "a", times.__next__, lambda: None)
    if active.meters:
        processor.observer = ProcessorMetrics(active.meters, processor)
    running = asyncio.gather(publisher.run(), processor.fold(pipe))
    for number, event in enumerate(events, 1):
        publisher.publish(replace(event))
        if number % job_size.BATCH == 0 or number == len(events):
            await publisher.drained()
            await pipe.committed()
    running.cancel()
    with suppress(asyncio.CancelledError):
        await running


def cost_us(events, url, is_scraped, share):
    variables = {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "" if share is None else url,
        "OTEL_TRACES_SAMPLER": "parentbased_traceidratio",
        "OTEL_TRACES_SAMPLER_ARG": str(share),
        "OTEL_BSP_MAX_QUEUE_SIZE": str(10**6),
    }
    gc.collect()
    with (
        mock.patch.dict(os.environ, variables, clear=True),
        mock.patch("podledger.connector.publisher.GATHER_S", 0),  # the batches are made here
    ):
        with lifetime.telemetry(is_scraped=is_scraped):
            began_s = time.process_time()
            asyncio.run(play(events))
        return (time.process_time() - began_s) / len(events) * 1e6


def figures():
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))
    lifetime.LAST_SEND_S = 600
    events = record_events(ENDINGS)
    gc.freeze()
    gc.set_threshold(ALLOCATIONS_A_COLLECTION)  # as `podledger run` does
    with collecting() as url:
        for name, (*mode, rounds, target) in MODES.items():
            # Each run is judged by the two around it, which met nearly the same noise.
            plain_us, ratios = [cost_us(events, url, False, None)], []
            for _ in range(rounds):
                observed_us = cost_us(events, url, *mode)
                plain_us.append(cost_us(events, url, False, None))
                ratios.append(observed_us / mean(plain_us[-2:]))
            peer_us = median(plain_us)
            title = f"CPU an event, {name}"
            yield Figure(title, peer_us * median(ratios), "µs", peer_us, "none", at_most=target)


if __name__ == "__main__":
    show(figures())
