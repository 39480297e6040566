"""Says why a pod or a gang finds no room: how many nodes failed on what, and the nearest miss."""

from __future__ import annotations

from collections import Counter

import numpy as np

from podledger.deciders.placement.fitting import filters, plans
from podledger.deciders.placement.fitting.floor import Floor
from podledger.deciders.placement.fitting.need import Need, Unit
from podledger.deciders.placement.fitting.slots import Mask, Vector
from podledger.model.quantities import format_amount

MOST_REASONS = 8
NOT_REMAINING = "node(s) were being drained"


def of_pod(floor: Floor, need: Need, within: Mask | None = None) -> str:
    present = floor.nodes.present
    if not present.any():
        return "0/0 nodes are available: the cluster has no nodes."
    # A node counts under the first stage that it fails, but for every resource that it lacks.
    stages = [[verdict] for verdict in filters.by_node(floor, need)]
    if within is not None:
        stages.insert(0, [(NOT_REMAINING, within)])
    stages.append(list(filters.by_resources(floor, need)))
    stages += [[verdict] for verdict in filters.by_neighbours(floor, need)]
    stages.append([(filters.RESERVED, filters.feasible(floor, need))])
    left, counts = present, Counter[str]()
    nearest = present, ""
    for stage in stages:
        passed = left
        for reason, passing in stage:
            if (failed := left & ~passing).any():
                counts[reason] += int(failed.sum())
                passed = passed & passing
        if passed is not left:
            nearest = left & ~passed, stage[0][0]
        left = passed
    reasons = ", ".join(f"{count} {reason}" for reason, count in counts.most_common(MOST_REASONS))
    miss = _nearest_miss(floor, need, *nearest)
    return f"0/{int(present.sum())} nodes are available: {reasons}. Nearest miss: {miss}."


def of_gang(floor: Floor, unit: Unit, within: Mask | None = None) -> str:
    """Completes a sentence that says how many pods are needed."""
    with floor.trial():
        needs = next(plans.orders(floor, unit))
        seats = plans.seat_in_turn(floor, unit, needs, plans.best_node(floor), within).seats
        if len(seats) >= unit.quorum:
            keys = " and ".join(unit.group.required_keys) if unit.group else ""
            return f"no one value of {keys} has room for them all."
        need = next(need for need in needs if need.pod.uid not in seats)
        return f"only {len(seats)} would fit. For {need.pod.name}, {of_pod(floor, need, within)}"


def _nearest_miss(floor: Floor, need: Need, furthest: Mask, reason: str) -> str:
    """Of the nodes that got furthest, the one that lacks the least."""
    candidates, requests = furthest.nonzero()[0], need.demands.requests
    lacks: dict[str, Vector] = {
        name: (amount - floor.room.unused(name)[candidates]).clip(0)
        for name, amount in requests.items()
    }
    share = np.add.reduce([lacks[name] / amount for name, amount in requests.items()])
    best = int(np.lexsort((floor.slots.luck[candidates], share))[0])
    slot = int(candidates[best])
    node = f"node {floor.slots.names[slot]}"
    if reason == filters.TAINTED:
        return (
            f"{node} has the taint {floor.nodes.first_hard_taint(slot, need.demands.tolerations)}"
        )
    if reason.startswith("node(s)"):
        return node + reason.removeprefix("node(s)").replace(" were ", " was ", 1)
    short = [f"{format_amount(r, int(lack[best]))} {r}" for r, lack in lacks.items() if lack[best]]
    return f"{node} lacks {' and '.join(short)}"
