import sqlite3
from contextlib import closing

import pytest

from podledger.bus.embedded import EmbeddedBus
from podledger.bus.interface import Record
from podledger.bus.packing import pack_records
from podledger.errors import Failure
from podledger.model.events import Synced, SyncStarted
from podledger.model.policy import Policy
from podledger.model.records import Undecodable, UnknownFormat
from podledger.processor import checkpoints
from podledger.processor.loop import Processor
from podledger.viewer import exports
from podledger.viewer.exporter import export_lines
from tests.bus.support import DAY, entries, processing, until


@pytest.fixture
async def bus(tmp_path):
    async with EmbeddedBus(tmp_path, DAY) as bus:
        yield bus


async def fold_epochs(bus, count):
    async with processing(bus, Processor().fold):
        for number in range(count):
            stamp = {"epoch": f"e{number}", "at_ms": 1000 * number}
            events = (
                SyncStarted(policy=Policy(), sender="s", **stamp),
                Synced(kinds=(), number=1, **stamp),
            )
            await bus.append([pack_records("east", events)[0]._replace(opens_epoch=True)])
            await until(lambda last=number: bus._ledger.positions()["east"] == last)


async def export(bus, since_ms=None):
    warnings = []
    data = b"".join([each async for each in export_lines(bus, None, since_ms, warnings.append)])
    lines = list(filter(None, map(exports.read_line, data.splitlines())))
    kinds = [each.event.epoch if hasattr(each, "event") else each.kind for each in lines]
    return kinds, warnings


def expire_everything(bus):
    list(bus._ledger.trim("east", 2**60))


async def test_a_checkpoint_outlasts_the_decisions_while_its_epoch_is_kept(bus, tmp_path):
    await fold_epochs(bus, 3)
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as ledger, ledger:
        ledger.execute("UPDATE events SET stored_at_ms = offset")
        ledger.execute("UPDATE decisions SET stored_at_ms = offset / 2")
    expire_everything(bus)
    [kept] = await entries(bus, "decisions")
    assert checkpoints.read_part(kept.record.value).epoch == "e2"
    (*rows, first, second), warnings = await export(bus)
    assert "cluster" in rows and (first, second, warnings) == ("e2", "e2", [])


async def test_without_a_checkpoint_it_begins_earlier_or_warns(bus, monkeypatch):
    monkeypatch.setattr(checkpoints, "LARGEST_BYTES", 0)
    await fold_epochs(bus, 2)
    assert await export(bus, 5000) == (["e0", "e0", "e1", "e1"], [])
    expire_everything(bus)
    kinds, [warning] = await export(bus)
    assert kinds == ["e1", "e1"] and "its replay may differ" in warning


async def test_trimming_under_an_export_fails_it(bus):
    await fold_epochs(bus, 2)
    lines = export_lines(bus, None, None, print)
    assert await anext(lines) == exports.HEADER
    expire_everything(bus)
    with pytest.raises(Failure, match="trimmed during the export"):
        [each async for each in lines]


async def test_a_foreign_record_is_left_out_and_a_later_one_refused(bus):
    with pytest.raises(Failure, match="nothing to export"):
        await export(bus)
    await fold_epochs(bus, 1)
    await bus.append([Record("east", b"?")])
    kinds, [warning] = await export(bus)
    assert kinds == ["e0", "e0"] and "record 1 of the events of cluster east" in warning
    await bus.append([Record("east", b'{"format":2}')])
    with pytest.raises(UnknownFormat):
        await export(bus)


@pytest.mark.parametrize(
    ("line", "error", "message"),
    [
        (b'{"podledger":"export","format":2}', UnknownFormat, "format 2"),
        (b'{"cluster":"a","event":{"type":"seen"}}', Undecodable, "event.seen.view"),
        (b'{"cluster":"a"', Undecodable, "not JSON"),
        (b"[]", Undecodable, "no header, row or event"),
    ],
)
def test_a_broken_line_is_named(line, error, message):
    with pytest.raises(error, match=message):
        exports.read_line(line)
