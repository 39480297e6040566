"""The arithmetic of one workload's vote: how much likelier its failures are on a faulty node.

A workload fails at a rate of its own, one of RATES, which is estimated from what it does on other
nodes. A faulty node kills a further share of its pods, one of FAULT_SHARES.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

Weights = tuple[float, ...]  # one for each of RATES

RATES = (0.005, 0.03, 0.1, 0.3, 0.6, 0.9, 0.99)
FAULT_SHARES = (0.3, 0.6, 0.95)
STRONGEST_VOTE = 50.0
# A pod that is going to fail may still outlive an earlier failure many times over.
LATE_FAILURE_SHARE = 0.2


class Elsewhere(NamedTuple):
    """What a workload did on other nodes, around the time of a failure."""

    failed: int = 0
    succeeded: int = 0
    outlived: bool = False  # a pod is still running, long after this one had failed


def posterior(prior: Weights, seen: Elsewhere) -> list[float]:
    weights = [
        weight
        * rate**seen.failed
        * (1 - rate) ** seen.succeeded
        * (1 - rate * (1 - LATE_FAILURE_SHARE) if seen.outlived else 1)
        for weight, rate in zip(prior, RATES, strict=True)
    ]
    total = sum(weights)
    return [weight / total for weight in weights]


@lru_cache(maxsize=1024)
def failure_chance(prior: Weights, seen: Elsewhere) -> float:
    """That the workload's next attempt fails on a healthy node."""
    return _chance_of_all(posterior(prior, seen), 1, 0.0)


@lru_cache(maxsize=4096)
def vote(prior: Weights, seen: Elsewhere, failures: int, outage: float) -> tuple[float, ...]:
    """A likelihood ratio for each of FAULT_SHARES. `outage` is a share that dies on any node."""
    weights = posterior(prior, seen)
    if_healthy = _chance_of_all(weights, failures, outage)
    if_faulty = (
        _chance_of_all(weights, failures, _either(outage, share)) for share in FAULT_SHARES
    )
    return tuple(min(chance / if_healthy, STRONGEST_VOTE) for chance in if_faulty)


def _chance_of_all(weights: list[float], failures: int, killed_share: float) -> float:
    return sum(
        weight * _either(rate, killed_share) ** failures
        for weight, rate in zip(weights, RATES, strict=True)
    )


def _either(one: float, other: float) -> float:
    return one + (1 - one) * other
