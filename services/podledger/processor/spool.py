"""A batch's decisions. A first sync makes some for each pod, so the earlier ones are compressed."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from podledger.bus.interface import Record
from podledger.bus.packing import pack_records
from podledger.model.decisions import Decision
from podledger.model.records import unpack

MOST_UNPACKED = 5000


class Deflated(NamedTuple):
    record: Record

    def inflate(self) -> Record:
        return self.record._replace(value=zlib.decompress(self.record.value))


class Inflating:
    """Records, of which those that were deflated take their full room only one at a time."""

    def __init__(self, parts: list[Record | Deflated]) -> None:
        self._parts = parts

    def __len__(self) -> int:
        return len(self._parts)

    def __iter__(self) -> Iterator[Record]:
        return (each.inflate() if isinstance(each, Deflated) else each for each in self._parts)

    def __contains__(self, record: object) -> bool:
        return any(each == record for each in self)


class Spool:
    def __init__(self) -> None:
        self._packed: list[Record] = []  # deflated
        self._packed_count = 0
        self._latest: list[Decision] = []

    def __len__(self) -> int:
        return self._packed_count + len(self._latest)

    def __iter__(self) -> Iterator[Decision]:
        for record in self._packed:
            yield from unpack(Decision, zlib.decompress(record.value))
        yield from self._latest

    def append(self, decision: Decision) -> None:
        self.extend((decision,))

    def extend(self, decisions: Iterable[Decision]) -> None:
        self._latest += decisions
        if len(self._latest) > MOST_UNPACKED:
            for record in pack_records("", self._latest):
                self._packed.append(record._replace(value=zlib.compress(record.value, level=1)))
            self._packed_count += len(self._latest)
            self._latest = []

    def records(self, cluster: str) -> list[Record | Deflated]:
        packed = (Deflated(record._replace(cluster=cluster)) for record in self._packed)
        return [*packed, *pack_records(cluster, self._latest)]
