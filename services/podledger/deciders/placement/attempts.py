"""One attempt at a unit: hold room for it now, make room for it, or find that there is none."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from podledger.deciders.frame.wait import Wait
from podledger.deciders.placement import evictions, victims
from podledger.deciders.placement.fitting import plans
from podledger.deciders.placement.fitting.need import Unit, demands_of
from podledger.deciders.placement.fitting.plans import Plan
from podledger.deciders.placement.fitting.room import Vectors
from podledger.deciders.placement.fitting.scores import ignored_constraints
from podledger.deciders.placement.fitting.slots import Mask
from podledger.deciders.placement.rows import Hold
from podledger.deciders.placement.site import Site
from podledger.deciders.placement.sparing import sparing
from podledger.model.convert.metadata import LONGEST_TEXT
from podledger.model.decisions import Fact

PROTECTION_TIMER = "protection"


@dataclass(slots=True)
class Attempt:
    site: Site
    key: str  # the pod's UID, or the gang's key
    name: str  # for people
    unit: Unit
    withheld: Vectors
    opened: Collection[int] | None = None  # the only nodes that have changed since the last one
    obstacles: str = ""  # what stood in the way of preemption

    def run(self) -> bool:
        """Returns whether the unit has room, now or once its victims have left."""
        site, floor = self.site, self.site.floor
        nominees = self._nominees()
        with floor.trial():
            for uid in nominees:
                floor.unseat(uid)
            plan, is_ready = self._replan(nominees) if nominees else self._plan()
        if plan is None:
            withdraw(site, self.key, nominees)
        elif site.read_only:
            for uid, slot in plan.seats.items():
                would = f"podledger would place it on {floor.slots.names[slot]}"
                site.tell(uid, Wait("WouldBind", f"{would}, were it not read-only"))
        elif is_ready:
            withdraw(site, self.key, nominees.keys() - plan.seats.keys())
            self._bind(plan)
        elif plan.seats is not nominees:
            withdraw(site, self.key, nominees)
            self._nominate(plan)
        if plan and not is_ready:
            evictions.proceed(site, self.key)
        return plan is not None

    def _nominees(self) -> dict[str, int]:
        holds = [(self.site.hold_of(need.pod.uid), need.pod.uid) for need in self.unit.needs]
        turns = sorted((hold.turn, uid, hold.node) for hold, uid in holds if hold)
        return {uid: self.site.floor.slots.by_name[node] for _, uid, node in turns}

    def _replan(self, nominees: dict[str, int]) -> tuple[Plan | None, bool]:
        floor = self.site.floor
        if plans.seats_hold(floor, self.unit, nominees):
            return Plan(nominees), True
        if not (self._victims_still_eligible() and self._will_hold(Plan(nominees))):
            return self._plan_afresh()
        plan = None if self._named_node() in nominees.values() else self._fit()
        return (plan, True) if plan else (Plan(nominees), False)

    def _plan_afresh(self) -> tuple[Plan | None, bool]:
        """Its old victims are as any other pods again."""
        evictions.release(self.site, self.key)
        self.opened = None
        return self._plan()

    def _plan(self) -> tuple[Plan | None, bool]:
        if (slot := self._named_node()) is not None:
            there, nomination = (
                self.site.floor.slots.mask(slot),
                self.unit.needs[0].demands.nomination,
            )
            assert nomination
            if plan := self._fit(there):
                return plan, True
            if plan := self._preempt(there, nomination.victims):
                return plan, False
        if plan := self._fit():
            return plan, True
        opened = None if self.opened is None else self.site.floor.slots.mask(*self.opened)
        return self._preempt(opened), False

    def _named_node(self) -> int | None:
        nomination = self.unit.needs[0].demands.nomination
        if nomination is None or self.unit.group:
            return None
        slot = self.site.floor.slots.by_name.get(nomination.node)
        return slot if slot in self.site.floor.nodes.views else None

    def _fit(self, within: Mask | None = None) -> Plan | None:
        floor = self.site.floor
        with floor.trial(self.withheld):
            return plans.arrange(floor, self.unit, plans.best_node(floor), within=within)

    def _preempt(self, within: Mask | None, among: Collection[str] | None = None) -> Plan | None:
        site, unit = self.site, self.unit
        priorities = [need.demands.priority for need in unit.needs if need.demands.preempts]
        tiers = victims.open_tiers(site, max(priorities)) if priorities else []
        if not tiers or site.read_only:
            return None
        if site.unseen_protections:
            self.obstacles = f"the failure to list {' and '.join(site.unseen_protections)}"
            return None
        search, gain = victims.Search(site, unit.quorum, among), victims.held_by(site, tiers)
        with site.floor.trial(self.withheld):
            plan = plans.arrange(
                site.floor, unit, search.pick, within=within, gain=gain, only_quorum=True
            )
            leaner = sparing(site, unit, plan) if plan and len(plan.seats) > 1 else None
        # A later pod's victim may have been what an earlier pod needed to be near.
        for each in (leaner, plan):
            if each and self._will_hold(each):
                return each
        self.obstacles = " and ".join(sorted(search.obstacles))
        if search.next_chance_ms:
            site.wake_by(PROTECTION_TIMER, search.next_chance_ms)
        return None

    def _will_hold(self, plan: Plan) -> bool:
        """Once the plan's victims have left, and those already claimed on its nodes."""
        site, floor = self.site, self.site.floor
        tenants = (pod for slot in set(plan.seats.values()) for pod in floor.tenants(slot))
        leaving = [*plan.victims, *(pod for pod in tenants if victims.is_claimed(site, pod))]
        with floor.trial():
            for pod in leaving:
                floor.unseat(pod.uid)
            return plans.seats_hold(floor, self.unit, plan.seats)

    def _victims_still_eligible(self) -> bool:
        site = self.site
        priority = max(need.demands.priority for need in self.unit.needs)
        for pod in map(site.pod, site.victims_of[self.key]):
            until_ms = victims.protected_until_ms(site, pod, priority)
            is_safe = site.unseen_protections or until_ms is None or until_ms > site.now_ms
            if pod.deleted_at_ms is None and is_safe:
                return False
        return True

    def _bind(self, plan: Plan) -> None:
        site, size = self.site, len(plan.seats)
        for uid, slot in plan.seats.items():
            pod, row, node = site.pod(uid), site.tables.pods.rows[uid], site.floor.slots.names[slot]
            row.wait = None
            site.set_hold(uid, Hold(node, "binding"))
            facts: dict[str, Fact] = {"node": node}
            if ignored := ignored_constraints(demands_of(pod)):
                facts["ignored_constraints"] = ", ".join(ignored)
            along = f", as one of {size:,} pods of {self.name}" if self.unit.group else ""
            site.voice.decision(pod.ref, "bind", "Fits", f"Bind to node {node}{along}", **facts)
        if group := self.unit.group:
            nodes = len(set(plan.seats.values()))
            message = f"Bind {size:,} pods to {nodes:,} node(s)"
            site.voice.decision(group.ref, "bind", "Fits", message, nodes=nodes)

    def _nominate(self, plan: Plan) -> None:
        site, names_on = self.site, defaultdict[str | None, list[str]](list)
        for victim in plan.victims:
            evictions.claim(site, self.key, victim, self.name)
            names_on[victim.node].append(f"{victim.namespace}/{victim.name}")
        for turn, (uid, slot) in enumerate(plan.seats.items()):
            node = site.floor.slots.names[slot]
            site.set_hold(uid, Hold(node, "nominated", turn))
            if whom := ", ".join(names_on[node])[:LONGEST_TEXT]:
                ref, message = site.pod(uid).ref, f"Preempt {whom} on node {node}"
                site.voice.decision(ref, "nominate", "Preempting", message, node=node, victims=whom)
            message = f"Room is held on node {node}, until the preempted pods have left"
            site.tell(uid, Wait("Preempting", message))


def withdraw(site: Site, key: str, nominees: Collection[str]) -> None:
    """Gives up a unit's victims, and the room held for these of its pods."""
    evictions.release(site, key)
    for uid in sorted(nominees):
        site.set_hold(uid, None)
