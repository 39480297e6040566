"""The best of the nodes that can take a pod.

The scorers that its soft constraints name come first, then those that are always on. Packing
decides what is left, so it never outweighs a wish.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from podledger.deciders.placement.fitting.filters import feasible, in_domain, spread_counts
from podledger.deciders.placement.fitting.floor import Floor
from podledger.deciders.placement.fitting.need import Need
from podledger.deciders.placement.fitting.nodes import SOFT_EFFECTS
from podledger.deciders.placement.fitting.slots import Mask, Vector
from podledger.model.demands import Demands

# From 0 to 1 for each of the candidates, or None if all are alike.
Scorer = Callable[[Floor, Need, Vector], Vector | None]


def _node_affinity(floor: Floor, need: Need, candidates: Vector) -> Vector | None:
    met = [weight * floor.nodes.matching(term) for weight, term in need.demands.node_wishes]
    return _of_highest(np.add.reduce(met)[candidates]) if met else None


def _taint_toleration(floor: Floor, need: Need, candidates: Vector) -> Vector | None:
    if not floor.nodes.may_have_soft_taints:
        return None
    counts = floor.nodes.untolerated(need.demands.tolerations, SOFT_EFFECTS)[candidates]
    return 1 - _of_highest(counts) if counts.any() else None


def _avoid_pods(floor: Floor, need: Need, candidates: Vector) -> Vector | None:
    names = floor.nodes.avoiding[need.pod.owner.uid] if need.pod.owner else ()
    if not names:
        return None
    return 1.0 - floor.slots.mask(*map(floor.slots.by_name.__getitem__, names))[candidates]


def _pod_affinity(floor: Floor, need: Need, candidates: Vector) -> Vector | None:
    pulls = [
        weight * in_domain(floor, term.topology_key, floor.peers.tally((term,)))[candidates]
        for weight, term in need.demands.pod_wishes
    ]
    if not pulls:
        return None
    total = np.add.reduce(pulls)
    return _of_highest(total - total.min())


def _soft_spread(floor: Floor, need: Need, candidates: Vector) -> Vector | None:
    rules = [rule for rule in need.demands.spread if not rule.is_hard]
    if not rules:
        return None
    labelled = np.logical_and.reduce([floor.nodes.column(r.term.topology_key) > 0 for r in rules])
    crowd = np.add.reduce([spread_counts(floor, need, rule, labelled)[0] for rule in rules])
    scores: Vector = (1 - _of_highest(crowd[candidates] + 1) / 2) * labelled[candidates]
    return scores


def _shares_used(floor: Floor, need: Need, candidates: Vector) -> list[Vector]:
    room, requests = floor.room, need.demands.requests
    return [
        1 - (room.unused(name)[candidates] - requests.get(name, 0)) / whole.clip(1)
        for name in ("cpu", "memory")
        for whole in [room.allocatable[name][candidates]]
    ]


def _most_allocated(floor: Floor, need: Need, candidates: Vector) -> Vector:
    cpu, memory = _shares_used(floor, need, candidates)
    scores: Vector = (cpu + memory) / 2
    return scores


def _least_allocated(floor: Floor, need: Need, candidates: Vector) -> Vector:
    return 1 - _most_allocated(floor, need, candidates)


def _balanced(floor: Floor, need: Need, candidates: Vector) -> Vector:
    cpu, memory = _shares_used(floor, need, candidates)
    scores: Vector = 1 - abs(cpu - memory)
    return scores


SCORERS: dict[str, Scorer] = {
    "NodePreferAvoidPods": _avoid_pods,
    "TaintToleration": _taint_toleration,
    "NodeAffinity": _node_affinity,
    "InterPodAffinity": _pod_affinity,
    "PodTopologySpread": _soft_spread,
    "NodeResourcesLeastAllocated": _least_allocated,
    "NodeResourcesMostAllocated": _most_allocated,
    "NodeResourcesBalancedAllocation": _balanced,
}
ALWAYS_ON = {
    "NodePreferAvoidPods": 10_000,
    "TaintToleration": 3,
    "NodeAffinity": 2,
    "InterPodAffinity": 2,
    "PodTopologySpread": 2,
}
# Naming one of these as a hard constraint changes nothing: they always apply.
FILTERS = (
    "Coscheduling",
    "InterPodAffinity",
    "NodeAffinity",
    "NodePorts",
    "NodeResourcesFit",
    "NodeUnschedulable",
    "PodLauncher",
    "PodTopologySpread",
    "TaintToleration",
    "VolumeBinding",
)


def ignored_constraints(demands: Demands) -> list[str]:
    soft = [name for name in demands.soft_constraints if name not in SCORERS]
    return [name for name in demands.hard_constraints if name not in FILTERS] + soft


def choose(floor: Floor, need: Need, within: Mask | None = None) -> int | None:
    candidates = feasible(floor, need, within).nonzero()[0]
    for weights in (need.demands.soft_constraints, ALWAYS_ON):
        if len(candidates) > 1:
            candidates = _best(floor, need, candidates, weights)
    return first_by(floor.room.packing_order(), candidates)


def first_by(order: Vector, candidates: Vector) -> int | None:
    return int(candidates[order[candidates].argmin()]) if len(candidates) else None


def _best(floor: Floor, need: Need, candidates: Vector, weights: Mapping[str, int]) -> Vector:
    parts = [
        weight * scores
        for name, weight in weights.items()
        if name in SCORERS and (scores := SCORERS[name](floor, need, candidates)) is not None
    ]
    if not parts:
        return candidates
    total = sum(parts[1:], parts[0])
    best: Vector = candidates[total == total.max()]
    return best


def _of_highest(values: Vector) -> Vector:
    shares: Vector = values / max(values.max(), 1)
    return shares
