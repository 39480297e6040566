"""Keeps room for a gang that has waited long, so that smaller pods cannot starve it.

A reservation binds only the units that rank after its gang, so no two gangs can block each other.
It stays on its nodes while they can ever do, so the pods there only have to end.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from podledger.deciders.placement.fitting import plans
from podledger.deciders.placement.fitting.filters import feasible
from podledger.deciders.placement.fitting.floor import is_lasting
from podledger.deciders.placement.fitting.need import Unit, demands_of
from podledger.deciders.placement.fitting.room import Vectors
from podledger.deciders.placement.fitting.scores import first_by
from podledger.deciders.placement.fitting.slots import LUCK_BITS, Vector
from podledger.deciders.placement.gangs import Gang
from podledger.deciders.placement.ranks import Rank, rank_of_gang
from podledger.deciders.placement.site import Site

MOST_RESERVATIONS = 16
LOAD_STEPS = 1000


def withheld_from(site: Site, rank: Rank) -> Vectors:
    withheld: dict[str, Vector] = {}
    for gang in site.reserving:
        if gang.key in site.queue.by_gang and rank_of_gang(site, gang) < rank:
            for resource, (slots, amounts) in gang.reserved_room.items():
                if resource not in withheld:
                    withheld[resource] = np.zeros(site.floor.slots.size, np.int64)
                withheld[resource][slots] += amounts
    return withheld


def plan(site: Site, gang: Gang, unit: Unit) -> dict[str, str]:
    """Seats the gang as if every pod that can end had ended. Empty if even then it has no room."""
    floor, room = site.floor, site.floor.room
    rank = rank_of_gang(site, gang)
    ahead = [each for each in site.reserving if each.key in site.queue.by_gang]
    if sum(rank_of_gang(site, each) < rank for each in ahead) >= MOST_RESERVATIONS:
        return {}
    resources = sorted({name for need in unit.needs for name in need.demands.requests})
    if not room.allocatable.keys() >= set(resources):
        return {}
    passing = {r: room.allocatable[r] - room.unused(r) - room.lasting[r] for r in resources}
    for uid in gang.nodes:  # its own members will not leave before the rest have come
        pod, slot = floor.seats[uid]
        for resource in () if is_lasting(pod) else demands_of(pod).requests.keys() & passing.keys():
            passing[resource][slot] -= demands_of(pod).requests[resource]
    load = np.maximum.reduce([passing[r] / room.allocatable[r].clip(1) for r in resources])
    order = (load.clip(0, 1) * LOAD_STEPS).astype(np.int64) << LUCK_BITS | floor.slots.luck
    kept = {uid: floor.slots.by_name[node] for uid, node in gang.row.reserved.items()}
    with floor.trial({r: room.withheld.get(r, 0) - passing[r] for r in resources}):
        found = plans.arrange(
            floor,
            replace(unit, first_choices=kept),
            lambda need, within, _: first_by(order, feasible(floor, need, within).nonzero()[0]),
            only_quorum=True,
        )
    return {uid: floor.slots.names[slot] for uid, slot in found.seats.items()} if found else {}


def set_reserved(site: Site, gang: Gang, reserved: dict[str, str]) -> None:
    old = gang.row.reserved
    if reserved == old:
        file(site, gang)  # a member may have been resized
        return
    site.news.opened.update(site.floor.slots.of(node) for node in old.values())
    site.news.for_starving |= not reserved
    gang.row.reserved = reserved
    site.save_gang(gang)
    file(site, gang)
    if reserved and gang.view:
        nodes = len(set(reserved.values()))
        message = f"Keep room for {len(reserved):,} pods on {nodes:,} node(s) as it comes free"
        site.voice.decision(gang.view.ref, "reserve", "Starving", message, nodes=nodes)


def file(site: Site, gang: Gang) -> None:
    """Brings the indexes into line with the gang's row."""
    by_resource: dict[str, Counter[int]] = {}
    for uid, node in gang.row.reserved.items():
        for resource, amount in demands_of(site.pod(uid)).requests.items():
            by_resource.setdefault(resource, Counter())[site.floor.slots.of(node)] += amount
    gang.reserved_room = {
        resource: (np.array(list(amounts)), np.array(list(amounts.values())))
        for resource, amounts in by_resource.items()
    }
    (site.reserving.add if gang.row.reserved else site.reserving.discard)(gang)
