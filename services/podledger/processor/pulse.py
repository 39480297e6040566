"""A sign of life from each cluster, so that a viewer can tell a quiet one from one that is cut off.

A pulse travels on the decisions stream. To any other reader it is a pack that holds no decisions.
"""

from __future__ import annotations

from podledger.bus.interface import Record
from podledger.model.records import FORMAT

PREFIX = b'{"format":%d,"items":[],"pulse":' % FORMAT
SHORTEST_GAP_MS = 15_000
MOST_DIGITS = 15


class Pulses:
    def __init__(self) -> None:
        self._last_ms: dict[str, int] = {}

    def after_tick(self, cluster: str, at_ms: int) -> list[Record]:
        """Ticks come only while the watches are healthy, which other events do not show."""
        if 0 <= at_ms - self._last_ms.get(cluster, 0) < SHORTEST_GAP_MS:
            return []
        self._last_ms[cluster] = at_ms
        return [Record(cluster, b"%b%d}" % (PREFIX, at_ms))]


def pulse_time_ms(value: bytes) -> int | None:
    """None if the record is anything else."""
    if not value.startswith(PREFIX):
        return None
    digits = value[len(PREFIX) : -1]
    return int(digits) if digits.isdigit() and len(digits) <= MOST_DIGITS else None
