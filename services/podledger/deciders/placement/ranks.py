"""Who goes first: a gang that is partly seated, then the higher priority, then the older."""

from __future__ import annotations

from podledger.deciders.placement.gangs import Gang
from podledger.deciders.placement.queue import Cohort, Entry
from podledger.deciders.placement.site import Site

Rank = tuple[bool, int, Entry]  # lower goes first


def rank_of(site: Site, cohort: Cohort) -> Rank:
    gang = site.gangs[cohort.gang] if cohort.gang else None
    if gang and gang.is_forming:
        return rank_of_gang(site, gang)
    is_urgent = gang is not None and gang.is_partly_seated
    return not is_urgent, -cohort.sample.demands.priority, cohort.entries[0]


def rank_of_gang(site: Site, gang: Gang) -> Rank:
    cohorts = site.queue.by_gang[gang.key]
    own_class = site.catalogue.priority_class(gang.view.priority_class if gang.view else None)
    priority = own_class.value if own_class else max(c.sample.demands.priority for c in cohorts)
    return not gang.is_partly_seated, -priority, min(cohort.entries[0] for cohort in cohorts)
