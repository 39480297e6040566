"""Writes too large for the event loop."""

import asyncio
import threading
from contextlib import closing

import pytest

from podledger.bus.embedded import EmbeddedBus
from podledger.bus.embedded import bus as embedded
from podledger.bus.embedded.ledger import TRIM_STEP_BYTES, Ledger, now_ms
from podledger.bus.interface import Output, Record
from tests.bus.support import DAY, PATIENCE_S, Recorder, events, processing, until


@pytest.mark.parametrize("limit", ["MOST_ROWS_ON_THE_LOOP", "MOST_BYTES_ON_THE_LOOP"])
async def test_the_loop_goes_on_and_other_writers_wait_their_turn(tmp_path, monkeypatch, limit):
    is_writing, may_finish, insert = threading.Event(), threading.Event(), Ledger._insert

    def slow_insert(ledger, stream, id_, first, records):
        if stream == "decisions" and len(records) > 2:
            is_writing.set()
            assert may_finish.wait(PATIENCE_S)
        insert(ledger, stream, id_, first, records)

    monkeypatch.setattr(embedded, limit, 2)
    monkeypatch.setattr(Ledger, "_insert", slow_insert)
    async with EmbeddedBus(tmp_path, DAY) as bus, processing(bus, Recorder()) as fold:
        await bus.append(events("large", "abc"))
        await until(is_writing.is_set)
        other = asyncio.create_task(bus.append(events("small", "d")))
        await asyncio.sleep(0.05)
        assert not (other.done() or fold.committed)
        may_finish.set()
        await until(lambda: len(fold.committed) == 4)

    async with EmbeddedBus(tmp_path, DAY) as bus, processing(bus, Recorder()) as fold:
        await until(lambda: len(fold.restored) == 4)


def test_a_step_of_a_trim_is_bounded_in_bytes(tmp_path):
    decisions = [Record("a", bytes(TRIM_STEP_BYTES // 2))] * 5
    with closing(Ledger(tmp_path / "ledger.db", read_only=False)) as ledger:
        ledger.commit("a", -1, Output(decisions=decisions))
        left = [
            [entry.offset for entry in ledger.entries("decisions", "a", -1)][:1]
            for _ in ledger.trim("a", now_ms() + 1)
        ]
    assert left == [[2], [4], []]
