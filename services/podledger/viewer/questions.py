"""Checks what people ask, whether by flags or in a URL."""

from __future__ import annotations

import time
from typing import NamedTuple

from podledger.errors import BadInput, Failure
from podledger.model.times import parse_time_ms, whole_seconds
from podledger.viewer.past import Json

LONGEST_NAME = 512


class NotFound(Failure):
    """The history has no such object."""


class Scope(NamedTuple):
    """None matches anything."""

    cluster: str | None = None
    namespace: str | None = None
    name: str | None = None

    def checked(self) -> Scope:
        for field, text in self._asdict().items():
            if text is not None:
                check_name(field, text)
        return self

    def arguments(self) -> Json:
        return {field: text for field, text in self._asdict().items() if text is not None}

    def condition(self) -> str:
        return " AND ".join(f"{field} = :{field}" for field in self.arguments()) or "1"

    def place(self) -> str:
        """To end a sentence with."""
        namespace = f" in namespace {self.namespace}" if self.namespace else ""
        return namespace + (f" in cluster {self.cluster}" if self.cluster else "")


def check_name(what: str, text: str) -> None:
    if not (0 < len(text) <= LONGEST_NAME and text.isprintable()):
        raise BadInput(f"the {what} must be 1 to {LONGEST_NAME} printable characters")


def parse_at_ms(text: str | None, flag: str) -> int | None:
    """An RFC 3339 time, in UTC if it names no zone, or a duration ago.

    Times are printed in whole seconds, so this is the end of the second named.
    """
    if text is None:
        return None
    try:
        if "-" in text.lstrip("-"):
            at_ms = parse_time_ms(text.strip().upper()) or 0
        else:
            from podledger.model.durations import parse_duration_ms  # it imports pydantic

            ago = text.strip().removeprefix("-").removesuffix(" ago")
            at_ms = time.time_ns() // 1_000_000 - parse_duration_ms(ago)
    except (ValueError, OverflowError):
        raise BadInput(
            f"{flag}: {text[:40]!r} is neither a time such as 2026-03-01T02:14:00Z "
            "nor a duration ago such as 90m"
        ) from None
    return max(whole_seconds(at_ms), 0) + 999


def suggest(word: str, choices: list[str]) -> str:
    import difflib

    nearest = difflib.get_close_matches(word[:80], choices, n=1, cutoff=0.5)
    return f"; did you mean {nearest[0]}?" if nearest else ""
