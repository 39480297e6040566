"""Finds seats for a whole unit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from podledger.deciders.placement.fitting.filters import fits_on
from podledger.deciders.placement.fitting.floor import Floor
from podledger.deciders.placement.fitting.need import Need, Unit
from podledger.deciders.placement.fitting.room import Vectors
from podledger.deciders.placement.fitting.scores import choose
from podledger.deciders.placement.fitting.slots import Mask, Vector
from podledger.model.quantities import is_gpu
from podledger.model.views import PodView

MOST_DOMAINS_TRIED = 64


@dataclass(slots=True)
class Plan:
    seats: dict[str, int] = field(default_factory=dict)  # by pod UID, in the order of seating
    victims: list[PodView] = field(default_factory=list)


# Picks a node for one more pod of a plan. It may unseat others, and add them to the victims.
Picker = Callable[[Need, Mask | None, Plan], int | None]


def best_node(floor: Floor) -> Picker:
    return lambda need, within, _: choose(floor, need, within)


def arrange(
    floor: Floor,
    unit: Unit,
    pick: Picker,
    *,
    within: Mask | None = None,
    gain: Vectors | None = None,
    only_quorum: bool = False,
) -> Plan | None:
    """Leaves the floor as it was. `gain` is the most room that `pick` could make on each node."""
    if unit.group is None and len(unit.needs) == 1:
        domains: Iterator[Mask | None] = iter([within])
    else:
        domains = _promising_domains(floor, unit, within, gain or {})
    for domain in domains:
        for needs in orders(floor, unit):
            with floor.trial():
                plan = seat_in_turn(floor, unit, needs, pick, domain, only_quorum=only_quorum)
            if len(plan.seats) >= unit.quorum:
                return plan
    return None


def seat_in_turn(
    floor: Floor,
    unit: Unit,
    needs: list[Need],
    pick: Picker,
    within: Mask | None,
    *,
    only_quorum: bool = False,
) -> Plan:
    """Those that find no seat try again while others do: a worker may need to be near its chief."""
    plan = Plan()
    while needs:
        left = []
        for need in needs:
            slot = unit.first_choices.get(need.pod.uid)
            if slot is None or not (
                (within is None or within[slot]) and fits_on(floor, need, slot)
            ):
                slot = pick(need, within, plan)
            if slot is None:
                left.append(need)
                continue
            floor.seat(need.pod, slot)
            plan.seats[need.pod.uid] = slot
            if only_quorum and len(plan.seats) == unit.quorum:
                return plan
        may_gain = any(each.demands.near or each.demands.spread for each in left)
        needs = left if may_gain and len(left) < len(needs) else []
    return plan


def seats_hold(floor: Floor, unit: Unit, seats: Mapping[str, int]) -> bool:
    """Whether these pods, seated in this order, would all fit."""
    needs = {need.pod.uid: need for need in unit.needs}
    if len(seats) < unit.quorum or not seats.keys() <= needs.keys():
        return False
    for key in unit.group.required_keys if unit.group else ():
        codes = set(floor.nodes.column(key)[list(seats.values())].tolist())
        if len(codes) > 1 or 0 in codes:
            return False
    with floor.trial():
        for uid, slot in seats.items():
            if not fits_on(floor, needs[uid], slot):
                return False
            floor.seat(needs[uid].pod, slot)
    return True


def orders(floor: Floor, unit: Unit) -> Iterator[list[Need]]:
    """Packing is greedy, so a unit of unlike pods gets a few chances."""
    shapes = {need.shape: need for need in unit.needs} if len(unit.needs) > 1 else {}
    if len(shapes) <= 1:
        yield unit.needs
        return
    choices = {key: floor.nodes.welcome(need).everything.sum() for key, need in shapes.items()}
    largest_first = sorted(unit.needs, key=_size, reverse=True)
    yield sorted(largest_first, key=lambda need: int(choices[need.shape]))
    if len(set(choices.values())) > 1:
        yield largest_first
    yield sorted(unit.needs, key=_size)


def _size(need: Need) -> tuple[int, int, int]:
    requests = need.demands.requests
    gpus = sum(amount for name, amount in requests.items() if is_gpu(name))
    return gpus, requests.get("cpu", 0), requests.get("memory", 0)


def _promising_domains(
    floor: Floor, unit: Unit, within: Mask | None, gain: Vectors
) -> Iterator[Mask | None]:
    """Counting room rules out most attempts at a gang before any pod is seated."""
    counts = Counter(need.shape for need in unit.needs)
    usable = floor.nodes.present if within is None else within
    capacities = [
        (counts[shape], floor.room.capacity(need.demands.requests, gain) * (usable & welcome))
        for shape, need in {need.shape: need for need in unit.needs}.items()
        for welcome in [floor.nodes.welcome(need).everything]
    ]
    required = unit.group.required_keys if unit.group else ()
    preferred = unit.group.preferred_keys if unit.group else ()
    for kept in range(len(preferred), -1, -1):
        domains, labelled = _domains(floor, (*required, *preferred[:kept]))
        rooms = [(count, np.bincount(domains, each * labelled)) for count, each in capacities]
        takes = np.add.reduce([np.minimum(count, room) for count, room in rooms])
        luck = np.zeros(len(takes), np.int64)
        np.maximum.at(luck, domains, floor.slots.luck * (usable & labelled))
        # The most members first, then the tightest fit, which keeps large domains whole.
        order = np.lexsort((luck, np.add.reduce([room for _, room in rooms]), -takes))
        order = order[takes[order] >= unit.quorum]
        if len(order) > MOST_DOMAINS_TRIED:
            # Counting knows nothing of ports and anti-affinity, so the roomiest get a chance too.
            half = MOST_DOMAINS_TRIED // 2
            order = np.concatenate((order[:half], order[-half:]))
        for domain in order:
            yield usable & labelled & (domains == domain)


def _domains(floor: Floor, keys: tuple[str, ...]) -> tuple[Vector, Mask]:
    """A number for each node, equal where all these labels are; and the nodes that have them."""
    domains: Vector = np.zeros(floor.slots.size, np.int64)
    labelled = floor.nodes.present
    for key in keys:
        column = floor.nodes.column(key)
        labelled &= column > 0
        domains = np.unique(domains * (column.max() + 1) + column, return_inverse=True)[1]
    return domains, labelled
