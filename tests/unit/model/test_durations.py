import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podledger.model.backoff import delay_ms
from podledger.model.durations import LONGEST_MS, format_duration, parse_duration_ms
from podledger.model.times import format_time, parse_time_ms


@pytest.mark.parametrize(
    ("text", "total_ms"),
    [("0", 0), ("500ms", 500), (" 10s\n", 10_000), ("1.5m", 90_000), ("1d1h30m", 91_800_000)],
)
def test_durations_are_read(text, total_ms):
    assert parse_duration_ms(text) == total_ms


@pytest.mark.parametrize("text", ["", "10", "-1s", "1 s", "1e3s", "1S", "4000d", "9" * 999 + "s"])
def test_anything_else_is_refused_briefly(text):
    with pytest.raises(ValueError, match=r"is not a duration|longer than ten years") as caught:
        parse_duration_ms(text)
    assert len(str(caught.value)) < 120


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, LONGEST_MS))
def test_what_is_written_reads_back(total_ms):
    assert parse_duration_ms(format_duration(total_ms)) == total_ms


def test_the_delay_doubles_up_to_the_cap():
    delays = [delay_ms(failures, 10, 600) for failures in (*range(8), 2**31)]
    assert delays == [0, 10, 20, 40, 80, 160, 320, 600, 600]


def test_times():
    assert [parse_time_ms(text) for text in (None, "", "0001-01-01T00:00:00Z")] == [None] * 3
    assert parse_time_ms("1970-01-01T01:00:01.5+01:00") == 1500
    assert format_time(1999) == "1970-01-01T00:00:01Z"
    assert format_time(10**18).startswith("9999")
