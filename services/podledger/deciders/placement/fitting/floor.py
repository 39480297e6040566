"""The nodes and the pods that take room on them, with a way to try changes and take them back."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from podledger.deciders.placement.fitting.need import demands_of
from podledger.deciders.placement.fitting.nodes import Nodes
from podledger.deciders.placement.fitting.peers import Peers, Seat
from podledger.deciders.placement.fitting.room import Room, Vectors
from podledger.deciders.placement.fitting.slots import Arrays, Slots
from podledger.model.views import NodeView, PodView


class Tier(NamedTuple):
    """Bound pods that are alike in whether they may be preempted."""

    priority: int
    priority_class: str
    opted_in: bool  # otherwise the class decides
    terminating: bool


def tier_of(pod: PodView) -> Tier | None:
    """None for a pod that can never be a victim."""
    demands = demands_of(pod)
    if not (pod.node and demands.priority_class) or demands.preemptible is False or pod.mirror:
        return None
    is_terminating = pod.deleted_at_ms is not None
    return Tier(demands.priority, demands.priority_class, bool(demands.preemptible), is_terminating)


def is_lasting(pod: PodView) -> bool:
    return pod.restart_policy == "Always" and pod.deleted_at_ms is None


class Floor:
    """A pod is seated where it is bound, or where room is held for it."""

    def __init__(self) -> None:
        slots = self.slots = Slots()
        self.seats: dict[str, Seat] = {}  # by UID
        self.nodes, self.room, self.peers = Nodes(slots), Room(slots), Peers(slots, self.seats)
        self.tiers: defaultdict[Tier, Arrays] = defaultdict(lambda: Arrays(slots))  # what they hold
        self.claim_users: Counter[tuple[str, str]] = Counter()
        self._tenants: defaultdict[int, set[str]] = defaultdict(set)
        self._journal: list[tuple[Seat, int]] = []
        self._trials = 0

    def see_node(self, name: str, node: NodeView | None) -> bool:
        """Returns whether anything has changed that bears on placement."""
        slot = self.slots.of(name)
        old = self.nodes.views.get(slot)
        self.room.resize(slot, old.allocatable if old else {}, node.allocatable if node else {})
        return self.nodes.see(slot, node)

    def tenants(self, slot: int) -> list[PodView]:
        """In no particular order."""
        return [self.seats[uid][0] for uid in self._tenants.get(slot, ())]

    def seat(self, pod: PodView, slot: int) -> None:
        self._note((pod, slot), 1)

    def unseat(self, uid: str) -> None:
        self._note(self.seats[uid], -1)

    @contextmanager
    def trial(self, withheld: Vectors | None = None) -> Iterator[None]:
        """Every change of seats within it is undone."""
        mark, before = len(self._journal), self.room.withheld
        self._trials += 1
        if withheld is not None:
            self.room.withheld = withheld
        try:
            yield
        finally:
            self._trials -= 1
            self.room.withheld = before
            while len(self._journal) > mark:
                seat, sign = self._journal.pop()
                self._apply(seat, -sign)

    def _note(self, seat: Seat, sign: int) -> None:
        self._apply(seat, sign)
        if self._trials:
            self._journal.append((seat, sign))

    def _apply(self, seat: Seat, sign: int) -> None:
        pod, slot = seat
        demands = demands_of(pod)
        if sign > 0:
            self.seats[pod.uid] = seat
            self._tenants[slot].add(pod.uid)
        else:
            del self.seats[pod.uid]
            self._tenants[slot].remove(pod.uid)
        self.room.charge(slot, demands.requests, demands.ports, sign)
        self.peers.count(pod, slot, sign)
        tier = tier_of(pod)
        for arrays in (tier and self.tiers[tier], self.room.lasting if is_lasting(pod) else None):
            if arrays is not None:
                for resource, amount in demands.requests.items():
                    arrays[resource][slot] += sign * amount
        for claim in demands.claims:
            self.claim_users[pod.namespace, claim] += sign
            if not self.claim_users[pod.namespace, claim]:
                del self.claim_users[pod.namespace, claim]
