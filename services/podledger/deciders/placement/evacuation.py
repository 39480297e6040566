"""Whether the pods of a node would all find room elsewhere, whichever scheduler is theirs."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import islice

from podledger.deciders.frame.wait import Wait
from podledger.deciders.placement.fitting import plans, shortfall
from podledger.deciders.placement.fitting.need import Need, Unit
from podledger.deciders.placement.fitting.slots import Mask
from podledger.deciders.placement.needs import need_of
from podledger.deciders.placement.site import Site
from podledger.model.views import PodView

MOST_HOMELESS = 1000


def misfit(
    site: Site, pods: list[PodView], others: list[PodView], closed: Collection[str]
) -> str | None:
    """Names a pod that would not fit, and why.

    `others` are being evicted from other nodes, and get their room first, as do pods that their
    scheduler has yet to look at. None of the `closed` nodes may be used.
    """
    floor = site.floor
    pods, others = ([p for p in each if p.uid in floor.seats] for each in (pods, others))
    known = (floor.slots.by_name[name] for name in closed if name in floor.slots.by_name)
    remaining = floor.nodes.present & ~floor.slots.mask(*known)
    leaving = {pod.uid for pod in (*pods, *others)}
    ahead = [*others, *map(site.pod, islice(sorted(site.homeless), MOST_HOMELESS))]
    with floor.trial():
        for uid in leaving:
            floor.unseat(uid)
        for need in _needs(site, ahead, leaving).values():
            if isinstance(need, Need):
                _seat(site, Unit([need]), remaining)
        needs = _needs(site, pods, leaving)
        for pod in pods:
            if isinstance(wait := needs[pod.uid], Wait):
                return f"podledger cannot tell where pod {_name(pod)} would fit. {wait.message}"
        for unit in _units(site, (need for need in needs.values() if isinstance(need, Need))):
            if not _seat(site, unit, remaining):
                return _explain(site, unit, remaining)
    return None


def _needs(site: Site, pods: list[PodView], leaving: set[str]) -> dict[str, Need | Wait]:
    return {
        pod.uid: need_of(pod, site.gang_of(pod.uid), site.catalogue, site.floor, leaving)
        for pod in pods
    }


def _units(site: Site, needs: Iterable[Need]) -> list[Unit]:
    """Each gang that is tied to a domain, and then all the other pods as one."""
    units: dict[str, Unit] = {}
    for need in needs:
        gang = site.gang_of(need.pod.uid)
        group = gang.view if gang and gang.view and gang.view.required_keys else None
        unit = units.setdefault(group.uid if group else "", Unit([], 0, group))
        unit.needs.append(need)
        unit.quorum += 1
    return [units[key] for key in sorted(units, reverse=True)]


def _seat(site: Site, unit: Unit, within: Mask) -> bool:
    plan = plans.arrange(site.floor, unit, plans.best_node(site.floor), within=within)
    for uid, slot in plan.seats.items() if plan else ():
        site.floor.seat(site.pod(uid), slot)
    return plan is not None


def _explain(site: Site, unit: Unit, within: Mask) -> str:
    floor = site.floor
    needs = next(plans.orders(floor, unit))
    seats = plans.seat_in_turn(floor, unit, needs, plans.best_node(floor), within).seats
    need = next((need for need in needs if need.pod.uid not in seats), None)
    if need:
        why = shortfall.of_pod(floor, need, within)
        return f"Pod {_name(need.pod)} would not fit on the remaining nodes: {why}"
    assert unit.group
    return (
        f"Pod {_name(needs[0].pod)} would not fit on the remaining nodes: no one value of "
        f"{' and '.join(unit.group.required_keys)} has room for PodGroup {unit.group.name}"
    )


def _name(pod: PodView) -> str:
    return f"{pod.namespace}/{pod.name}"
