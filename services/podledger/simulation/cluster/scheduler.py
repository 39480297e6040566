"""Picks a node as kube-scheduler's default profile does: the emptiest wins."""

from __future__ import annotations

import numpy as np

from podledger.connector.actions.pod_manifest import AVOIDANCE_WEIGHT
from podledger.model.demands import Demands
from podledger.simulation.chance import Chance
from podledger.simulation.cluster.nodes import Mask, Nodes, Numbers

FEWEST_SCORED = 100
TAINT_WEIGHT, AFFINITY_WEIGHT = 3, 2


class Scheduler:
    def __init__(self, nodes: Nodes, seed: int) -> None:
        self._nodes, self._chance = nodes, Chance(seed, "scheduler")
        count = len(nodes.views)
        self._most_scored = max(FEWEST_SCORED, count * max(50 - count // 125, 5) // 100)
        self._next_position = 0
        self._cpu = np.maximum(nodes.allocatable["cpu"], 1).astype(float)
        self._memory = np.maximum(nodes.allocatable["memory"], 1).astype(float)

    def choose(
        self, demands: Demands, allowed: Mask | None, avoided: tuple[str, ...]
    ) -> int | None:
        fits = self._nodes.outlook(demands).is_open
        if allowed is not None:
            fits = fits & allowed
        for resource, amount in demands.requests.items():
            if amount:
                fits = fits & (self._nodes.free[resource] >= amount)
        candidates = self._sample(fits.nonzero()[0])
        if not len(candidates):
            return None
        scores = self._score_room(demands, candidates)
        scores += self._score_wishes(demands, candidates, avoided)
        best = candidates[scores == scores.max()]
        return int(best[self._chance.below(len(best))])

    def _sample(self, fitting: Numbers) -> Numbers:
        """In a large cluster it stops at enough nodes, and goes on from there for the next pod."""
        if len(fitting) <= self._most_scored:
            return fitting
        first = int(fitting.searchsorted(self._next_position))
        sample = np.concatenate((fitting[first:], fitting[:first]))[: self._most_scored]
        self._next_position = int(sample[-1]) + 1
        return sample

    def _score_room(self, demands: Demands, candidates: Numbers) -> Numbers:
        """NodeResourcesFit with LeastAllocated, and NodeResourcesBalancedAllocation."""
        free, asked = self._nodes.free, demands.requests
        cpu = ((free["cpu"] - asked.get("cpu", 0)) / self._cpu)[candidates]
        memory = ((free["memory"] - asked.get("memory", 0)) / self._memory)[candidates]
        emptiness = ((cpu + memory) * 50).astype(np.int64)
        scores: Numbers = emptiness + (100 - abs(cpu - memory) * 50).astype(np.int64)
        return scores

    def _score_wishes(
        self, demands: Demands, candidates: Numbers, avoided: tuple[str, ...]
    ) -> Numbers | int:
        """TaintToleration and NodeAffinity, each scaled so that the extreme node has 100."""
        outlook = self._nodes.outlook(demands)
        scores: Numbers | int = 0
        if np.count_nonzero(outlook.soft_taints):
            scores -= TAINT_WEIGHT * _scaled(outlook.soft_taints[candidates])
        if avoided or demands.node_wishes:
            wishes = outlook.wishes.copy()
            if avoided:
                wishes += AVOIDANCE_WEIGHT
                wishes[[self._nodes.positions[name] for name in avoided]] -= AVOIDANCE_WEIGHT
            scores += AFFINITY_WEIGHT * _scaled(wishes[candidates])
        return scores


def _scaled(counts: Numbers) -> Numbers:
    return counts * 100 // max(int(counts.max()), 1)
