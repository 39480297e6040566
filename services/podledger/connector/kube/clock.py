"""The API server's time, worked out from the Date headers of its answers.

A Date header is cut to the second, and was written at some moment between our sending the request
and our reading the answer. So each one bounds the offset from our steady clock to the server's
clock, and together they bound it closely.
"""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable
from email.utils import mktime_tz, parsedate_tz
from functools import lru_cache

DRIFT = 2e-4  # how fast two working clocks may part, as a share of the time that passes
STEP_MS = 2000  # if the server's clock goes back by less, ours stands still until it catches up

# Linux's CLOCK_MONOTONIC stands still while the machine sleeps; that of macOS does not.
_STEADY = time.CLOCK_BOOTTIME if sys.platform == "linux" else time.CLOCK_MONOTONIC


def steady_ms() -> float:
    """A clock that nobody can set, and that runs on while the process or the machine sleeps."""
    return time.clock_gettime(_STEADY) * 1000


def _wall_ms() -> float:
    return time.time() * 1000


@lru_cache(maxsize=16)
def _parse_date_ms(header: str) -> int | None:
    try:
        parts = parsedate_tz(header)
        return None if parts is None else mktime_tz(parts) * 1000
    except (ValueError, OverflowError):
        return None


class ServerClock:
    def __init__(
        self, steady: Callable[[], float] = steady_ms, wall: Callable[[], float] = _wall_ms
    ) -> None:
        self._steady = steady
        self._wall = wall
        self._least_offset_ms = -math.inf
        self._most_offset_ms = math.inf
        self._bounded_at_ms = steady()
        self._told_ms = 0

    @property
    def known(self) -> bool:
        """False until the server has answered; till then the time is this machine's."""
        return self._most_offset_ms != math.inf

    def observe(self, date: str, sent_at_ms: float) -> None:
        """Takes the Date of an answer just read, to a request sent at that steady time."""
        date_ms = _parse_date_ms(date)
        if date_ms is None:
            return
        at_ms = self._steady()
        least_ms, most_ms = date_ms - at_ms, date_ms + 1000 - sent_at_ms
        old_least_ms, old_most_ms = self._offsets_ms(at_ms)
        # Bounds that contradict the old ones mean that a clock was set, and replace them.
        if least_ms <= old_most_ms and old_least_ms <= most_ms:
            least_ms, most_ms = max(least_ms, old_least_ms), min(most_ms, old_most_ms)
        if not self.known or old_least_ms - most_ms > STEP_MS:
            self._told_ms = 0
        self._least_offset_ms, self._most_offset_ms = least_ms, most_ms
        self._bounded_at_ms = at_ms

    def now_ms(self) -> int:
        """This machine's time if the server may agree with it, else the nearest that it may."""
        at_ms = self._steady()
        least_ms, most_ms = self._offsets_ms(at_ms)
        now_ms = max(self._wall(), at_ms + least_ms)
        if now_ms > at_ms + most_ms:
            # A slow answer loosens only the upper bound, and a time too late fires timers early.
            now_ms = at_ms + min(most_ms, least_ms + 1000)
        self._told_ms = max(self._told_ms, int(now_ms))
        return self._told_ms

    def earliest_ms(self) -> int:
        """A time that the server's clock has surely reached."""
        at_ms = self._steady()
        return int(max(0, at_ms + self._offsets_ms(at_ms)[0]))

    def _offsets_ms(self, at_ms: float) -> tuple[float, float]:
        drift_ms = (at_ms - self._bounded_at_ms) * DRIFT
        return self._least_offset_ms - drift_ms, self._most_offset_ms + drift_ms
