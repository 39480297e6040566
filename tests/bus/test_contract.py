"""What both buses promise."""

import asyncio
from contextlib import aclosing

import pytest

from podledger.bus.embedded import EmbeddedBus
from podledger.bus.interface import MAX_RECORD_BYTES, Output, Record, RowKey
from podledger.errors import Failure
from tests.bus.support import (
    DAY,
    Recorder,
    echo,
    entries,
    events,
    kafka_bus,
    kafka_settings,
    processing,
    stored,
    take,
    until,
)

TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
ODD_NAMES = ["arn:aws:eks:eu:1:cluster/a b", 'a","b', "a", "a\0b", "ü/../🚀", "", "position"]


@pytest.fixture(params=["embedded", "kafka"])
def open_bus(request, tmp_path):
    """Each call is a new process's view of the same log."""
    if request.param == "embedded":
        return lambda: EmbeddedBus(tmp_path, DAY)
    address, settings = request.getfixturevalue("broker").address, kafka_settings()
    return lambda: kafka_bus(address, settings, tmp_path)


@pytest.fixture
async def bus(open_bus):
    async with open_bus() as bus:
        yield bus


async def restart(open_bus, cluster="a"):
    """What a new fold is given, up to one more event."""
    (last,) = events(cluster, ["last"])
    async with open_bus() as bus, processing(bus, Recorder()) as fold:
        await bus.append([last])
        await until(lambda: last in fold.committed)
    return fold


async def test_each_clusters_events_are_folded_once_and_in_order(bus):
    await bus.append(events("a", range(1200)))
    async with processing(bus, Recorder()) as fold:
        for number in range(1200, 1220):
            await bus.append(events("a", [number]) + events("d", [number]))
        await until(lambda: len(fold.committed) >= 1240)
    assert [record for record in fold.committed if record.cluster == "a"] == events(
        "a", range(1220)
    )
    assert [r for r in fold.committed if r.cluster == "d"] == events("d", range(1200, 1220))
    assert fold.losses == 0


async def test_batches_that_share_a_commit_are_not_folded_again(open_bus):
    committed = []

    async def fold(partition):
        async for _ in partition.restore():
            pass
        while True:
            records = list((await partition.take()).records)
            while more := await partition.take_more():
                records += more.records
            await partition.commit(Output())
            committed.extend(records)

    async with open_bus() as bus, processing(bus, fold):
        await bus.append(events("a", range(1200)))  # more than two batches
        await until(lambda: len(committed) >= 1200)
    assert committed == events("a", range(1200))
    assert (await restart(open_bus)).committed == events("a", ["last"])


async def test_a_restart_restores_the_rows_and_resumes_past_the_position(open_bus):
    async with open_bus() as bus, processing(bus, Recorder()) as fold:
        await bus.append(events("a", range(700)))
        await until(lambda: len(fold.committed) == 700)
        await bus.append(events("a", ["-3", "-4", "-never-there"]))
        await until(lambda: len(fold.committed) == 703)
        await bus.append(events("a", [4]))
        await until(lambda: len(fold.committed) == 704)
    fold = await restart(open_bus)
    kept = [(RowKey("a", "kind", str(n)), b"%d" % n) for n in range(700) if n != 3]
    assert sorted(fold.restored) == sorted(kept)
    assert fold.committed == events("a", ["last"])


async def test_what_a_fold_raises_is_raised_and_its_batch_comes_again(open_bus):
    async with open_bus() as bus:
        await bus.append(events("a", [1]))
        with pytest.raises(ZeroDivisionError):
            await bus.process(Recorder(lambda _: 1 / 0))
    assert (await restart(open_bus)).committed == events("a", [1, "last"])


async def test_a_commit_that_is_refused_leaves_nothing(open_bus):
    def with_a_huge_row(records):
        output = echo(records)
        output.rows[RowKey("a", "Job", "big")] = bytes(MAX_RECORD_BYTES + 1)
        return output

    async with open_bus() as bus:
        await bus.append(events("a", [1]))
        with pytest.raises(Failure, match="Job row big of cluster 'a' is 4,194,305 bytes"):
            await bus.process(Recorder(with_a_huge_row))
        assert await stored(bus, "decisions") == []
    fold = await restart(open_bus)
    assert (fold.restored, fold.committed) == ([], events("a", [1, "last"]))


async def test_a_fold_cancelled_in_its_commit_leaves_all_of_it_or_none(open_bus):
    async def interrupted(partition):
        async for _ in partition.restore():
            pass
        output = echo((await partition.take()).records)
        output.rows |= {RowKey("a", "bulk", str(n)): bytes(100_000) for n in range(100)}
        commit = asyncio.create_task(partition.commit(output))
        await asyncio.sleep(0.03)
        commit.cancel()
        raise InterruptedError

    async with open_bus() as bus:
        await bus.append(events("a", [1]))
        with pytest.raises(InterruptedError):
            await bus.process(interrupted)
    fold = await restart(open_bus)
    assert (len(fold.restored), len(fold.committed)) in [(101, 1), (0, 2)]
    async with open_bus() as bus:
        assert await stored(bus, "decisions", 2) == events("a", [1, "last"])


async def test_a_reader_gets_its_clusters_commands_from_when_it_began(bus):
    async with processing(bus, Recorder()), bus.commands("a") as early:
        await bus.append(events("a", [1]))
        assert await take(early, 1) == events("a", [1])
        async with bus.commands("a") as late:
            await bus.append(events("b", ["same partition"]) + events("a", [2, 3]))
            assert await take(early, 2) == events("a", [2, 3])
            assert await take(late, 2) == events("a", [2, 3])


async def test_read_resumes_after_offsets_and_ends_where_the_stream_did(bus):
    assert await entries(bus, "events") == []
    await bus.append(events("a", range(1100)))
    found = []
    async for chunk in bus.read("events", {}, follow=False):
        found += chunk
        await bus.append(events("a", ["later"]))
    assert [entry.record for entry in found] == events("a", range(1100))
    rest = await entries(bus, "events", {found[0].partition: found[1097].offset})
    assert [entry.record for entry in rest[:3]] == events("a", [1098, 1099, "later"])


async def test_a_follower_sees_new_decisions_of_new_clusters(bus):
    async with (
        processing(bus, Recorder()),
        aclosing(bus.read("decisions", {}, follow=True)) as chunks,
    ):
        for cluster in ("a", "d", "a"):
            waiting = asyncio.create_task(take(chunks, 1))
            await bus.append(events(cluster, [1]))
            ((entry,),) = await waiting
            assert entry.record == Record(cluster, b"1")


async def test_odd_names_and_every_field_survive(open_bus):
    records = [Record(name, b"1", TRACEPARENT, opens_epoch=True) for name in ODD_NAMES]
    records.append(Record("a", b""))
    async with open_bus() as bus, processing(bus, Recorder()), bus.commands("a\0b") as commands:
        await bus.append(records)
        assert await take(commands, 1) == [records[3]]
        for stream in ("events", "decisions"):
            assert set(await stored(bus, stream, len(records))) == set(records)
    async with open_bus() as bus, processing(bus, Recorder()) as fold:
        await until(lambda: len(fold.restored) >= len(records))
    assert dict(fold.restored) == echo(records).rows


async def test_the_largest_record_passes_and_a_larger_one_is_refused(open_bus):
    largest = Record("a", b"x" * MAX_RECORD_BYTES, TRACEPARENT)
    async with open_bus() as bus, processing(bus, Recorder()) as fold, bus.commands("a") as read:
        with pytest.raises(Failure, match="an event of cluster 'a' is 4,194,305 bytes"):
            await bus.append([Record("a", b"1"), Record("a", largest.value + b"x")])
        await bus.append([largest])
        assert await take(read, 1) == [largest]
        await until(lambda: fold.committed)
    assert [len(value) for _, value in (await restart(open_bus)).restored] == [MAX_RECORD_BYTES]


async def test_an_empty_output_still_moves_the_position(open_bus):
    async with open_bus() as bus, processing(bus, Recorder(lambda _: Output())) as fold:
        await bus.append(events("a", [1]))
        await until(lambda: fold.committed)
    assert (await restart(open_bus)).committed == events("a", ["last"])
