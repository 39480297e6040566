"""Maintenance windows. They open by the local clock, and last for time that really passes."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import count
from typing import NamedTuple
from zoneinfo import ZoneInfo

from podledger.model.durations import to_ms
from podledger.model.maintenance_policy import Window
from podledger.model.times import LATEST_MS

MINUTE_MS = 60_000
LARGEST_CHANGE_S = 2 * 3600  # of any clock


class Opening(NamedTuple):
    is_open: bool
    until_ms: int  # when to look again


def opening_at(windows: Sequence[Window], expected_ms: int, now_ms: int) -> Opening:
    """Open if work that starts now, and takes as long as expected, ends within one window."""
    spans = []
    for window in windows:
        slack_ms = to_ms(window.duration) - expected_ms
        opens_at_ms = _first_after(window, (now_ms - slack_ms) // MINUTE_MS * MINUTE_MS)
        spans.append((opens_at_ms, opens_at_ms + slack_ms))
    if ends := [end_ms for start_ms, end_ms in spans if start_ms <= now_ms]:
        return Opening(True, max(ends))
    return Opening(False, min(start_ms for start_ms, _ in spans))


@lru_cache(maxsize=256)
def _first_after(window: Window, after_ms: int) -> int:
    """cronsim gets no time zone, as it misses openings where clocks change by half an hour."""
    from cronsim import CronSim

    zone, after_s, found_s = ZoneInfo(window.time_zone), after_ms // 1000, []
    is_hourly = window.cron.split()[1].startswith("*")
    # If the clock is about to be set back, earlier readings are still to come.
    later = _reading(after_s + LARGEST_CHANGE_S, zone) - timedelta(seconds=LARGEST_CHANGE_S)
    for reading in CronSim(window.cron, min(_reading(after_s, zone), later)):
        times_s = _times_of(reading, zone, is_hourly)
        found_s += [at_s for at_s in times_s if at_s > after_s]
        if times_s and times_s[0] > after_s:
            return min(found_s) * 1000
    return LATEST_MS


def _times_of(reading: datetime, zone: ZoneInfo, is_hourly: bool) -> list[int]:
    """As cron has it: a set hour comes once, right after the jump if the clock skips it."""
    first_s, second_s = (int(reading.replace(tzinfo=zone, fold=n).timestamp()) for n in (0, 1))
    if first_s <= second_s:
        return [first_s, second_s] if is_hourly else [first_s]
    if is_hourly:
        return []
    return [next(at_s for at_s in count(second_s, 60) if _reading(at_s, zone) > reading)]


def _reading(at_s: int, zone: ZoneInfo) -> datetime:
    return datetime.fromtimestamp(at_s, zone).replace(tzinfo=None)
