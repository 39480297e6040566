"""A cluster's rows as they stood just before an epoch began, so that a replay can begin there.

A checkpoint travels on the decisions stream, in the commit of the event that opened the epoch. To
any other reader of that stream its records are packs that hold no decisions.
"""

from __future__ import annotations

import base64
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import orjson

from podledger.bus.interface import Record
from podledger.model.records import FORMAT, Undecodable, encode_row

if TYPE_CHECKING:
    from podledger.deciders.frame.context import Context
    from podledger.deciders.frame.tables import Store

PREFIX = b'{"format":%d,"items":[],"checkpoint":' % FORMAT
PART_BYTES = 1024 * 1024  # of rows, before compression
# Past this none is made, because a commit that is too large to finish would stop the cluster.
LARGEST_BYTES = 128 * 1024 * 1024  # about 600,000 pods


class Part(NamedTuple):
    epoch: str
    number: int
    parts: int
    packed_rows: str

    def rows(self) -> Iterator[tuple[str, str, bytes]]:
        """Each row's kind, key and stored form."""
        try:
            for line in zlib.decompress(base64.b64decode(self.packed_rows)).splitlines():
                name, data = line.split(b"\t", 1)
                kind, key = orjson.loads(name)
                yield kind, key, data
        except (ValueError, zlib.error) as error:
            raise Undecodable(f"a checkpoint's rows: {error}") from None


def epoch_opened_by(record: Record) -> tuple[str, int] | None:
    """Its name, and the time at which it began."""
    try:
        pack = orjson.loads(record.value) if record.opens_epoch else None
    except orjson.JSONDecodeError:
        return None
    match pack:
        case {"items": [{"type": "sync_started", "epoch": str(epoch), "at_ms": int(at_ms)}, *_]}:
            return epoch, at_ms
    return None


def checkpoint_before(record: Record, context: Context) -> list[Record]:
    """Nothing, unless the record opens a new epoch."""
    opened = epoch_opened_by(record)
    if opened is None or opened[0] == context.terms.epoch:
        return []
    cluster, epoch = record.cluster, opened[0]
    parts, size = [], 0
    for lines in _chunks(context.store):
        parts.append(base64.b64encode(zlib.compress(b"\n".join(lines), level=1)).decode())
        if (size := size + len(parts[-1])) > LARGEST_BYTES:
            return []
    values = (orjson.dumps([epoch, number, len(parts), part]) for number, part in enumerate(parts))
    return [Record(cluster, PREFIX + value + b"}", opens_epoch=True) for value in values]


def is_checkpoint(value: bytes) -> bool:
    return value.startswith(PREFIX)


def read_part(value: bytes) -> Part:
    try:
        return Part(*orjson.loads(value)["checkpoint"])
    except (ValueError, TypeError) as error:
        raise Undecodable(f"a checkpoint: {error}") from None


def _chunks(store: Store) -> Iterator[list[bytes]]:
    """At least one, so that a cluster with no rows has a checkpoint too."""
    lines: list[bytes] = []
    size = 0
    for kind, table in store.tables.items():
        for key, row in table.rows.items():
            line = b"%b\t%b" % (orjson.dumps((kind, key)), encode_row(row))
            if lines and size + len(line) > PART_BYTES:
                yield lines
                lines, size = [], 0
            lines.append(line)
            size += len(line)
    yield lines
