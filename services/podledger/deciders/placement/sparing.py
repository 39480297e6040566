"""Takes needless victims out of a gang's plan.

Victims are chosen for one member at a time, so a later one may free more than enough for all.
"""

from __future__ import annotations

from collections import defaultdict

from podledger.deciders.placement.fitting.filters import fits_on
from podledger.deciders.placement.fitting.floor import Floor
from podledger.deciders.placement.fitting.need import Need, Unit
from podledger.deciders.placement.fitting.plans import Plan
from podledger.deciders.placement.fitting.scores import choose
from podledger.deciders.placement.fitting.slots import Mask
from podledger.deciders.placement.site import Site
from podledger.deciders.placement.victims import importance, is_claimed
from podledger.model.views import PodView


def sparing(site: Site, unit: Unit, plan: Plan) -> Plan:
    """Puts the victims back, the most important first, while the plan's own nodes still do."""
    floor, leaner = site.floor, Plan(dict(plan.seats))
    needs = {need.pod.uid: need for need in unit.needs}
    homes = {victim.uid: floor.seats[victim.uid][1] for victim in plan.victims}
    members_on = defaultdict[int, list[Need]](list)
    for uid, slot in plan.seats.items():
        members_on[slot].append(needs[uid])
    within = floor.slots.mask(*members_on)
    claimed = [pod for slot in members_on for pod in floor.tenants(slot) if is_claimed(site, pod)]
    with floor.trial():
        for pod in (*plan.victims, *claimed):
            floor.unseat(pod.uid)
        for uid, slot in plan.seats.items():
            floor.seat(needs[uid].pod, slot)
        for victim in sorted(plan.victims, key=importance, reverse=True):
            home = homes[victim.uid]
            seats = _seats_beside(floor, victim, home, members_on[home], within)
            if seats is None:
                leaner.victims.append(victim)
                continue
            floor.seat(victim, home)
            for need, slot in zip(members_on.pop(home), seats, strict=True):
                floor.unseat(need.pod.uid)
                floor.seat(need.pod, slot)
                members_on[slot].append(need)
                leaner.seats[need.pod.uid] = slot
    return leaner


def _seats_beside(
    floor: Floor, victim: PodView, home: int, members: list[Need], within: Mask
) -> list[int] | None:
    """Where the members on the victim's node could sit, were it to stay."""
    seats = []
    with floor.trial():
        floor.seat(victim, home)
        for need in members:
            floor.unseat(need.pod.uid)
        for need in members:
            slot = home if fits_on(floor, need, home) else choose(floor, need, within)
            if slot is None:
                return None
            floor.seat(need.pod, slot)
            seats.append(slot)
    return seats
