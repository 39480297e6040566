"""Runs the scheduler while the policy asks where pods fit, and answers maintenance's questions."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from podledger.deciders.frame.context import Context
from podledger.deciders.frame.decider import Decider
from podledger.deciders.frame.facts import Known
from podledger.deciders.frame.guard import Guard
from podledger.deciders.frame.wait import report_wait
from podledger.deciders.placement.rows import Errand, Tables
from podledger.model.commands import Command
from podledger.model.events import Result
from podledger.model.views import PodView

if TYPE_CHECKING:
    from podledger.deciders.placement.scheduler import Scheduler

NEEDED = ("Pod", "Node", "Namespace", "PersistentVolume", "PersistentVolumeClaim")


class PlacementDecider(Decider):
    name = "placement"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.tables = Tables(context.store)
        self._guard = Guard(self, warns=lambda view: view.kind == "Pod")
        self._scheduler: Scheduler | None = None
        # What this event has changed, for the deciders that follow.
        self.has_more_room = False
        self.settled_nodes: Collection[str] = ()  # those on which a hold has ended

    def misfit(
        self, pods: list[PodView], others: list[PodView], closed: Collection[str]
    ) -> str | None:
        """See `evacuation.misfit`."""
        if self._scheduler is None:
            unlisted = ", ".join(kind for kind in NEEDED if kind not in self.context.terms.kinds)
            return f"podledger cannot tell where its pods would fit, for it cannot list {unlisted}"
        from podledger.deciders.placement.evacuation import misfit

        return misfit(self._scheduler.site, pods, others, closed)

    def arriving_on(self, node: str) -> list[PodView]:
        """The pods whose binding to this node may still land."""
        if self._scheduler is None:
            return []
        site = self._scheduler.site
        holds = ((uid, site.hold_of(uid)) for uid in sorted(site.holds_on[node]))
        return [site.pod(uid) for uid, hold in holds if hold and hold.sent_version is not None]

    def rebuild(self) -> None:
        if scheduler := self._start():
            scheduler.index()
            scheduler.forget_news()

    def synced(self) -> None:
        self._guard.reset()
        scheduler = self._start()
        self._carry_over(is_placing=bool(scheduler and scheduler.site.policy.enabled))
        if scheduler:
            scheduler.review_pods()
            scheduler.index()
            scheduler.release_orphans()

    def changed(self, known: Known[Any], before: Any) -> None:
        if self._scheduler:
            self._scheduler.changed(known, before)

    def resolved(self, command: Command, result: Result) -> None:
        if self._scheduler:
            self._scheduler.resolved(command, result)

    def timer_fired(self, key: str) -> None:
        if self._scheduler:
            self._scheduler.timer_fired(key)

    def decide(self) -> None:
        if self._scheduler:
            self._scheduler.decide()
            site = self._scheduler.site
            self.has_more_room, site.has_more_room = site.has_more_room, False
            self.settled_nodes, site.settled_nodes = site.settled_nodes, set()

    def forget(self, known: Known[Any]) -> None:
        self._guard.forget(known.view.uid)

    def _start(self) -> Scheduler | None:
        terms = self.context.terms
        self._scheduler, self.has_more_room, self.settled_nodes = None, False, ()
        if terms.policy.fits_pods and set(NEEDED) <= set(terms.kinds):
            # Imported late, for it brings numpy.
            from podledger.deciders.placement.scheduler import Scheduler
            from podledger.deciders.placement.site import Site

            self._scheduler = Scheduler(Site(self.context, self.tables, self.voice), self._guard)
        return self._scheduler

    def _carry_over(self, *, is_placing: bool) -> None:
        """Holds outlive an epoch, because a binding may. Every command is to be sent afresh."""
        tables, facts = self.tables, self.context.facts
        for uid, row in sorted(tables.pods.rows.items()):
            row.errand = Errand()
            if row.hold and row.hold.stage == "accepted":
                row.hold.stage = "binding"
            tables.pods.put(uid, row)
            if not is_placing:
                report_wait(self.voice, facts.pods.rows[uid].view.ref, row.wait, None)
                tables.pods.drop(uid)
        for uid, victim in sorted(tables.victims.rows.items()):
            victim.errand, victim.accepted = Errand(), False
            tables.victims.put(uid, victim)
            known = facts.pods.rows[uid]
            if not (is_placing and victim.unit and known.view.node):
                tables.victims.drop(uid)
        listed = [
            facts.pod_groups[k].rows for k in facts.pod_groups if k in self.context.terms.kinds
        ]
        for uid, gang in sorted(tables.gangs.rows.items()):
            gang.errand, gang.reserved = (
                Errand(),
                {
                    member: node
                    for member, node in gang.reserved.items()
                    if facts.pods.rows[member].view.demands
                },
            )
            tables.gangs.put(uid, gang)
            if not (is_placing and any(uid in rows and not rows[uid].gone for rows in listed)):
                tables.gangs.drop(uid)
