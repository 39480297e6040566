"""Batches that share a commit."""

from collections import deque
from contextlib import suppress

from podledger.bus.interface import Batch
from podledger.bus.packing import pack_records
from podledger.model.commands import Message
from podledger.model.decisions import Decision
from podledger.model.records import unpack
from podledger.processor.loop import Processor
from podledger.processor.pulse import pulse_time_ms
from tests.benchmarks.recording import record_events


class Ended(Exception):
    pass


class Partition:
    """One event a batch. It notes how many had been taken when each message went out."""

    name = "0"

    def __init__(self, events, *, gathers):
        self._waiting, self._gathers, self._taken = deque(events), gathers, 0
        self.commits, self.rows, self.messages, self.decisions = 0, {}, [], []

    async def restore(self):
        yield []

    async def take(self):
        if not self._waiting:
            raise Ended
        self._taken += 1
        return Batch(pack_records("a", [self._waiting.popleft()]))

    async def take_more(self):
        return await self.take() if self._gathers and self._waiting else None

    async def commit(self, output):
        self.commits += 1
        self.rows |= output.rows
        for record in output.commands:
            self.messages += [(self._taken, each) for each in unpack(Message, record.value)]
        for record in output.decisions:
            self.decisions += [] if pulse_time_ms(record.value) else unpack(Decision, record.value)

    def commands(self):
        return [(taken, each) for taken, each in self.messages if each.type == "command"]


async def test_gathering_saves_commits_but_changes_nothing_and_delays_no_command():
    events = record_events(600)
    apart, together = (Partition(events, gathers=gathers) for gathers in (False, True))
    for partition in (apart, together):
        with suppress(Ended):
            await Processor().fold(partition)

    assert together.commits < apart.commits / 2
    assert together.commands() == apart.commands() != []
    assert [each for _, each in together.messages] == [each for _, each in apart.messages]
    assert (together.rows, together.decisions) == (apart.rows, apart.decisions)
