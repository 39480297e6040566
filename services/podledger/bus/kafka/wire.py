"""How records, rows and the position look in a topic."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import orjson

from podledger.bus.interface import MAX_RECORD_BYTES, Record, RowKey

MAX_MESSAGE_BYTES = MAX_RECORD_BYTES + 64 * 1024  # with its key, headers and framing
FORMAT_VERSION = 1
TRACEPARENT = "traceparent"
OPENS_EPOCH = "podledger-opens-epoch"
# Fixed, so that compaction keeps one of each. A row's key is a JSON array, and so is neither.
BARRIER_KEY = b"barrier"
POSITION_KEY = b"position"


class Outgoing(NamedTuple):
    key: bytes
    value: bytes | None
    headers: Sequence[tuple[str, bytes]] = ()


class Message(Protocol):
    """What aiokafka's records and Faust's messages have in common."""

    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]


class Position(NamedTuple):
    offset: int  # of the last event folded
    partitions: int  # how many there were, because adding some would part clusters from their rows


def partition_of(cluster: str, partitions: int) -> int:
    """Stored rows depend on this, so it can never change."""
    return zlib.crc32(cluster.encode()) % partitions


def encode_record(record: Record) -> Outgoing:
    headers = []
    if record.traceparent is not None:
        headers.append((TRACEPARENT, record.traceparent.encode()))
    if record.opens_epoch:
        headers.append((OPENS_EPOCH, b"1"))
    return Outgoing(record.cluster.encode(), record.value, headers)


def decode_record(message: Message) -> Record:
    """Never fails: what to do about a record that is not ours is for its reader to say."""
    headers = dict(message.headers)
    traceparent = headers.get(TRACEPARENT)
    return Record(
        (message.key or b"").decode(errors="replace"),
        message.value or b"",
        None if traceparent is None else traceparent.decode(errors="replace"),
        OPENS_EPOCH in headers,
    )


def encode_row(key: RowKey, value: bytes | None) -> Outgoing:
    return Outgoing(orjson.dumps(tuple(key)), value)


def decode_row_key(key: bytes) -> RowKey:
    match orjson.loads(key):
        case [str(cluster), str(kind), str(uid)]:
            return RowKey(cluster, kind, uid)
    raise ValueError("a key is not [cluster, kind, uid]")


def encode_position(position: Position) -> Outgoing:
    return Outgoing(POSITION_KEY, orjson.dumps({"format": FORMAT_VERSION, **position._asdict()}))


def decode_position(value: bytes) -> Position:
    match orjson.loads(value):
        case {"format": version, "offset": int(offset), "partitions": int(partitions)} if (
            version == FORMAT_VERSION
        ):
            return Position(offset, partitions)
    raise ValueError(f"the position is not in format {FORMAT_VERSION}")
