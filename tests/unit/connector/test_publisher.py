import asyncio
from types import SimpleNamespace

import pytest

from podledger.bus.interface import BusUnavailable
from podledger.bus.tasks import cancel
from podledger.connector import publisher as module
from podledger.connector.publisher import Publisher
from podledger.model.events import Event, Tick
from podledger.model.records import unpack
from tests.unit.connector.support import NOW_MS, settle


@pytest.fixture
async def rig(monkeypatch):
    monkeypatch.setattr(module, "RETRY_S", 0)
    monkeypatch.setattr(module, "MOST_BUFFERED", 5)
    monkeypatch.setattr(module, "MOST_APPENDED", 2)
    rig = SimpleNamespace(is_down=False, records=[], overflows=[])

    async def append(records):
        if rig.is_down:
            raise BusUnavailable("down")
        rig.records += records

    bus = SimpleNamespace(append=append)
    rig.publisher = Publisher(bus, "test", lambda: NOW_MS, lambda: rig.overflows.append(True))
    running = asyncio.create_task(rig.publisher.run())
    yield rig
    await cancel(running)


async def publish(rig, count):
    for _ in range(count):
        rig.publisher.publish(Tick())
    await settle()


def numbers(rig):
    return [event.number for record in rig.records for event in unpack(Event, record.value)]


async def test_events_outlast_an_outage_in_order(rig):
    rig.is_down = True
    await publish(rig, 5)
    rig.is_down = False
    await rig.publisher.drained()

    assert numbers(rig) == [0, 1, 2, 3, 4]
    assert [record.opens_epoch for record in rig.records] == [True, False, False]
    assert not rig.overflows


async def test_a_full_buffer_ends_the_epoch_and_leaves_a_gap_for_the_engine_to_see(rig):
    rig.is_down = True
    await publish(rig, 6)
    rig.is_down = False
    await rig.publisher.drained()
    await publish(rig, 1)

    assert rig.overflows
    assert numbers(rig) == [0, 1, 2, 3, 4, 6]
