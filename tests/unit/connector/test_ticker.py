import asyncio
from types import SimpleNamespace

import pytest

from podledger.bus.tasks import cancel
from podledger.connector import ticker as module
from podledger.connector.ticker import LONGEST_GAP_MS, Ticker
from podledger.testing.waits import until
from tests.unit.connector.support import NOW_MS, Published, settle


@pytest.fixture
async def rig():
    """Time moves only when the test moves it."""
    rig = SimpleNamespace(now_ms=NOW_MS, can_see=True, ticks=Published())
    rig.ticker = Ticker(rig.ticks, lambda: rig.now_ms, lambda: rig.can_see)
    running = asyncio.create_task(rig.ticker.run())
    await settle()
    yield rig
    await cancel(running)


async def test_a_tick_comes_once_at_the_time_asked_for(rig):
    rig.ticker.wake(NOW_MS + 5000)
    rig.ticker.wake(NOW_MS + 5)
    await asyncio.sleep(0.03)
    assert rig.ticks == []

    rig.now_ms += 5
    await until(lambda: rig.ticks, 5)
    await settle()

    assert len(rig.ticks) == 1


async def test_a_request_is_not_lost_behind_one_that_a_tick_has_already_met(rig):
    rig.ticker.wake(NOW_MS - 1)
    rig.ticker.wake(NOW_MS + 5)
    await settle()
    rig.ticks.clear()

    rig.now_ms += 5

    await until(lambda: rig.ticks, 5)


async def test_ticks_come_unasked(rig):
    rig.now_ms += LONGEST_GAP_MS
    rig.ticker.wake(rig.now_ms + 10 * LONGEST_GAP_MS)
    await settle()

    assert len(rig.ticks) == 1


async def test_time_stands_still_while_the_cluster_cannot_be_seen(rig, monkeypatch):
    monkeypatch.setattr(module, "POLL_S", 0)
    rig.can_see = False
    rig.ticker.wake(NOW_MS)
    await settle()
    assert rig.ticks == []

    rig.can_see = True
    await settle()

    assert len(rig.ticks) == 1
