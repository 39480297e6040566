"""The test: a Shiryaev-Roberts statistic over one node's attempts.

Each failure is a moment at which a fault may have begun. Its term is the likelihood ratio of all
that the node has done since, times a weight in days, and the weights never add up to more than the
time that has passed. On a healthy node a likelihood ratio is expected to stay 1 however often it is
looked at, so the score is expected to grow by at most 1 a day, and it takes at least N days on
average to reach N. Leaving a term out, or capping a vote, only makes that longer.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from operator import mul
from statistics import median_low
from typing import NamedTuple

from podledger.deciders.health.evidence import BROKEN_ON_NODES, Evidence
from podledger.deciders.health.odds import (
    FAULT_SHARES,
    STRONGEST_VOTE,
    Elsewhere,
    failure_chance,
    vote,
)
from podledger.deciders.health.rows import Failure, Record
from podledger.deciders.health.running import Running

GPU_ONLY_SHARE = 0.25  # of faults, those that spare pods without GPUs
# Many copies of one bug can land on one idle node, so some workloads must be known to work.
FEWEST_PROVEN = 2
OUTLIVING_FACTOR, OUTLIVING_MS = 5, 5000
BURST_MS = 60_000  # pods that start this close together were placed together
LIKELY_START_SHARE = 0.1  # of the greatest term
_NO_VOTE = (1.0,) * len(FAULT_SHARES)


class Vote(NamedTuple):
    latest: Failure
    failures: int
    shares: float
    elsewhere: Elsewhere
    outage: float
    ratios: tuple[float, ...]

    @property
    def is_proven(self) -> bool:
        seen = self.elsewhere
        return seen.succeeded + seen.outlived > seen.failed and self.shares > self.failures / 4


@dataclass(slots=True)
class Case:
    score: float = 0.0  # of the starts that have enough workloads behind them
    raw_score: float = 0.0  # of all starts
    weight_days: float = 0.0  # of all starts, which is the raw score if nothing points either way
    start: Failure | None = None  # the earliest that is likely
    votes: list[Vote] = field(default_factory=list)  # since then


class Judge:
    def __init__(self, evidence: Evidence, running: Running) -> None:
        self._evidence, self.running = evidence, running

    def weigh(self, node: str, now_ms: int, fewest_workloads: int, conditions: int) -> Case:
        """`conditions` are those that the node reports against itself. Each is a full vote."""
        failures = self._evidence.on_node.get(node, [])
        if len({each.workload for each in failures}) + conditions < fewest_workloads:
            return Case()
        case, record = Case(), self._evidence.records.rows[node]
        survivors = self._survivors(node, failures, now_ms)
        votes: dict[str, Vote] = {}
        ratios = [STRONGEST_VOTE**conditions] * len(FAULT_SHARES)
        gpu_ratios, has_gpus, greatest = list(ratios), False, 0.0
        proven = conditions
        for failure in reversed(failures):
            old = votes.get(failure.workload)
            new = votes[failure.workload] = self._vote(failure, old, now_ms)
            has_gpus |= new.latest.gpus
            for place, before in enumerate(old.ratios if old else _NO_VOTE):
                ratios[place] *= new.ratios[place] / before
                if new.latest.gpus:
                    gpu_ratios[place] *= new.ratios[place] / before
            term = _term(failure, record, survivors, ratios, gpu_ratios if has_gpus else None)
            case.raw_score += term
            case.weight_days += failure.weight_days
            proven += new.is_proven - (old is not None and old.is_proven)
            if len(votes) + conditions >= fewest_workloads and proven >= FEWEST_PROVEN:
                case.score += term
                greatest = max(greatest, term)
                if term >= greatest * LIKELY_START_SHARE:
                    case.start, case.votes = failure, list(votes.values())
        return case

    def _vote(self, failure: Failure, later: Vote | None, now_ms: int) -> Vote:
        """Of all a workload's failures here, the one that speaks worst of it sets its rate."""
        prior, seen = self._evidence.climate.prior, self._elsewhere(failure, now_ms)
        latest, failures, shares, outage = failure, 1, failure.share, failure.outage
        if later:
            latest, failures, shares = later.latest, later.failures + 1, later.shares + shares
            outage = max(outage, later.outage)
            if later.elsewhere.failed >= seen.failed and later.elsewhere.failed:
                seen = max(seen, later.elsewhere, key=lambda each: failure_chance(prior, each))
        ratios = vote(prior, seen, failures, outage)
        if shares < failures:
            ratios = tuple(1 + (ratio - 1) * shares / failures for ratio in ratios)
        return Vote(latest, failures, shares, seen, outage, ratios)

    def _elsewhere(self, failure: Failure, now_ms: int) -> Elsewhere:
        suspects = self._evidence.suspicions.rows
        failed = sum(node not in suspects for node in failure.failed_on)
        succeeded = failure.succeeded_elsewhere
        if failed >= BROKEN_ON_NODES or (failed == 2 and succeeded < 4):
            # It has broken, or has been mended, so its successes are of another time.
            return Elsewhere(failed)
        if failure.rejected and not failed:
            return Elsewhere(0, succeeded + 2)  # none of its code ran
        if succeeded:
            return Elsewhere(failed, succeeded)
        started_by_ms = now_ms - failure.ran_ms * OUTLIVING_FACTOR - OUTLIVING_MS
        outlived = self.running.any_elsewhere(failure.owner.uid, failure.node, started_by_ms)
        return Elsewhere(failed, 0, outlived)

    def _survivors(self, node: str, failures: list[Failure], now_ms: int) -> list[tuple[int, bool]]:
        """Failures come sooner than successes, so a node that has just been filled shows only
        failures. Pods there that have outlasted most of those count as successes meanwhile."""
        if self._evidence.is_tainted(node) or not failures:
            return []
        started_by_ms = now_ms - median_low(each.ran_ms for each in failures) - 1000
        return [each for each in self.running.on(node) if each[0] < started_by_ms]


def _term(
    start: Failure,
    record: Record,
    survivors: list[tuple[int, bool]],
    ratios: list[float],
    gpu_ratios: list[float] | None,
) -> float:
    placed_ms = start.at_ms - start.ran_ms - BURST_MS
    since = [has_gpus for started_ms, has_gpus in survivors if started_ms >= placed_ms]
    succeeded = record.succeeded - start.succeeded_before + len(since)
    ratio = (1 - GPU_ONLY_SHARE) * _after_successes(ratios, succeeded)
    if gpu_ratios:
        succeeded = record.gpu_succeeded - start.gpu_succeeded_before + sum(since)
        ratio += GPU_ONLY_SHARE * _after_successes(gpu_ratios, succeeded)
    return start.weight_days * ratio


def _after_successes(ratios: list[float], succeeded: int) -> float:
    """A success is less likely on a faulty node by the same factor, whatever its workload."""
    total: float = sum(map(mul, ratios, _survival(succeeded)))
    return total / len(ratios)


@lru_cache(maxsize=256)
def _survival(pods: int) -> tuple[float, ...]:
    return tuple((1 - share) ** pods for share in FAULT_SHARES)
