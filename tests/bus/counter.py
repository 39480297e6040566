"""A processor that numbers each cluster's events, run as a process of its own."""

import asyncio
import sys
from pathlib import Path

from podledger.bus.interface import Output, Record, RowKey
from podledger.bus.kafka.settings import KafkaSettings
from podledger.errors import Failure
from tests.bus.support import kafka_bus


async def count(partition):
    counts = {}
    async for rows in partition.restore():
        counts |= {key.cluster: int(value) for key, value in rows}
    print("restored", partition.name, flush=True)
    while True:
        output = Output()
        for cluster, value, *_ in (await partition.take()).records:
            counts[cluster] = counts.get(cluster, 0) + 1
            output.rows[RowKey(cluster, "count", "")] = b"%d" % counts[cluster]
            output.decisions.append(Record(cluster, b"%s is number %d" % (value, counts[cluster])))
        await partition.commit(output)


async def main(address, settings, folder, instance):
    settings = KafkaSettings.model_validate_json(settings)
    async with kafka_bus(address, settings, Path(folder), instance) as bus:
        await bus.process(count)


if __name__ == "__main__":
    try:
        asyncio.run(main(*sys.argv[1:]))
    except Failure as failure:
        sys.exit(str(failure))
