"""Which waiting pods a change could help. Between events, no pod that waits would fit."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from podledger.deciders.placement.fitting.floor import Tier
from podledger.deciders.placement.fitting.peers import is_discerning
from podledger.deciders.placement.queue import Cohort, rules_about_peers
from podledger.deciders.placement.site import News, Site
from podledger.deciders.placement.victims import open_tiers


def must_try(site: Site, news: News) -> set[Cohort]:
    """The cohorts to try on every node."""
    cohorts = set(news.cohorts)
    for rule in RULES:
        cohorts.update(rule(site, news))
    return cohorts


def might_use(site: Site, opened: Collection[int]) -> Iterator[Cohort]:
    """The cohorts for which one of these nodes has room. One of each shape answers for the rest."""
    for cohorts in site.queue.by_shape.values() if opened else ():
        if could_use(site, next(iter(cohorts)), opened):
            yield from cohorts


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
    if not news.altered:
        return
    slots = list(news.altered)
    for cohorts in site.queue.by_shape.values():
        if site.floor.nodes.welcome(next(iter(cohorts)).sample).everything[slots].any():
            yield from cohorts
    for key, cohorts in site.queue.by_gang.items():
        if site.gangs[key].nodes:
            yield from cohorts


def _for_new_domains(site: Site, news: News) -> Iterator[Cohort]:
    """The labels of nodes and namespaces say which pods a rule about other pods counts."""
    if news.altered or news.altered_namespace:
        yield from site.queue.sociable
        cohorts, peers = site.queue.cohorts.values(), site.floor.peers
        yield from cohorts if peers.has_repellers else ()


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
    _for_preemptors,
)
