"""Reads a log off the bus as an export, from an epoch at which a replay can begin."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from typing import NamedTuple

import orjson

from podledger.bus.interface import Bus, Entry, Stream
from podledger.errors import Failure
from podledger.model.records import FORMAT, Undecodable, UnknownFormat
from podledger.model.times import format_time
from podledger.processor.checkpoints import epoch_opened_by, is_checkpoint, read_part
from podledger.viewer import exports
from podledger.viewer.questions import NotFound, suggest

TRIMMED_MEANWHILE = "the log was trimmed during the export, so this one is incomplete: run it again"


class Start(NamedTuple):
    epoch: str
    at_ms: int
    partition: str
    offset: int  # among the events
    checkpoint: int | None  # the offset of its first part, among the decisions

    @property
    def is_exact(self) -> bool:
        return self.checkpoint is not None or self.offset == 0


async def export_lines(
    bus: Bus, cluster: str | None, since_ms: int | None, warn: Callable[[str], None]
) -> AsyncIterator[bytes]:
    """Whole lines, many at a time."""
    found = await _epoch_starts(bus)
    if cluster is not None and cluster not in found:
        raise NotFound(f"the log has no epoch of cluster {cluster}{suggest(cluster, list(found))}")
    if not found:
        raise Failure("the log holds no epoch, so there is nothing to export")
    starts = {name: _choose(found[name], since_ms) for name in found if cluster in (None, name)}
    for name, start in starts.items():
        begins = f"cluster {name} begins at {format_time(start.at_ms)}"
        if not start.is_exact:
            warn(f"{begins} with no checkpoint, so its replay may differ from what was decided")
        elif since_ms is not None and start.at_ms > since_ms and start.offset:
            warn(f"{begins}: the log holds nothing earlier that can be replayed")
    yield exports.HEADER
    async for lines in _rows(bus, starts):
        yield lines
    async for lines in _events(bus, starts, warn):
        yield lines


def _choose(starts: list[Start], since_ms: int | None) -> Start:
    """The last that leaves out nothing after that time, or else the first."""
    usable = [start for start in starts if start.is_exact] or starts
    earlier = [start for start in usable if since_ms is not None and start.at_ms <= since_ms]
    return earlier[-1] if earlier else usable[0]


async def _entries(bus: Bus, stream: Stream, after: Mapping[str, int]) -> AsyncIterator[Entry]:
    async for entries in bus.read(stream, after, follow=False):
        for entry in entries:
            yield entry


async def _epoch_starts(bus: Bus) -> dict[str, list[Start]]:
    checkpoints: dict[tuple[str, str], int] = {}
    # Parts are committed together and trimmed in order, so a first part vouches for the rest.
    async for entry in _entries(bus, "decisions", {}):
        if (
            is_checkpoint(entry.record.value)
            and (part := read_part(entry.record.value)).number == 0
        ):
            checkpoints.setdefault((entry.record.cluster, part.epoch), entry.offset)
    starts: defaultdict[str, dict[str, Start]] = defaultdict(dict)
    async for entry in _entries(bus, "events", {}):
        if opened := epoch_opened_by(entry.record):
            cluster, epoch = entry.record.cluster, opened[0]
            start = Start(*opened, entry.partition, entry.offset, checkpoints.get((cluster, epoch)))
            starts[cluster].setdefault(epoch, start)
    return {cluster: list(by_epoch.values()) for cluster, by_epoch in sorted(starts.items())}


def _before(offsets: list[tuple[str, int]]) -> dict[str, int]:
    """For each partition, the offset before the least."""
    return {partition: offset - 1 for partition, offset in sorted(offsets, reverse=True)}


async def _rows(bus: Bus, starts: Mapping[str, Start]) -> AsyncIterator[bytes]:
    wanted = {name: each.checkpoint for name, each in starts.items() if each.checkpoint is not None}
    next_part = dict.fromkeys(wanted, 0)
    after = _before([(starts[name].partition, offset) for name, offset in wanted.items()])
    async for entry in _entries(bus, "decisions", after):
        cluster, value = entry.record.cluster, entry.record.value
        if cluster not in next_part or not is_checkpoint(value):
            continue
        part = read_part(value)
        if (part.epoch, part.number) == (starts[cluster].epoch, next_part[cluster]):
            yield b"".join(exports.row_line(exports.ExportedRow(cluster, *r)) for r in part.rows())
            next_part[cluster] += 1
            if next_part[cluster] == part.parts:
                del next_part[cluster]
    if next_part:
        raise Failure(TRIMMED_MEANWHILE)


async def _events(
    bus: Bus, starts: Mapping[str, Start], warn: Callable[[str], None]
) -> AsyncIterator[bytes]:
    reached = _before([(start.partition, start.offset) for start in starts.values()])
    async for entry in _entries(bus, "events", dict(reached)):
        if entry.partition not in reached:
            continue
        if entry.offset != reached[entry.partition] + 1:
            raise Failure(TRIMMED_MEANWHILE)
        reached[entry.partition] = entry.offset
        cluster = entry.record.cluster
        if cluster in starts and entry.offset >= starts[cluster].offset:
            place = f"record {entry.offset} of the events of cluster {cluster}"
            try:
                yield b"".join(exports.event_line(cluster, each) for each in _unpack(entry, place))
            except Undecodable:
                warn(f"{place} is not ours, and is left out")
    if any(reached[start.partition] < start.offset for start in starts.values()):
        raise Failure(TRIMMED_MEANWHILE)


def _unpack(entry: Entry, place: str) -> list[object]:
    try:
        pack = orjson.loads(entry.record.value)
    except orjson.JSONDecodeError:
        raise Undecodable(place) from None
    match pack:
        case {"format": int(version)} if version != FORMAT:
            raise UnknownFormat(f"{place} has format {version}: use the version that wrote it")
        case {"format": _, "items": list(events)}:
            return events
    raise Undecodable(place)
