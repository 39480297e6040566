"""The stored form of everything: JSON, with a format version."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, Literal, TypeVar, cast

import orjson
from pydantic import BaseModel, TypeAdapter, ValidationError

from podledger.errors import Failure

FORMAT = 1
Item = TypeVar("Item")


class UnknownFormat(Failure):
    """A record from a later podledger. Skipping it would lose what it says."""


class Undecodable(ValueError):
    """Bytes that are no record of ours."""


@dataclass(slots=True)
class Packed(Generic[Item]):
    """Events, messages or decisions of one cluster, packed because cost is paid by the record."""

    format: Literal[1]
    items: list[Item]


@dataclass(slots=True)
class StoredRow(Generic[Item]):
    format: Literal[1]
    row: Item


def encode(item: object) -> bytes:
    return orjson.dumps(item, default=_plain)


def pack(encoded_items: list[bytes]) -> bytes:
    return b'{"format":%d,"items":[%b]}' % (FORMAT, b",".join(encoded_items))


def encode_row(row: object) -> bytes:
    return b'{"format":%d,"row":%b}' % (FORMAT, encode(row))


def unpack(item_type: Any, data: bytes) -> list[Any]:
    items: list[Any] = _decode(_adapter(Packed, item_type), data).items
    return items


def decode_row(row_type: type[Item], data: bytes) -> Item:
    row: Item = _decode(_adapter(StoredRow, cast(Any, row_type)), data).row
    return row


@cache
def _adapter(wrapper: Any, content: Any) -> TypeAdapter[Any]:
    return TypeAdapter(wrapper[content])


def _decode(adapter: TypeAdapter[Any], data: bytes) -> Any:
    try:
        return adapter.validate_json(data)
    except ValidationError as error:
        problems = error.errors()
    for problem in problems:
        if problem["loc"] == ("format",) and type(problem["input"]) is int:
            raise UnknownFormat(
                f"it has format {problem['input']}, and this podledger reads format {FORMAT}: "
                "run the version that wrote it, or a later one"
            )
    place = ".".join(map(str, problems[0]["loc"])) or "record"
    raise Undecodable(f"{place}: {problems[0]['msg']}")


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    raise TypeError(f"cannot store a {type(value).__name__}")
