"""What a log's records are turned into, each with a key that says where it belongs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from podledger.model.events import Event


@dataclass(slots=True, kw_only=True)
class Request:
    """A write that the API server accepted."""

    at_ms: int
    place: str  # file and line
    verb: str
    kind: str
    subresource: str
    namespace: str
    name: str
    actor: str | None
    request: bytes | None  # JSON, kept only if there is no response
    response: bytes | None  # the object afterwards, as JSON


@dataclass(slots=True)
class Recorded:
    """An event of one of our own exports."""

    event: Event
    rows: list[tuple[str, str, str]]  # kind, key and JSON of the engine's rows before it


Form = Literal["states", "requests", "export"]
Key = tuple[int, int, int, str]
# The payload is a Seen or a Gone for states, a Request for requests, and Recorded for an export.
Entry = tuple[Key, Any]


class BrokenRecord(ValueError):
    """The message never quotes the record, which may hold secrets."""
