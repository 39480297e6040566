"""Windows, against an oracle that walks the clock minute by minute."""

from datetime import UTC, datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest

from podledger.deciders.maintenance.queue.windows import opening_at
from podledger.model.maintenance_policy import Window
from podledger.model.times import format_time, parse_time_ms

MINUTE, MINUTE_MS = timedelta(minutes=1), 60_000
CLOCK_CHANGES = [
    ("Europe/Berlin", "2030-03-31T01:00:00Z"),
    ("Europe/Berlin", "2030-10-27T01:00:00Z"),
    ("America/New_York", "2030-03-10T07:00:00Z"),
    ("America/New_York", "2030-11-03T06:00:00Z"),
    ("Australia/Lord_Howe", "2030-10-05T15:30:00Z"),  # by half an hour
    ("Australia/Lord_Howe", "2030-04-06T15:00:00Z"),
]
EVERY_HOUR = range(24)
CRONS = {
    "0 2 * * *": ([0], [2]),
    "15 2 * * *": ([15], [2]),
    "30 2 * * *": ([30], [2]),
    "30 1 * * *": ([30], [1]),
    "45 1 * * *": ([45], [1]),
    "0 3 * * *": ([0], [3]),
    "0 22 * * *": ([0], [22]),
    "10,40 1-3 * * *": ([10, 40], [1, 2, 3]),
    "0 * * * *": ([0], EVERY_HOUR),
    "*/20 2 * * *": ([0, 20, 40], [2]),
    "45 * * * *": ([45], EVERY_HOUR),
}


def openings(cron, zone, first, last):
    """As cron runs jobs. One at a set hour runs when the clock first reaches or passes its time;
    an hourly one runs whenever the clock shows its minute."""
    minutes, hours = CRONS[cron]
    reached = (
        (first * MINUTE + datetime.fromtimestamp(0, UTC)).astimezone(zone).replace(tzinfo=None)
    )
    for minute in range(first + 1, last):
        shown = datetime.fromtimestamp(minute * 60, zone).replace(tzinfo=None)
        passed = [reached + step * MINUTE for step in range(1, (shown - reached) // MINUTE + 1)]
        reached = max(reached, shown)
        times = [shown] if hours is EVERY_HOUR else passed
        if any(each.minute in minutes and each.hour in hours for each in times):
            yield minute * MINUTE_MS


@pytest.mark.parametrize(("zone", "change"), CLOCK_CHANGES)
@pytest.mark.parametrize("cron", CRONS)
def test_a_window_is_right_across_a_clock_change(cron, zone, change):
    random, middle = Random(cron + change), parse_time_ms(change) // MINUTE_MS
    offsets = {
        datetime.fromtimestamp(m * 60, ZoneInfo(zone)).utcoffset() for m in (middle - 1, middle)
    }
    assert len(offsets) == 2
    opens_ms = list(openings(cron, ZoneInfo(zone), middle - 900, middle + 1800))
    for minutes, expected_ms in ((20, 0), (150, 95 * MINUTE_MS + 30_000), (360, 60 * MINUTE_MS)):
        window = Window(cron=cron, duration=f"{minutes}m", time_zone=zone)
        for minute in range(middle - 130, middle + 250):
            now_ms = minute * MINUTE_MS + random.choice((0, 0, 29_999, 30_000, 59_999))
            # The last moment for a start, in each window that has opened.
            lasts_ms = [at + minutes * MINUTE_MS - expected_ms for at in opens_ms if at <= now_ms]
            last_ms = max(lasts_ms, default=0)
            opening, when = opening_at([window], expected_ms, now_ms), format_time(now_ms)
            assert opening.is_open == (now_ms < last_ms), when
            if opening.is_open:
                assert now_ms < opening.until_ms <= last_ms, when
            else:
                assert opening.until_ms == min(at for at in opens_ms if at > now_ms), when


@pytest.mark.parametrize(
    ("now", "is_open", "until"),
    [
        ("2030-01-04T12:00:00Z", False, "2030-01-04T21:00:00Z"),
        ("2030-01-04T21:30:00Z", True, "2030-01-04T22:00:00Z"),
        ("2030-01-04T22:00:00Z", False, "2030-01-05T05:00:00Z"),
        ("2030-01-06T12:00:00Z", True, "2030-01-07T04:00:00Z"),
        ("2030-01-07T04:00:00Z", False, "2030-01-07T21:00:00Z"),
    ],
)
def test_each_of_several_windows_has_its_own_days_and_zone(now, is_open, until):
    windows = [
        Window(cron="0 22 * * MON-FRI", duration="2h", time_zone="Europe/Berlin"),
        Window(cron="0 0 * * SAT", duration="48h", time_zone="America/New_York"),
    ]
    assert opening_at(windows, 3_600_000, parse_time_ms(now)) == (is_open, parse_time_ms(until))
