import asyncio
import resource
import sqlite3
from contextlib import aclosing, closing, contextmanager
from datetime import timedelta

import pytest

from podledger.bus.embedded import EmbeddedBus, commands
from podledger.bus.embedded.bus import MAX_UNFOLDED_EVENTS
from podledger.bus.embedded.ledger import Ledger, now_ms
from podledger.bus.interface import BusUnavailable, Output, Record, RowKey
from podledger.errors import Failure
from tests.bus.support import DAY, Recorder, echo, events, processing, stored, take, until


@contextmanager
def files_limited_to(size, _bus):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield "met an I/O error"
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def pages_limited_to(size, bus):
    bus._ledger._database.execute(f"PRAGMA max_page_count = {size // 4096}")
    yield "the disk is full"


@pytest.mark.parametrize("limited_to", [files_limited_to, pages_limited_to])
async def test_running_out_of_room_leaves_no_half_batch(tmp_path, limited_to):
    def bulky(records):
        output = echo(records)
        output.rows |= {RowKey("a", "bulk", str(n)): bytes(2**20) for n in range(12)}
        return output

    async with EmbeddedBus(tmp_path, DAY) as bus:
        await bus.append(events("a", [1]))
        with limited_to(8 * 2**20, bus) as cause:
            with pytest.raises(Failure, match=rf"ledger\.db.*{cause}"):
                await bus.process(Recorder(bulky))
            with pytest.raises(Failure, match=cause):
                await bus.append([Record("a", bytes(2**20))] * 12)
    async with EmbeddedBus(tmp_path, DAY) as bus, processing(bus, Recorder()) as fold:
        await until(lambda: fold.committed)
        assert fold.restored == []
        assert await stored(bus, "events") == await stored(bus, "decisions") == events("a", [1])


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def overwrite(path, keep):
    data = path.read_bytes()
    path.write_bytes(data[:keep] + b"garbage!" * ((len(data) - keep) // 8))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: overwrite(path, 0), "is corrupt.*move it away"),
        (lambda path: overwrite(path, 4096), "is corrupt.*move it away"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "is corrupt.*move it away"),
        (
            lambda path: path.write_bytes(path.read_bytes().replace(b"CREATE ", b"CRE\xffTE ")),
            "is corrupt.*move it away",
        ),
        (lambda path: run_sql(path, "PRAGMA user_version = 99"), "has format 99"),
        (lambda path: path.unlink() or run_sql(path, "CREATE TABLE t (c)"), "not a podledger"),
    ],
)
async def test_a_damaged_or_foreign_file_is_refused_untouched(tmp_path, damage, message):
    async with EmbeddedBus(tmp_path, DAY) as bus:
        await bus.append(events("a", [1]))
    path = tmp_path / "ledger.db"
    damage(path)
    before = path.read_bytes()
    with pytest.raises(Failure, match=rf"ledger\.db.*{message}"):
        async with EmbeddedBus(tmp_path, DAY):
            pass
    assert path.read_bytes() == before
    path.rename(tmp_path / "away")
    async with EmbeddedBus(tmp_path, DAY) as bus:
        assert await stored(bus, "events") == []


async def test_a_stuck_cluster_holds_back_its_own_appends_only(tmp_path):
    unstuck, fold = asyncio.Event(), Recorder()

    async def stuck_on_a(partition):
        if partition.name == "a":
            await unstuck.wait()
        await fold(partition)

    async with EmbeddedBus(tmp_path, DAY) as bus, processing(bus, stuck_on_a):
        await bus.append(events("a", range(MAX_UNFOLDED_EVENTS)) + events("b", [1]))
        await until(lambda: fold.committed)
        held = asyncio.create_task(bus.append(events("a", ["held"])))
        await bus.append(events("b", [2]))
        await until(lambda: len(fold.committed) == 2)
        assert not held.done()
        unstuck.set()
        await until(lambda: fold.committed[-1].value == b"held")


async def test_a_reader_that_falls_too_far_behind_is_told(tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "MAX_UNREAD_COMMANDS", 10)
    fold = Recorder()
    async with EmbeddedBus(tmp_path, DAY) as bus, processing(bus, fold), bus.commands("a") as read:
        await bus.append(events("a", range(600)))
        await until(lambda: len(fold.committed) == 600)
        with pytest.raises(BusUnavailable, match="dropped"):
            await anext(read)


def epoch(length):
    return [Record("a", bytes(1000), opens_epoch=index == 0) for index in range(length)]


@pytest.mark.parametrize(
    ("position", "age_ms", "first_kept"),
    [(1799, 1000, 1200), (1199, 1000, 1200), (1198, 1000, 600), (598, 1000, 0), (1799, -60_000, 0)],
)
def test_trimming_cuts_old_folded_events_at_an_epoch_start(tmp_path, position, age_ms, first_kept):
    with closing(Ledger(tmp_path / "ledger.db", read_only=False)) as ledger:
        ledger.append({"a": epoch(600) * 3}, {"a": -1})
        ledger.commit("a", position, Output())
        for _ in ledger.trim("a", now_ms() + age_ms):
            assert ledger.entries("events", "a", -1)[0].record.opens_epoch
        assert ledger.entries("events", "a", -1)[0].offset == first_kept


async def test_old_records_go_the_file_shrinks_and_offsets_are_not_reused(tmp_path):
    def pages():
        with closing(sqlite3.connect(tmp_path / "ledger.db")) as database:
            return database.execute("PRAGMA page_count").fetchone()[0]

    fold = Recorder(lambda records: Output(decisions=list(records)))
    async with EmbeddedBus(tmp_path, timedelta(milliseconds=1)) as bus:
        await bus.append(epoch(8000) + epoch(1))
        assert pages() > 2000
        async with processing(bus, fold):
            await until(lambda: len(fold.committed) == 8001 and pages() < 600)
    async with EmbeddedBus(tmp_path, DAY) as bus, processing(bus, fold):
        await bus.append(events("a", ["new"]))
        async with aclosing(bus.read("decisions", {"a": 8000}, follow=True)) as chunks:
            assert await take(chunks, 1) == [[("a", 8001, Record("a", b"new"))]]


async def test_a_read_only_bus_follows_a_writer_and_cannot_write(tmp_path):
    with pytest.raises(Failure, match="no ledger"):
        async with EmbeddedBus(tmp_path, DAY, read_only=True):
            pass
    assert list(tmp_path.iterdir()) == []
    async with (
        EmbeddedBus(tmp_path, DAY) as writer,
        EmbeddedBus(tmp_path, DAY, read_only=True) as reader,
        aclosing(reader.read("events", {}, follow=True)) as chunks,
    ):
        for offset in range(2):
            await writer.append(events("a", [offset]))
            assert (await take(chunks, 1))[0][0].offset == offset
        with pytest.raises(Failure, match="only for reading"):
            await reader.append(events("a", [1]))
