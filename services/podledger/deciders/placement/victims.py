"""Chooses whom to preempt: by Gödel's rules of who may be, and kube-scheduler's of who is best."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Iterator

import numpy as np

from podledger.deciders.placement.fitting.filters import fits_on
from podledger.deciders.placement.fitting.floor import Tier, tier_of
from podledger.deciders.placement.fitting.need import Need, demands_of
from podledger.deciders.placement.fitting.plans import Plan
from podledger.deciders.placement.fitting.room import Vectors
from podledger.deciders.placement.fitting.scores import choose
from podledger.deciders.placement.fitting.slots import Mask, Vector
from podledger.deciders.placement.site import Site
from podledger.model.maintenance_views import BudgetView
from podledger.model.views import PodView

PRIORITY_OFFSET = 2**31  # so that a sum of priorities grows with every victim
NO_PRIORITY = -(2**32)  # of a pod that is leaving anyway
NOT_STARTED_MS = 2**62
MOST_COMPARED, FEWEST_COMPARED = 100, 4  # workable nodes, for a unit and for each of its pods


def open_tiers(site: Site, priority: int) -> list[Tier]:
    """Those that a pod of this priority may preempt."""
    return [tier for tier in site.floor.tiers if _is_open(site, tier, priority)]


def held_by(site: Site, tiers: Iterable[Tier]) -> Vectors:
    total: dict[str, Vector] = {}
    for tier in tiers:
        for resource, amounts in site.floor.tiers[tier].items():
            total[resource] = total[resource] + amounts if resource in total else amounts
    return total


def budgets_of(site: Site, pod: PodView) -> list[BudgetView]:
    rows = site.context.facts.budgets.rows
    return [rows[uid].view for uid in site.budgets.matching(pod.namespace, pod.labels)]


def is_claimed(site: Site, pod: PodView) -> bool:
    row = site.tables.victims.get(pod.uid)
    return row is not None and row.unit is not None


def protected_until_ms(site: Site, pod: PodView, priority: int) -> int | None:
    """When a pod of this priority may preempt it; None for never, as things stand."""
    tier, demands = tier_of(pod), demands_of(pod)
    if tier is None or not _is_open(site, tier, priority):
        return None
    protection_ms = demands.protection_ms
    if protection_ms is None:
        priority_class = site.catalogue.priority_class(demands.priority_class)
        protection_ms = priority_class.protection_ms if priority_class else 0
    if not protection_ms or tier.terminating:
        return 0
    return None if pod.started_at_ms is None else pod.started_at_ms + protection_ms


def _is_open(site: Site, tier: Tier, priority: int) -> bool:
    if tier.priority >= priority or tier.opted_in:
        return tier.priority < priority
    priority_class = site.catalogue.priority_class(tier.priority_class)
    return priority_class is not None and priority_class.preemptible


class Search:
    """Picks nodes for the pods of one unit, making room where there is none."""

    def __init__(self, site: Site, size: int, among: Container[str] | None = None) -> None:
        """`among` holds the only pods that may be victims."""
        self.next_chance_ms: int | None = None  # when the first protection met runs out
        self.obstacles: set[str] = set()
        self._site, self._floor, self._among = site, site.floor, among
        self._enough = max(FEWEST_COMPARED, MOST_COMPARED // size)
        self._plan: Plan | None = None
        self._hopeless: set[tuple[bytes, int]] = set()  # shapes and nodes, for this plan
        self._charged: Counter[str] = Counter()  # disruptions not yet in a budget's status

    def pick(self, need: Need, within: Mask | None, plan: Plan) -> int | None:
        slot = choose(self._floor, need, within)
        if slot is not None or not need.demands.preempts:
            return slot
        if plan is not self._plan:
            self._begin(plan)
        best, workable, shape = None, 0, need.shape
        for least_priority, slot in self._candidates(need, within):
            if best and (least_priority > best[0][0] or workable >= self._enough):
                break
            victims = None if (shape, slot) in self._hopeless else self._victims_on(slot, need)
            if victims is None:
                self._hopeless.add((shape, slot))
                continue
            workable += 1
            if best is None or _harm(victims) < best[0]:
                best = _harm(victims), slot, victims
        if best is None:
            return None
        _, slot, victims = best
        self._clear_claimed(slot)
        for victim in victims:
            self._floor.unseat(victim.uid)
            if victim.deleted_at_ms is None:
                self._charge(victim)
        plan.victims += victims
        return slot

    def _begin(self, plan: Plan) -> None:
        self._plan, self._hopeless, self._charged = plan, set(), Counter()
        for uid, row in self._site.tables.victims.rows.items():
            if row.unit and row.has_budget:
                self._charge(self._site.pod(uid))

    def _charge(self, pod: PodView) -> None:
        budgets = budgets_of(self._site, pod)
        self._charged.update(each.uid for each in budgets if pod.name not in each.disrupted)

    def _candidates(self, need: Need, within: Mask | None) -> Iterator[tuple[int, int]]:
        """Nodes, by the least priority that their most important victim can have."""
        floor, tiers = self._floor, open_tiers(self._site, need.demands.priority)
        left = floor.nodes.welcome(need).everything
        left = left if within is None else left & within
        for priority in sorted({_priority_at_stake(tier) for tier in tiers}):
            gain = held_by(self._site, (t for t in tiers if _priority_at_stake(t) <= priority))
            enough = (
                left & (gain["pods"] > 0) & (floor.room.capacity(need.demands.requests, gain) > 0)
            )
            slots = enough.nonzero()[0]
            for slot in slots[np.argsort(floor.slots.luck[slots])].tolist():
                yield priority, slot
            left = left & ~enough

    def _victims_on(self, slot: int, need: Need) -> list[PodView] | None:
        floor = self._floor
        eligible = self._eligible_on(slot, need)
        with floor.trial():
            self._clear_claimed(slot)
            for pod in eligible:
                floor.unseat(pod.uid)
            if not fits_on(floor, need, slot):
                return None
            victims = []
            for pod in reversed(eligible):
                floor.seat(pod, slot)
                if not fits_on(floor, need, slot):
                    floor.unseat(pod.uid)
                    victims.append(pod)
            return victims

    def _clear_claimed(self, slot: int) -> None:
        for pod in self._floor.tenants(slot):
            if is_claimed(self._site, pod):
                self._floor.unseat(pod.uid)

    def _eligible_on(self, slot: int, need: Need) -> list[PodView]:
        """The least important first."""
        site, gang = self._site, self._site.gang_of(need.pod.uid)
        eligible, charged = [], Counter[str]()
        for pod in sorted(self._floor.tenants(slot), key=importance):
            until_ms = protected_until_ms(site, pod, need.demands.priority)
            is_named = self._among is None or pod.uid in self._among
            is_kin = gang is not None and site.gang_of(pod.uid) is gang
            if until_ms is None or not is_named or is_kin or pod.uid in site.tables.victims.rows:
                continue
            if until_ms > site.now_ms:
                self.next_chance_ms = min(self.next_chance_ms or until_ms, until_ms)
                self.obstacles.add("protection times")
            elif pod.deleted_at_ms is not None or self._budget_allows(pod, charged):
                eligible.append(pod)
            else:
                self.obstacles.add("PodDisruptionBudgets")
        return eligible

    def _budget_allows(self, pod: PodView, charged: Counter[str]) -> bool:
        budgets = budgets_of(self._site, pod)
        if len(budgets) != 1:
            return not budgets  # the API server evicts no pod that has two
        [budget] = budgets
        charged[budget.uid] += pod.name not in budget.disrupted
        return self._charged[budget.uid] + charged[budget.uid] <= budget.allowed


def _priority_at_stake(tier: Tier) -> int:
    return NO_PRIORITY if tier.terminating else tier.priority


def importance(pod: PodView) -> tuple[bool, int, int, str]:
    return pod.deleted_at_ms is None, demands_of(pod).priority, -_started_ms(pod), pod.uid


def _started_ms(pod: PodView) -> int:
    return NOT_STARTED_MS if pod.started_at_ms is None else pod.started_at_ms


def _harm(victims: list[PodView]) -> tuple[int, int, int, int]:
    """Lower is better."""
    living = [(demands_of(pod).priority, pod) for pod in victims if pod.deleted_at_ms is None]
    top = max((priority for priority, _ in living), default=NO_PRIORITY)
    oldest_ms = min((_started_ms(pod) for priority, pod in living if priority == top), default=0)
    return top, sum(priority + PRIORITY_OFFSET for priority, _ in living), len(living), -oldest_ms
