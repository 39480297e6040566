"""What the YAML and JSON parsers have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

MOST_NESTING = 100
TOO_DEEP = f"nested deeper than the limit of {MOST_NESTING} levels"

ParseFloat = Callable[[str], float]

# For each key or list position: its line, and the same for what it holds.
Lines = dict[str | int, tuple[int, "Lines | None"]]


class Parsed(NamedTuple):
    value: Any
    line: int
    lines: Callable[[], Lines | None]  # a function, because most callers never ask


class Broken(Exception):
    """A document cannot be read. The cause never quotes the file, which may hold secrets."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line = line
        self.cause = cause


class OverLimit(Broken):
    """Broken by its size or shape, so that no other parser need be tried."""
