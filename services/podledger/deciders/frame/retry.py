"""When to try a command again."""

from __future__ import annotations

from dataclasses import dataclass

from podledger.model.backoff import delay_ms
from podledger.model.events import Result

FIRST_PAUSE_MS, LONGEST_PAUSE_MS = 1000, 60_000
# An outage says nothing against the command, so work resumes soon after it ends.
LONGEST_OUTAGE_PAUSE_MS = 4000


@dataclass(slots=True)
class Retry:
    failures: int
    at_ms: int


def retry_after(result: Result, previous: Retry | None, now_ms: int) -> Retry | None:
    """None if the decider may go on at once, as it may when the result brought newer facts."""
    if result.outcome == "done" or (result.refusal == "Conflict" and result.view):
        return None
    outage = result.outcome == "unknown" or result.refusal == "NotSent"
    return failed_again(previous, now_ms, LONGEST_OUTAGE_PAUSE_MS if outage else LONGEST_PAUSE_MS)


def failed_again(previous: Retry | None, now_ms: int, longest_ms: int = LONGEST_PAUSE_MS) -> Retry:
    if previous and previous.at_ms > now_ms:
        return previous  # commands that fail together are one failure
    failures = previous.failures + 1 if previous else 1
    return Retry(failures, now_ms + delay_ms(failures, FIRST_PAUSE_MS, longest_ms))


def not_before_ms(retry: Retry | None) -> int:
    return retry.at_ms if retry else 0
