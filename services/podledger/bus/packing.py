"""Packs many events, messages or decisions into few records."""

from __future__ import annotations

from collections.abc import Iterable

from podledger.bus.interface import Record
from podledger.model.records import encode, pack

FULL_RECORD_BYTES = 256 * 1024  # an item larger than this travels alone


def pack_records(cluster: str, items: Iterable[object]) -> list[Record]:
    records: list[Record] = []
    parts: list[bytes] = []
    size, trace = 0, None
    for item in items:
        part = encode(item)
        if parts and size + len(part) > FULL_RECORD_BYTES:
            records.append(Record(cluster, pack(parts), trace))
            parts, size, trace = [], 0, None
        parts.append(part)
        size += len(part)
        trace = trace or getattr(item, "trace", None)
    if parts:
        records.append(Record(cluster, pack(parts), trace))
    return records
