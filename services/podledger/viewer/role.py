"""Follows the bus's decisions into the history. Nothing that goes wrong here stops other roles."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from pathlib import Path
from typing import Any, TypeVar, cast

import structlog

from podledger.bus.interface import Bus, Entry
from podledger.bus.tasks import Tasks
from podledger.errors import Failure
from podledger.model.decisions import Decision
from podledger.model.durations import to_ms
from podledger.model.records import Undecodable, UnknownFormat, unpack
from podledger.processor.checkpoints import is_checkpoint
from podledger.processor.pulse import pulse_time_ms
from podledger.settings import HistorySettings, Settings
from podledger.viewer.file import FILE_NAME, Corrupt, set_aside
from podledger.viewer.filing import digest_of
from podledger.viewer.store import History, Position
from podledger.viewer.trimming import trim_step

GATHER_S = 0.25
STEP_BYTES = 256 * 1024  # of records in one transaction, unless one alone is larger
MOST_GATHERED_BYTES = 4 * 1024 * 1024
SHORTEST_TRIM_REST_S, LONGEST_TRIM_REST_S = 1.0, 10.0
FIRST_RETRY_S, LONGEST_RETRY_S = 1.0, 60.0
Answer = TypeVar("Answer")
log = structlog.get_logger()


async def run_viewer(bus: Bus, folder: Path, settings: Settings) -> None:
    """Runs until cancelled. The caller must hold the folder's lock."""
    delay_s = FIRST_RETRY_S
    while True:
        started_s = time.monotonic()
        try:
            await _Follower(bus, History(folder), settings.history).run()
        except Corrupt as error:
            _start_afresh(folder, error)
        except Failure as error:
            log.error("the history is not being kept; trying again", why=str(error))
        except Exception:
            log.exception("the history is not being kept; trying again")
        if time.monotonic() - started_s > LONGEST_RETRY_S:
            delay_s = FIRST_RETRY_S
        await asyncio.sleep(delay_s)
        delay_s = min(2 * delay_s, LONGEST_RETRY_S)


def _start_afresh(folder: Path, error: Corrupt) -> None:
    try:
        kept = set_aside(folder / FILE_NAME)
    except Failure as failure:
        log.error("the history is corrupt and cannot be moved away", why=str(failure))
    else:
        why = str(error.__cause__)
        log.error("rebuilding a corrupt history from the bus", why=why, moved_to=str(kept))


class _Follower:
    """The file is touched on one thread only, so that the event loop never waits for the disk."""

    def __init__(self, bus: Bus, history: History, limits: HistorySettings) -> None:
        self._bus, self._history, self._limits = bus, history, limits
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="viewer")
        self._gathered: list[Entry] = []
        self._gathered_bytes = 0
        self._has_entries, self._has_room = asyncio.Event(), asyncio.Event()

    async def run(self) -> None:
        opening = self._thread.submit(self._history.__enter__)
        try:
            await asyncio.wrap_future(opening)
            async with Tasks() as tasks:
                tasks.start(self._gather())
                tasks.start(self._write())
                tasks.start(self._trim())
                await tasks.until_failure()
        finally:
            self._thread.shutdown()  # waits for one bounded step at most
            if not opening.cancelled() and opening.exception() is None:
                self._history.__exit__()

    async def _call(self, work: Callable[..., Answer], *arguments: Any) -> Answer:
        return await asyncio.wrap_future(self._thread.submit(work, *arguments))

    def _read(self, after: dict[str, int], *, follow: bool) -> aclosing[Any]:
        chunks = self._bus.read("decisions", after, follow=follow)
        return aclosing(cast(AsyncGenerator[Sequence[Entry]], chunks))

    async def _where_to_resume(self) -> dict[str, int]:
        """A position holds only if its record is still there. Reading again doubles nothing."""
        unchecked = await self._call(self._history.positions)
        sound: dict[str, int] = {}
        if not unchecked:
            return sound
        before = {partition: position.offset - 1 for partition, position in unchecked.items()}
        async with self._read(before, follow=False) as chunks:
            async for entries in chunks:
                for entry in entries:
                    stored = unchecked.pop(entry.partition, None)
                    if stored and stored == _position(entry):
                        sound[entry.partition] = entry.offset
                if not unchecked:
                    break
        if moved := sorted(before.keys() - sound.keys()):
            log.info("the bus was trimmed or reset; reading what it has", partitions=moved)
        return sound

    async def _gather(self) -> None:
        async with self._read(await self._where_to_resume(), follow=True) as chunks:
            async for entries in chunks:
                self._gathered += entries
                self._gathered_bytes += sum(len(entry.record.value) for entry in entries)
                self._has_entries.set()
                self._has_room.clear()
                if self._gathered_bytes >= MOST_GATHERED_BYTES:
                    await self._has_room.wait()

    async def _write(self) -> None:
        while True:
            await self._has_entries.wait()
            if self._gathered_bytes < MOST_GATHERED_BYTES:
                await asyncio.sleep(GATHER_S)
            entries, self._gathered, self._gathered_bytes = self._gathered, [], 0
            self._has_entries.clear()
            self._has_room.set()
            for step in _steps(entries):
                await self._call(self._store, step)

    async def _trim(self) -> None:
        limits = to_ms(self._limits.retention), int(self._limits.max_size)
        while True:
            now_ms, began_s = time.time_ns() // 1_000_000, time.monotonic()
            while await self._call(trim_step, self._history, now_ms, *limits):
                pass
            # If what must stay is over the limit, every pass is a long one and frees nothing.
            rest_s = 3 * (time.monotonic() - began_s)
            await asyncio.sleep(min(max(rest_s, SHORTEST_TRIM_REST_S), LONGEST_TRIM_REST_S))

    def _store(self, entries: list[Entry]) -> None:
        last = {entry.partition: entry for entry in entries}
        self._history.advance(
            [(entry.record.cluster, _decisions(entry)) for entry in entries],
            {partition: _position(entry) for partition, entry in last.items()},
            {e.record.cluster: at_ms for e in entries if (at_ms := pulse_time_ms(e.record.value))},
        )


def _position(entry: Entry) -> Position:
    return Position(entry.offset, digest_of(entry.record.value))


def _steps(entries: list[Entry]) -> Iterator[list[Entry]]:
    step: list[Entry] = []
    size = 0
    for entry in entries:
        if step and size + len(entry.record.value) > STEP_BYTES:
            yield step
            step, size = [], 0
        step.append(entry)
        size += len(entry.record.value)
    if step:
        yield step


def _decisions(entry: Entry) -> list[Decision]:
    if is_checkpoint(entry.record.value):
        return []
    place = f"record {entry.offset} of the decisions in partition {entry.partition}"
    try:
        return unpack(Decision, entry.record.value)
    except Undecodable as error:
        log.warning("skipping a record that is not ours", place=place, why=str(error))
        return []
    except UnknownFormat as error:
        raise UnknownFormat(f"{place} cannot be read: {error}") from None
