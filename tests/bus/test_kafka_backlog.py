"""A partition that is far behind, and a changelog that is long."""

import asyncio
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podledger.bus.interface import Output, Record
from podledger.bus.kafka import inbox
from podledger.bus.kafka.latest import Latest
from podledger.bus.kafka.wire import partition_of
from tests.bus.support import events, kafka_bus, kafka_settings, processing, until


@pytest.mark.long
async def test_a_stuck_partition_holds_up_no_other_and_loses_nothing(broker, tmp_path, monkeypatch):
    monkeypatch.setattr(inbox, "MAX_QUEUED_RECORDS", 10)
    stuck, free = sorted("ad", key=lambda name: partition_of(name, 2))
    backlog = [Record(stuck, b"%d" % number + b" " * 10_000) for number in range(3000)]
    folded, unstuck, queues = {"0": [], "1": []}, asyncio.Event(), {}

    async def fold(partition):
        queues[partition.name] = partition._inbox._queue
        async for _ in partition.restore():
            pass
        if partition.name == "0":
            await unstuck.wait()
        while True:
            folded[partition.name] += (await partition.take()).records
            await partition.commit(Output())

    async with kafka_bus(broker.address, kafka_settings(), tmp_path) as bus, processing(bus, fold):
        await bus.append(backlog)
        await until(lambda: len(queues.get("0", ())) >= 10)
        for number in range(3):
            await bus.append(events(free, [number]))
            await until(lambda: events(free, [number])[0] in folded["1"])  # noqa: B023
        assert len(queues["0"]) < len(backlog) / 3

        unstuck.set()
        await until(lambda: len(folded["0"]) >= len(backlog))

    assert folded["0"] == backlog


keys = st.sampled_from([b"a", b"b", b"c", b"d"])
changes = st.lists(st.lists(st.tuples(keys, st.none() | st.binary(max_size=2))))


@given(changes)
@settings(derandomize=True, max_examples=60, deadline=None)
def test_a_restore_gives_the_last_value_of_each_key_once(chunks):
    latest = Latest()
    for chunk in chunks:
        latest.add(SimpleNamespace(key=key, value=value) for key, value in chunk)
    expected = {key: value for chunk in chunks for key, value in chunk}

    assert latest.pop(b"a") == expected.pop(b"a", None)
    rows = [row for chunk in latest.chunks() for row in chunk]
    assert sorted(rows) == sorted(row for row in expected.items() if row[1] is not None)
