"""Durations as Kubernetes writes them: 500ms, 10s, 1h30m. Days are allowed too."""

from __future__ import annotations

import re
from datetime import timedelta
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

UNIT_MS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
LONGEST_MS = 3650 * UNIT_MS["d"]
PART = r"([0-9]{1,12}(?:\.[0-9]{1,9})?)(ms|[dhms])"
WHOLE = rf"^(0|({PART}){{1,5}})$"


def parse_duration_ms(text: str) -> int:
    if not re.fullmatch(WHOLE, text.strip()):
        raise ValueError(f"{text[:40]!r} is not a duration such as 10s, 5m or 1h30m")
    total_ms = round(sum(float(count) * UNIT_MS[unit] for count, unit in re.findall(PART, text)))
    if total_ms > LONGEST_MS:
        raise ValueError(f"{text[:40]!r} is longer than ten years")
    return total_ms


def format_duration(total_ms: int) -> str:
    parts = []
    for unit, size_ms in UNIT_MS.items():
        count, total_ms = divmod(total_ms, size_ms)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"


def to_ms(duration: timedelta) -> int:
    return duration // timedelta(milliseconds=1)


def _read(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    return timedelta(milliseconds=parse_duration_ms(str(value)))


Duration = Annotated[
    timedelta,
    BeforeValidator(_read),
    PlainSerializer(lambda duration: format_duration(to_ms(duration)), return_type=str),
    WithJsonSchema({"type": "string", "pattern": WHOLE}),
]
