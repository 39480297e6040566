"""The one-line result of shadowing. It imports nothing, so that any command can print it."""

from __future__ import annotations

from collections.abc import Mapping

from podledger.model.words import count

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
    parts = [count(jobs, "Job"), count(total, "difference") if total else "no differences"]
    defects = sum(differences.get(code, 0) for code in STOCK_DEFECTS)
    shares = (
        (defects, "a known stock defect" if defects == 1 else "known stock defects"),
        (differences.get(BACKOFF_FORGOTTEN, 0), "from a restart of the stock controller"),
        (differences.get(BATCHING, 0), "from stock's batching"),
    )
    for number, cause in shares:
        if number == total == 1:
            parts.append(cause)
        elif number:
            parts.append(f"{number:,}{' of them' * (len(parts) == 2)} {cause}")
    return ", ".join(parts)
