"""A batch's decisions. A first sync makes some for every pod, so the earlier ones are packed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from podledger.bus.interface import Record
from podledger.bus.packing import pack_records
from podledger.model.decisions import Decision
from podledger.model.records import unpack

MOST_UNPACKED = 5000


class Spool:
    def __init__(self) -> None:
        self._packed: list[Record] = []
        self._packed_count = 0
        self._latest: list[Decision] = []

    def __len__(self) -> int:
        return self._packed_count + len(self._latest)

    def __iter__(self) -> Iterator[Decision]:
        for record in self._packed:
            yield from unpack(Decision, record.value)
        yield from self._latest

    def append(self, decision: Decision) -> None:
        self.extend((decision,))

    def extend(self, decisions: Iterable[Decision]) -> None:
        self._latest += decisions
        if len(self._latest) > MOST_UNPACKED:
            self._packed += pack_records("", self._latest)
            self._packed_count += len(self._latest)
            self._latest = []

    def records(self, cluster: str) -> list[Record]:
        packed = [record._replace(cluster=cluster) for record in self._packed]
        return packed + pack_records(cluster, self._latest)
