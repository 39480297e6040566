"""What telemetry adds to the cost of an event, as a ratio to the same run without it.

    python -m tests.benchmarks.telemetry

The events of a simulated Job go through the real publisher and processor loop, over a stand-in for
the bus, to an OTLP receiver on loopback. The time is CPU time, the SDK's sending thread included.
"""

import asyncio
import os
import time
from contextlib import suppress
from dataclasses import replace
from unittest import mock

import structlog

from podledger.bus.interface import Batch
from podledger.connector.publisher import Publisher
from podledger.processor.loop import Processor
from podledger.telemetry import active, lifetime
from podledger.telemetry.gauges import ProcessorMetrics
from tests.benchmarks import job_size
from tests.unit.telemetry.collector import Collector

ROUNDS, ENDINGS = 3, 3000
MODES = {  # whether it is scraped, and the share of traces sampled
    "off": (False, None),
    "metrics": (True, None),
    "traces, none sampled": (False, 0),
    "traces, 5% sampled": (False, 0.05),
    "traces, all sampled": (False, 1),
}


class Recording(job_size.Run):
    def __init__(self):
        self.recorded = []
        super().__init__(100, job_size.SHAPES["NonIndexed"])

    def apply(self, event):
        super().apply(event)
        self.recorded.append(event)


class Sink(Collector):
    def _take(self, *_):
        pass


class Pipe:
    """The bus to a publisher, and a partition to a processor."""

    name = "0"

    def __init__(self):
        self._records = asyncio.Queue()
        self.append, self.committed = self._records.put, self._records.join

    async def restore(self):
        yield []

    async def take(self):
        return Batch(await self._records.get())

    async def commit(self, _):
        self._records.task_done()


async def play(events):
    pipe, processor, times = Pipe(), Processor(), (event.at_ms for event in events)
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
        "OTEL_TRACES_SAMPLER": "traceidratio",
        "OTEL_TRACES_SAMPLER_ARG": str(share),
        "OTEL_BSP_MAX_QUEUE_SIZE": str(10**6),
    }
    with mock.patch.dict(os.environ, variables, clear=True):
        with lifetime.telemetry(is_scraped=is_scraped):
            began_s = time.process_time()
            asyncio.run(play(events))
        return (time.process_time() - began_s) / len(events) * 1e6


def main():
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))
    job_size.ENDINGS, lifetime.LAST_SEND_S = ENDINGS, 600
    run = Recording()
    run.cost_per_event_us()
    with Sink() as sink:
        rounds = [
            [cost_us(run.recorded, sink.url, *mode) for mode in MODES.values()]
            for _ in range(ROUNDS)
        ]
    costs = [min(each) for each in zip(*rounds, strict=True)]
    for name, cost in zip(MODES, costs, strict=True):
        print(f"{name:22}{cost:6.0f} microseconds an event{cost / costs[0]:8.2f}")


if __name__ == "__main__":
    main()
