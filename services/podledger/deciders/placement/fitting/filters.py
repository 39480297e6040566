"""Which nodes can take a pod. The verdicts and their wording are kube-scheduler's."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from podledger.deciders.placement.fitting.floor import Floor
from podledger.deciders.placement.fitting.need import Need
from podledger.deciders.placement.fitting.slots import Mask, Vector
from podledger.model.demands import Spread

Verdicts = Iterator[tuple[str, Mask]]  # what to say of a node that fails, and those that pass
TAINTED = "node(s) had untolerated taint"
RESERVED = "node(s) were reserved for a gang that has waited longer"


def insufficient(resource: str) -> str:
    return "Too many pods" if resource == "pods" else f"Insufficient {resource}"


def by_node(floor: Floor, need: Need) -> Verdicts:
    welcome = floor.nodes.welcome(need)
    yield "node(s) were unschedulable", welcome.uncordoned
    yield TAINTED, welcome.tolerated
    yield "node(s) didn't match Pod's node affinity/selector", welcome.selected
    for (reason, _), mask in zip(need.further_terms, welcome.within_terms, strict=True):
        yield reason, mask


def by_resources(floor: Floor, need: Need) -> Verdicts:
    for resource, amount in need.demands.requests.items():
        yield insufficient(resource), floor.room.unused(resource) >= amount


def _ports(floor: Floor, need: Need) -> Verdicts:
    if need.demands.ports:
        free = floor.room.with_ports_free(need.demands.ports)
        yield "node(s) didn't have free ports for the requested pod ports", free


def _sole_claims(floor: Floor, need: Need) -> Verdicts:
    for claim in need.sole_claims:
        if (need.pod.namespace, claim) in floor.claim_users:
            reason = f"node(s) could not share the ReadWriteOncePod claim {claim}"
            yield reason, floor.slots.mask()


def _spread(floor: Floor, need: Need) -> Verdicts:
    rules = [rule for rule in need.demands.spread if rule.is_hard]
    if not rules:
        return
    reason = "node(s) didn't match pod topology spread constraints"
    labelled = np.logical_and.reduce([floor.nodes.column(r.term.topology_key) > 0 for r in rules])
    yield f"{reason} (missing required label)", labelled
    for rule in rules:
        counts, least = spread_counts(floor, need, rule, labelled)
        own = floor.peers.matches(rule.term, need.pod)
        yield reason, counts + own - least <= rule.max_skew


def _affinity(floor: Floor, need: Need) -> Verdicts:
    terms = need.demands.near
    if not terms:
        return
    tally = floor.peers.tally(terms)
    near = [in_domain(floor, term.topology_key, tally) > 0 for term in terms]
    is_first = not any(each.any() for each in near)
    if is_first and all(floor.peers.matches(term, need.pod) for term in terms):
        near = [floor.nodes.column(term.topology_key) > 0 for term in terms]
    yield "node(s) didn't match pod affinity rules", np.logical_and.reduce(near)


def _anti_affinity(floor: Floor, need: Need) -> Verdicts:
    for term in need.demands.apart:
        others = in_domain(floor, term.topology_key, floor.peers.tally((term,)))
        yield "node(s) didn't match pod anti-affinity rules", others == 0
    for repeller in floor.peers.repellers_of(need.pod):
        others = in_domain(floor, repeller.term.topology_key, floor.slots.mask(*repeller.slots))
        yield "node(s) didn't satisfy existing pods anti-affinity rules", others == 0


BY_NEIGHBOURS = (_ports, _sole_claims, _spread, _affinity, _anti_affinity)


def by_neighbours(floor: Floor, need: Need) -> Verdicts:
    for rule in BY_NEIGHBOURS:
        yield from rule(floor, need)


def feasible(floor: Floor, need: Need, within: Mask | None = None) -> Mask:
    welcome = floor.nodes.welcome(need).everything
    mask = welcome.copy() if within is None else welcome & within
    for resource, amount in need.demands.requests.items():
        mask &= floor.room.available(resource) >= amount
    for _, passing in by_neighbours(floor, need):
        mask &= passing
    return mask


def fits_on(floor: Floor, need: Need, slot: int) -> bool:
    if not floor.room.has(slot, need.demands.requests):
        return False
    is_welcome = bool(floor.nodes.welcome(need).everything[slot])
    return is_welcome and all(passing[slot] for _, passing in by_neighbours(floor, need))


def in_domain(floor: Floor, key: str, counts: Vector) -> Vector:
    """For each node, the sum over the nodes with its value of this label. 0 if it has none."""
    column = floor.nodes.column(key)
    sums = np.bincount(column, counts)
    sums[0] = 0
    found: Vector = sums[column]
    return found


def spread_counts(floor: Floor, need: Need, rule: Spread, labelled: Mask) -> tuple[Vector, float]:
    """The matching pods in each node's domain, and in the emptiest domain."""
    welcome, term, counted = floor.nodes.welcome(need), rule.term, labelled
    if rule.honours_affinity:
        counted = counted & welcome.selected
    if rule.honours_taints:
        counted = counted & welcome.tolerated
    # kube-scheduler counts no pod for an empty selector.
    selects = bool(term.selector and (term.selector.labels or term.selector.requirements))
    tally = floor.peers.tally((term,), with_terminating=False) * (counted & selects)
    counts = in_domain(floor, term.topology_key, tally)
    domains = np.count_nonzero(np.bincount(floor.nodes.column(term.topology_key), counted))
    return counts, counts[counted].min() if domains >= max(rule.min_domains, 1) else 0
