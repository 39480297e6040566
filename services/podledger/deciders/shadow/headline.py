"""The one-line result of shadowing. It imports nothing, so that any command can print it."""

from __future__ import annotations

from collections.abc import Mapping

# The values of a difference's fact `explained_by`. None means unexplained.
ACTIVE_ZERO = "ActiveZeroInBackoff"
STALE_DEADLINE = "StaleDeadlineOnResume"
OWN_DELETION = "FailJobOnOwnDeletion"
BACKOFF_FORGOTTEN = "BackoffForgotten"
BATCHING = "Batching"

STOCK_DEFECTS = (ACTIVE_ZERO, STALE_DEADLINE, OWN_DELETION)


def headline(jobs: int, differences: Mapping[str | None, int]) -> str:
    """`jobs` counts `compare` decisions; `differences` counts `differ` ones by `explained_by`."""
    total = sum(differences.values())
    parts = [_count(jobs, "Job"), _count(total, "difference") if total else "no differences"]
    defects = sum(differences.get(code, 0) for code in STOCK_DEFECTS)
    shares = (
        (defects, "a known stock defect" if defects == 1 else "known stock defects"),
        (differences.get(BACKOFF_FORGOTTEN, 0), "from a restart of the stock controller"),
        (differences.get(BATCHING, 0), "from stock's batching"),
    )
    for count, cause in shares:
        if count == total == 1:
            parts.append(cause)
        elif count:
            parts.append(f"{count:,}{' of them' * (len(parts) == 2)} {cause}")
    return ", ".join(parts)


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
