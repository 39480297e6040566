"""The export format: JSON Lines that replay to the decisions which were really made.

    {"podledger":"export","format":1}
    {"cluster":"east","kind":"jobs.job","key":"...","row":{...}}
    {"cluster":"east","event":{...}}

A cluster's rows come before its first event, and are the engine's as they stood then. To replay,
give each to `Engine.load`, call `Engine.restored`, and apply the events in the order given.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import orjson
from pydantic import TypeAdapter, ValidationError

from podledger.model.events import Event
from podledger.model.records import Undecodable, UnknownFormat

FORMAT = 1
FIRST_BYTES = b'{"podledger":"export"'
HEADER = b'%b,"format":%d}\n' % (FIRST_BYTES, FORMAT)
LOOSE_START = re.compile(rb'\s*\{\s*("format"\s*:\s*\d+\s*,\s*)?"podledger"\s*:\s*"export"')


@dataclass(slots=True)
class ExportedEvent:
    cluster: str
    event: Event


class ExportedRow(NamedTuple):
    cluster: str
    kind: str
    key: str
    data: bytes


def is_export(first_bytes: bytes) -> bool:
    """By the start of a file, once it is UTF-8 with no BOM."""
    return LOOSE_START.match(first_bytes) is not None


def event_line(cluster: str, event: object) -> bytes:
    """`event` is as JSON has it."""
    return orjson.dumps({"cluster": cluster, "event": event}) + b"\n"


def row_line(row: ExportedRow) -> bytes:
    line = {"cluster": row.cluster, "kind": row.kind, "key": row.key}
    return orjson.dumps({**line, "row": orjson.Fragment(row.data)}) + b"\n"


def read_line(line: bytes) -> ExportedEvent | ExportedRow | None:
    """None for a header or a blank line. Raises Undecodable, or UnknownFormat for a later one."""
    try:
        return _event_adapter().validate_json(line)
    except ValidationError as error:
        problem = error.errors()[0]
    if not line.strip():
        return None
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise Undecodable(f"it is not JSON: {error.msg}") from None
    if isinstance(value, dict) and "event" in value:
        raise Undecodable(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}")
    return read_value(value)


def read_value(value: Any) -> ExportedEvent | ExportedRow | None:
    """As `read_line`, for a line that has been parsed already."""
    match value:
        case {"event": _}:
            return read_line(orjson.dumps(value))
        case {"cluster": str(cluster), "kind": str(kind), "key": str(key), "row": row}:
            return ExportedRow(cluster, kind, key, orjson.dumps(row))
        case {"podledger": "export", "format": int(version)}:
            if version != FORMAT:
                raise UnknownFormat(
                    f"the export has format {version}, and this podledger reads format {FORMAT}: "
                    "replay it with the version that wrote it"
                )
            return None
    raise Undecodable("it is no header, row or event of an export")


@cache
def _event_adapter() -> TypeAdapter[ExportedEvent]:
    return TypeAdapter(ExportedEvent)
