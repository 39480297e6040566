"""Which waiting pods a change could help. Between events, no pod that waits would fit."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from heapq import nsmallest

from podledger.deciders.placement.fitting.floor import Tier, is_lasting
from podledger.deciders.placement.fitting.need import demands_of
from podledger.deciders.placement.fitting.peers import is_discerning
from podledger.deciders.placement.gangs import Gang
from podledger.deciders.placement.queue import Cohort, rules_about_peers
from podledger.deciders.placement.ranks import rank_of_gang
from podledger.deciders.placement.reservations import MOST_RESERVATIONS
from podledger.deciders.placement.site import News, Site
from podledger.deciders.placement.victims import held_by, open_tiers

MOST_RETOLD = 100  # in a queue of more cohorts, a node that has no room for a pod is no news to it


def must_try(site: Site, news: News) -> set[Cohort]:
    """The cohorts to try on every node."""
    cohorts = set(news.cohorts)
    for rule in RULES:
        cohorts.update(rule(site, news))
    return cohorts


def shapes_with_room(site: Site, opened: Collection[int]) -> Iterator[bytes]:
    for shape, cohorts in site.queue.by_shape.items() if opened else ():
        if could_use(site, next(iter(cohorts)), opened):
            yield shape


def could_seat(site: Site, gang: Gang, opened: Collection[int]) -> bool:
    """Counts the room for a gang, which costs far less than seating it."""
    cohorts, floor = site.queue.by_gang[gang.key], site.floor
    shapes = {cohort.shape: cohort for cohort in cohorts}.values()
    if not any(could_use(site, each, opened) for each in shapes):
        return False
    wait = gang.row.wait
    if (
        gang.count("nominated")
        or not wait
        or site.should_retell(wait, gang.row.told_at_ms, wait.reason)
    ):
        return True
    priority = max(each.sample.demands.priority for each in shapes)
    gain, room = held_by(site, open_tiers(site, priority)), 0
    for need in (each.sample for each in shapes):
        capacity = floor.room.capacity(need.demands.requests, gain)
        room += capacity[floor.nodes.welcome(need).everything].clip(max=gang.short).sum()
    return bool(room >= gang.short)


def could_use(site: Site, cohort: Cohort, opened: Collection[int]) -> bool:
    floor, demands = site.floor, cohort.sample.demands
    may_preempt = floor.tiers and demands.preempts and not cohort.is_nominated
    tiers = [floor.tiers[t] for t in open_tiers(site, demands.priority)] if may_preempt else []
    for slot in opened:
        for resource, amount in demands.requests.items():
            freed = sum(each[resource].item(slot) for each in tiers if resource in each)
            if floor.room.available_on(slot, resource) + freed < amount:
                break
        else:
            if floor.nodes.welcome(cohort.sample).everything[slot]:
                return True
    return False


def _for_altered_nodes(site: Site, news: News) -> Iterator[Cohort]:
    """Even without room, such a node changes a gang's chance to reserve, and what a pod is told."""
    if not news.altered:
        return
    slots, queue = list(news.altered), site.queue
    is_short = len(queue.cohorts) <= MOST_RETOLD
    for cohorts in (queue.by_shape if is_short else queue.gangs_by_shape).values():
        if site.floor.nodes.welcome(next(iter(cohorts)).sample).everything[slots].any():
            yield from cohorts
    for key, cohorts in site.queue.by_gang.items():
        if site.gangs[key].nodes:
            yield from cohorts


def _for_new_domains(site: Site, news: News) -> Iterator[Cohort]:
    """The labels of nodes and namespaces say which pods a rule about other pods counts."""
    if news.altered or news.altered_namespace:
        yield from site.queue.sociable
    tenants = (pod for slot in news.altered for pod in site.floor.tenants(slot))
    has_moved = any(demands_of(pod).apart for pod in tenants)
    if has_moved or (news.altered_namespace and site.floor.peers.has_repellers):
        yield from site.queue.cohorts.values()


def _for_neighbours(site: Site, news: News) -> Iterator[Cohort]:
    matches, queue = site.floor.peers.matches, site.queue
    for cohort in queue.sociable if news.came or news.went else ():
        demands = cohort.sample.demands
        helpful = (*demands.near, *(each.term for each in demands.spread if each.is_hard))
        if any(matches(term, pod) for term in helpful for pod in news.came) or any(
            matches(term, pod) for term in rules_about_peers(demands) for pod in news.went
        ):
            yield cohort
    for pod in news.went:
        assert pod.demands
        for term in pod.demands.apart:
            is_alike = not is_discerning(term)
            yield from (
                c for c in queue.cohorts.values() if not is_alike or matches(term, c.sample.pod)
            )
        for claim in pod.demands.claims:
            yield from queue.by_claim.get((pod.namespace, claim), ())


def _for_nominees(site: Site, news: News) -> Iterator[Cohort]:
    names = {pod.node for pod in (*news.came, *news.went) if pod.node}
    names.update(site.floor.slots.names[slot] for slot in (*news.altered, *news.opened))
    for name in names:
        yield from (site.queue.places[u][0] for u in site.holds_on[name] if u in site.queue.places)


def _for_gangs(site: Site, news: News) -> Iterator[Cohort]:
    names = {site.floor.slots.names[slot] for slot in (*news.altered, *news.crowded)}
    for gang in site.reserving if names else ():
        if not names.isdisjoint(gang.row.reserved.values()):
            yield from site.queue.by_gang.get(gang.key, ())
    for key, cohorts in site.queue.by_gang.items() if news.opened or news.altered else ():
        gang = site.gangs[key]
        if gang.row.wait and gang.row.wait.reason == "BelowMinResources":
            yield from cohorts


def _for_starving(site: Site, news: News) -> Iterator[Cohort]:
    """A gang may find room to reserve, once a service or another's reservation has gone."""
    if not (news.for_starving or any(map(is_lasting, news.went))):
        return
    gangs = (site.gangs[key] for key in site.queue.by_gang)
    hopeful = (g for g in gangs if g.row.short_since_ms is not None and not g.row.reserved)
    for gang in nsmallest(MOST_RESERVATIONS, hopeful, key=lambda each: rank_of_gang(site, each)):
        yield from site.queue.by_gang[gang.key]


def _for_preemptors(site: Site, news: News) -> Iterator[Cohort]:
    for cohorts in site.queue.by_shape.values() if news.for_preemptors else ():
        demands = next(iter(cohorts)).sample.demands
        if demands.preempts and any(tier.priority < demands.priority for tier in _peopled(site)):
            yield from cohorts


def _peopled(site: Site) -> list[Tier]:
    return [tier for tier, held in site.floor.tiers.items() if held["pods"].any()]


RULES = (
    _for_altered_nodes,
    _for_new_domains,
    _for_neighbours,
    _for_nominees,
    _for_gangs,
    _for_starving,
    _for_preemptors,
)
