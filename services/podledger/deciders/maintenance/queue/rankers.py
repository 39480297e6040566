"""The rankers. A request's rank is the sum of their points, and higher goes first.

Each ranker's points dwarf those of all that come after it. Ties go to the older request, then by
node, requestor and name.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import log2
from typing import NamedTuple

from podledger.deciders.attempts.decider import LiveAttempt

MOST_STARVED = 999
WORK_STEP, WORK_STEPS = 2000, 99


class Candidate(NamedTuple):
    urgency: int
    waited_periods: int  # of `starve_after`
    work: Sequence[LiveAttempt] | None  # on its node; None unless `spare_work` is set
    interrupted: bool  # some of that work belongs to a workload that has just lost a node
    now_ms: int


class Requestor(NamedTuple):
    in_progress: int
    pending: int


def urgency(request: Candidate) -> int:
    return request.urgency * 1_000_000_000


def starvation(request: Candidate) -> int:
    """It grows with each period, so that the starved cannot starve one another."""
    return min(request.waited_periods, MOST_STARVED) * 1_000_000


def idle(request: Candidate) -> int:
    return 600_000 if request.work is not None and not request.work else 0


def together(request: Candidate) -> int:
    """A workload that has just been interrupted loses least if the rest of its nodes go now."""
    return 300_000 if request.interrupted else 0


def lost_work(request: Candidate) -> int:
    """One step less for every 19% more GPU-minutes. A pod without GPUs counts as one."""
    if not request.work:
        return 0
    lost_ms = sum(
        (attempt.gpus or 1) * max(0, request.now_ms - (attempt.started_at_ms or request.now_ms))
        for attempt in request.work
    )
    return max(0, WORK_STEPS - int(4 * log2(1 + lost_ms / 60_000))) * WORK_STEP


def in_progress(requestor: Requestor) -> int:
    return 1000 if requestor.in_progress else 0


def backlog(requestor: Requestor) -> int:
    return 100 - min(100, requestor.pending)


REQUEST_RANKERS: tuple[Callable[[Candidate], int], ...] = (
    urgency,
    starvation,
    idle,
    together,
    lost_work,
)
REQUESTOR_RANKERS: tuple[Callable[[Requestor], int], ...] = (in_progress, backlog)


def rank_request(request: Candidate) -> dict[str, int]:
    return {each.__name__: points for each in REQUEST_RANKERS if (points := each(request))}


def rank_requestor(requestor: Requestor) -> dict[str, int]:
    return {each.__name__: each(requestor) for each in REQUESTOR_RANKERS}
