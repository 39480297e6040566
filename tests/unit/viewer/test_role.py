import asyncio
from contextlib import asynccontextmanager

import pytest

from podledger.bus.embedded import EmbeddedBus
from podledger.bus.interface import Output, Record
from podledger.bus.packing import pack_records
from podledger.bus.tasks import cancel
from podledger.errors import Failure
from podledger.settings import load_settings
from podledger.viewer import role
from podledger.viewer.store import History
from tests.bus.support import DAY, Recorder, processing, until
from tests.unit.viewer.diary import Diary

SETTINGS = load_settings(None, ["history.retention=3650d", "history.max_size=1Gi"], {})


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(role, "GATHER_S", 0.01)
    monkeypatch.setattr(role, "SHORTEST_TRIM_REST_S", 0.01)
    monkeypatch.setattr(role, "FIRST_RETRY_S", 0.01)


def tracked(*names):
    diary = Diary()
    for name in names:
        diary.job("01:00:00", name)
    return [record for each in diary.decisions for record in pack_records("east", [each])]


@asynccontextmanager
async def viewing(ledger, folder, records, settings=SETTINGS):
    """The records become decisions on the bus."""
    ledger.mkdir(exist_ok=True)
    fold = Recorder(lambda taken: Output(decisions=list(taken)))
    async with EmbeddedBus(ledger, DAY) as bus, processing(bus, fold):
        await bus.append(records)
        await until(lambda: len(fold.committed) == len(records))
        viewer = asyncio.create_task(role.run_viewer(bus, folder, settings))
        try:
            yield bus
            assert not viewer.done()
        finally:
            await cancel(viewer)


async def holds(folder, *names):
    def look():
        try:
            with History(folder, read_only=True) as history:
                query = "SELECT name FROM decisions JOIN subjects ON subjects.id = subject"
                return sorted(name for (name,) in history.database.execute(query)) == sorted(names)
        except Failure:
            return False

    await until(look)


async def test_it_resumes_after_the_last_record_that_it_stored(tmp_path, monkeypatch):
    async with viewing(tmp_path, tmp_path, tracked("a", "b")):
        await holds(tmp_path, "a", "b")
    decode, decoded = role._decisions, []
    monkeypatch.setattr(
        role, "_decisions", lambda each: decoded.append(each.offset) or decode(each)
    )
    async with viewing(tmp_path, tmp_path, tracked("c")):
        await holds(tmp_path, "a", "b", "c")
    assert decoded == [2]


@pytest.mark.parametrize("later", [["x"], ["x", "y"], ["x", "y", "z"]])
async def test_a_reset_bus_is_read_from_its_start(tmp_path, later):
    async with viewing(tmp_path / "old", tmp_path, tracked("a", "b")):
        await holds(tmp_path, "a", "b")
    async with viewing(tmp_path / "new", tmp_path, tracked(*later)):
        await holds(tmp_path, "a", "b", *later)


async def test_a_corrupt_history_is_rebuilt_and_a_foreign_record_skipped(tmp_path):
    (tmp_path / "history.db").write_bytes(b"rubbish" * 1000)
    async with viewing(tmp_path, tmp_path, [Record("east", b"?"), *tracked("a")]):
        await holds(tmp_path, "a")
    assert (tmp_path / "history.db.corrupt").read_bytes().startswith(b"rubbish")


async def test_it_outlasts_a_history_that_cannot_be_written(tmp_path, monkeypatch):
    advance, troubles = History.advance, [Failure("the disk is full"), OverflowError()]

    def fail_at_first(*arguments):
        if troubles:
            raise troubles.pop()
        advance(*arguments)

    monkeypatch.setattr(History, "advance", fail_at_first)
    async with viewing(tmp_path, tmp_path, tracked("a", "b")):
        await holds(tmp_path, "a", "b")
    assert not troubles


async def test_a_backlog_larger_than_its_buffer_arrives_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(role, "MOST_GATHERED_BYTES", 1000)
    monkeypatch.setattr(role, "STEP_BYTES", 10_000)
    names = [f"job-{number}" for number in range(1200)]
    async with viewing(tmp_path, tmp_path, tracked(*names)):
        await holds(tmp_path, *names)


async def test_it_trims_by_the_settings(tmp_path):
    diary = Diary()
    diary.job(1000, "living")
    diary.say(2000, diary.job(1000, "dead"), "jobs/note-deletion", "Gone")
    settings = load_settings(None, ["history.retention=1h"], {})
    async with viewing(tmp_path, tmp_path, pack_records("east", diary.decisions), settings):
        await holds(tmp_path, "living")
