"""Two ways to the same order: a window over a stream, or runs on disk."""

from __future__ import annotations

import heapq
import os
import pickle
from collections.abc import Callable, Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import IO

from podledger.history import pickling
from podledger.history.reading import records
from podledger.history.reading.records import Entry, Key
from podledger.model import events, views

WINDOW_ENTRIES = 2048
RUN_ENTRIES = 16_384
BLOCK_ENTRIES = 128  # one of each run that overlaps is in memory while they are merged
MOST_RUNS_AT_ONCE = 128

_key = itemgetter(0)
pickling.speed_up(events, records, views)


class OutOfOrder(Exception):
    """An entry belongs before one that has been passed on."""


class Window:
    """Sorts a stream in which no entry is more than a window's length late."""

    def __init__(self, pass_on: Callable[[list[Entry]], None]) -> None:
        self._pass_on = pass_on
        self._entries: list[Entry] = []
        self._passed: Key | None = None

    def add(self, entry: Entry) -> None:
        self._entries.append(entry)
        if len(self._entries) == 2 * WINDOW_ENTRIES:
            self._release(WINDOW_ENTRIES)

    def finish(self) -> None:
        if self._entries:
            self._release(len(self._entries))

    def _release(self, count: int) -> None:
        self._entries.sort(key=_key)
        ready, self._entries = self._entries[:count], self._entries[count:]
        if self._passed and ready[0][0] < self._passed:
            raise OutOfOrder
        self._passed = ready[-1][0]
        self._pass_on(ready)


class _Run:
    __slots__ = ("blocks", "first", "last")

    def __init__(self, first: Key) -> None:
        self.first = self.last = first
        self.blocks: list[tuple[int, int]] = []  # offset and size


class Sorter:
    """Sorts any number of entries. It writes to `scratch` only what memory should not hold."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self.count = 0
        self._scratch = scratch
        self._entries: list[Entry] = []
        self._runs: list[_Run] = []

    def add(self, entry: Entry) -> None:
        self.count += 1
        self._entries.append(entry)
        if len(self._entries) == RUN_ENTRIES:
            self._entries.sort(key=_key)
            self._runs.append(self._write(iter(self._entries)))
            self._entries = []

    def __iter__(self) -> Iterator[Entry]:
        self._entries.sort(key=_key)
        lanes = _lanes(self._runs)
        while len(lanes) > MOST_RUNS_AT_ONCE:
            some, lanes = lanes[:MOST_RUNS_AT_ONCE], lanes[MOST_RUNS_AT_ONCE:]
            lanes.append([self._write(heapq.merge(*map(self._read, some), key=_key))])
        return heapq.merge(*map(self._read, lanes), self._entries, key=_key)

    def _write(self, entries: Iterator[Entry]) -> _Run:
        first = next(entries)
        run, entries = _Run(first[0]), chain([first], entries)
        while block := list(islice(entries, BLOCK_ENTRIES)):
            run.last = block[-1][0]
            run.blocks.append((self._scratch.tell(), self._scratch.write(pickling.dumps(block))))
        self._scratch.flush()
        return run

    def _read(self, lane: list[_Run]) -> Iterator[Entry]:
        for run in lane:
            for offset, size in run.blocks:
                yield from pickle.loads(os.pread(self._scratch.fileno(), size, offset))


def _lanes(runs: list[_Run]) -> list[list[_Run]]:
    """Runs that do not overlap are read one after another, which is most of them in most logs."""
    lanes: list[list[_Run]] = []
    for run in sorted(runs, key=lambda run: run.first):
        lane = next((lane for lane in lanes if lane[-1].last <= run.first), None)
        if lane is None:
            lanes.append([run])
        else:
            lane.append(run)
    return lanes
