"""Times are milliseconds since 1970 in records, and RFC 3339 text in Kubernetes."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from functools import lru_cache

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
LATEST_MS = (datetime(9999, 12, 31, tzinfo=UTC) - EPOCH) // MILLISECOND


@lru_cache(maxsize=4096)
def parse_time_ms(text: str | None) -> int | None:
    """None for what Kubernetes calls zero: absent, null or year 1."""
    if not text:
        return None
    moment = datetime.fromisoformat(text)
    if moment.year == 1:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // MILLISECOND


@lru_cache(maxsize=1024)
def format_time(at_ms: int) -> str:
    moment = EPOCH + min(at_ms, LATEST_MS) * MILLISECOND
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")


def whole_seconds(at_ms: int) -> int:
    """The time as the API server would store it."""
    return at_ms - at_ms % 1000
