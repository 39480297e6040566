"""The delay before the next attempt."""

MOST_DOUBLINGS = 40  # past this even a base of 1 ms exceeds the longest cap


def delay_ms(failures: int, base_ms: int, cap_ms: int) -> int:
    """Doubles with each failure since the last success, up to the cap."""
    if failures == 0:
        return 0
    return min(base_ms << min(failures - 1, MOST_DOUBLINGS), cap_ms)
