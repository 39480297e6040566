"""Writes the JSON Schema of every record and of the settings: python -m podledger.schemas DIR."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import orjson
from pydantic import TypeAdapter

from podledger.model.commands import Message
from podledger.model.decisions import Decision
from podledger.model.events import Event
from podledger.model.records import Packed, StoredRow
from podledger.processor.engine import Engine
from podledger.settings import Settings

DIALECT = "https://json-schema.org/draft/2020-12/schema"


def schemas() -> dict[str, bytes]:
    """By path within the folder."""
    stored: Any = StoredRow
    types: dict[str, Any] = {
        "settings": Settings,
        "events": Packed[Event],
        "commands": Packed[Message],
        "decisions": Packed[Decision],
    }
    for kind, table in Engine().context.store.tables.items():
        types[f"rows/{kind}"] = stored[table.row_type]
    return {f"{name}.json": _render(name, each) for name, each in types.items()}


def _render(name: str, described: Any) -> bytes:
    schema = {"$schema": DIALECT, **TypeAdapter(described).json_schema(), "title": name}
    return orjson.dumps(schema, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def write_schemas(folder: Path) -> None:
    for name, content in schemas().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


if __name__ == "__main__":
    write_schemas(Path(sys.argv[1]))
