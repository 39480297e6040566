"""Maintenance windows. They open by the local clock, and last for time that really passes."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from podledger.model.durations import to_ms
from podledger.model.maintenance_policy import Window
from podledger.model.times import LATEST_MS

MINUTE_MS = 60_000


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
    """As cron has it: a time that the clock skips comes right after the jump, and none twice."""
    from cronsim import CronSim

    start = datetime.fromtimestamp(after_ms // 1000, ZoneInfo(window.time_zone))
    times_ms = (int(moment.timestamp()) * 1000 for moment in CronSim(window.cron, start))
    # From inside a repeated hour, the next local time can lie in the past.
    return next((at_ms for at_ms in times_ms if at_ms > after_ms), LATEST_MS)
