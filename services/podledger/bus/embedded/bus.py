"""The embedded bus: a partition for each cluster, all in one SQLite file.

SQLite is called on the event loop. A commit costs less than a hop to a thread would, and with no
`await` inside a transaction, nothing can interleave with one or cancel half of it. Only
a large cluster's first sync is committed on a thread, while every other writer waits.
"""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, closing
from datetime import timedelta
from itertools import accumulate, chain
from pathlib import Path
from typing import Self

from podledger.bus.embedded.commands import CommandReader
from podledger.bus.embedded.ledger import Ledger, now_ms
from podledger.bus.interface import Batch, Entry, Output, Partition, Record, RowKey, Stream
from podledger.bus.limits import check_output, check_records, clusters_in
from podledger.bus.tasks import Signal, Tasks
from podledger.errors import Failure
from podledger.model.durations import to_ms

MAX_UNFOLDED_EVENTS = 10_000
# A commit of more could hold up the renewal of a Lease.
MOST_ROWS_ON_THE_LOOP, MOST_BYTES_ON_THE_LOOP = 10_000, 4 * 1024 * 1024
TRIM_INTERVAL_S = 60.0
# Another process cannot be woken, so a read-only follower alone has to poll.
FOLLOW_INTERVAL_S = 0.1


class EmbeddedBus:
    """An async context manager. Unless it is `read_only`, hold the folder's lock around it."""

    def __init__(self, folder: Path, retention: timedelta, *, read_only: bool = False) -> None:
        self._path = folder / "ledger.db"
        self._retention = retention
        self._read_only = read_only
        self._ends: defaultdict[str, int] = defaultdict(lambda: -1)
        self._appended: defaultdict[str, Signal] = defaultdict(Signal)
        self._changed: dict[Stream, Signal] = {"events": Signal(), "decisions": Signal()}
        self._cluster_added = Signal()
        self._folded = Signal()
        self._long_commit: asyncio.Future[None] | None = None
        self._partitions: dict[str, _Partition] = {}
        self._readers: defaultdict[str, list[CommandReader]] = defaultdict(list)

    async def __aenter__(self) -> Self:
        self._ledger = Ledger(self._path, read_only=self._read_only)
        try:
            self._ends.update(self._ledger.ends("events"))
        except BaseException:
            self._ledger.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._until_writable()
        self._ledger.close()

    async def append(self, records: Sequence[Record]) -> None:
        self._require_writable()
        check_records("an event", records)
        events: defaultdict[str, list[Record]] = defaultdict(list)
        for record in records:
            events[record.cluster].append(record)
        while any(self._is_far_behind(cluster) for cluster in events):
            await self._folded.wait()
        await self._until_writable()
        if not events.keys() <= self._ends.keys():
            self._cluster_added.notify()
        self._ledger.append(events, self._ends)
        for cluster, added in events.items():
            self._ends[cluster] += len(added)
            self._appended[cluster].notify()
        self._changed["events"].notify()

    @asynccontextmanager
    async def commands(self, cluster: str) -> AsyncIterator[AsyncIterator[Record]]:
        self._require_writable()
        reader = CommandReader(cluster)
        self._readers[cluster].append(reader)
        try:
            yield reader
        finally:
            self._readers[cluster].remove(reader)

    async def process(self, fold: Callable[[Partition], Awaitable[None]]) -> None:
        self._require_writable()
        await self._until_writable()
        try:
            async with Tasks() as tasks:
                tasks.start(self._start_folds(tasks, fold))
                tasks.start(self._trim())
                await tasks.until_failure()
        finally:
            self._partitions.clear()
            self._folded.notify()

    async def read(
        self, stream: Stream, after: Mapping[str, int], *, follow: bool
    ) -> AsyncIterator[Sequence[Entry]]:
        seen = defaultdict(lambda: -1, after)
        ends = self._ledger.ends(stream)
        while True:
            behind = [cluster for cluster, end in ends.items() if seen[cluster] < end]
            for cluster in behind:
                found = self._ledger.entries(stream, cluster, seen[cluster])
                entries = [entry for entry in found if entry.offset <= ends[cluster]]
                seen[cluster] = entries[-1].offset if entries else ends[cluster]
                if entries:
                    yield entries
                await asyncio.sleep(0)
            if not behind:
                if not follow:
                    return
                await self._wait_for_more(stream)
            if follow:
                ends = self._ledger.ends(stream)

    async def _wait_for_more(self, stream: Stream) -> None:
        if self._read_only:
            await asyncio.sleep(FOLLOW_INTERVAL_S)
        else:
            await self._changed[stream].wait()

    async def _start_folds(
        self, tasks: Tasks, fold: Callable[[Partition], Awaitable[None]]
    ) -> None:
        async def run(partition: Partition) -> None:
            await fold(partition)

        while True:
            for cluster, position in self._ledger.positions().items():
                if cluster not in self._partitions:
                    self._partitions[cluster] = _Partition(self, cluster, position)
                    tasks.start(run(self._partitions[cluster]))
            await self._cluster_added.wait()

    async def _trim(self) -> None:
        while True:
            await self._until_writable()
            before_ms = now_ms() - to_ms(self._retention)
            trims = [self._ledger.trim(cluster, before_ms) for cluster in self._ends]
            for _ in chain(*trims, self._ledger.shrink()):
                await asyncio.sleep(0)
                await self._until_writable()
            await asyncio.sleep(min(TRIM_INTERVAL_S, max(self._retention.total_seconds(), 0.1)))

    async def _until_writable(self) -> None:
        """Write before awaiting anything else."""
        while self._long_commit and not self._long_commit.done():
            await asyncio.wait([self._long_commit])

    async def _commit(self, cluster: str, position: int, output: Output) -> None:
        def commit_apart() -> None:
            with closing(Ledger(self._path, read_only=False)) as ledger:
                ledger.commit(cluster, position, output)

        await self._until_writable()
        if not _is_large(output):
            return self._ledger.commit(cluster, position, output)
        self._long_commit = asyncio.get_running_loop().run_in_executor(None, commit_apart)
        return await asyncio.shield(self._long_commit)

    def _is_far_behind(self, cluster: str) -> bool:
        partition = self._partitions.get(cluster)
        return bool(partition and self._ends[cluster] - partition.position >= MAX_UNFOLDED_EVENTS)

    def _require_writable(self) -> None:
        if self._read_only:
            raise Failure(f"the ledger {self._path} was opened only for reading")


def _is_large(output: Output) -> bool:
    totals = accumulate(len(record.value) for record in output.decisions)
    has_many_rows = len(output.rows) > MOST_ROWS_ON_THE_LOOP
    return has_many_rows or any(total > MOST_BYTES_ON_THE_LOOP for total in totals)


class _Partition:
    def __init__(self, bus: EmbeddedBus, name: str, position: int) -> None:
        self._bus = bus
        self._taken = position
        self.name = name
        self.position = position

    async def restore(self) -> AsyncIterator[Sequence[tuple[RowKey, bytes]]]:
        last = None
        while rows := self._bus._ledger.rows(self.name, last):
            last = rows[-1][0]
            yield rows
            await asyncio.sleep(0)

    async def take(self) -> Batch:
        bus = self._bus
        if bus._ends[self.name] > self._taken:
            await asyncio.sleep(0)  # nothing else in a busy fold gives the loop a turn
        while not (entries := bus._ledger.entries("events", self.name, self._taken)):
            await bus._appended[self.name].wait()
        after_loss = entries[0].offset != self._taken + 1
        self._taken = entries[-1].offset
        return Batch([entry.record for entry in entries], after_loss)

    async def take_more(self) -> Batch | None:
        return None

    async def commit(self, output: Output) -> None:
        bus = self._bus
        check_output(output)
        if others := clusters_in(output) - {self.name}:
            raise ValueError(f"the fold of {self.name!r} wrote for other clusters: {others}")
        await bus._commit(self.name, self._taken, output)
        self.position = self._taken
        if output.commands:
            for reader in bus._readers[self.name]:
                reader.deliver(output.commands)
        if output.decisions:
            bus._changed["decisions"].notify()
        bus._folded.notify()
