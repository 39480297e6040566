"""Takes in each change, and sets the parts of placement to work on it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from podledger.deciders.frame.facts import Known
from podledger.deciders.frame.guard import Guard
from podledger.deciders.frame.wait import report_wait
from podledger.deciders.placement import binder, evictions, phases, reservations, turns
from podledger.deciders.placement.attempts import PROTECTION_TIMER, withdraw
from podledger.deciders.placement.gangs import Gang, gang_key
from podledger.deciders.placement.rounds import Round
from podledger.deciders.placement.rows import GangRow, PodRow
from podledger.deciders.placement.site import News, Site
from podledger.model.commands import Command
from podledger.model.events import Result
from podledger.model.maintenance_views import BudgetView
from podledger.model.placement_views import PodGroupView
from podledger.model.views import NodeView, PodView

OTHER_KINDS = (
    "Node",
    "Namespace",
    "PriorityClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "PodDisruptionBudget",
    "GodelPodGroup",
    "PodGroup",
)


class Scheduler:
    def __init__(self, site: Site, guard: Guard) -> None:
        self.site, self._guard, self._binder = site, guard, binder.Binder(site)

    def index(self) -> None:
        """Derives every index from the rows. All that it sees is news."""
        site, facts = self.site, self.site.context.facts
        for kind in OTHER_KINDS:
            # What was once listed and can no longer be may have changed in any way.
            for known in (
                facts.by_kind[kind].rows.values() if kind in site.context.terms.kinds else ()
            ):
                if not known.gone:
                    self.changed(known, None)
        for uid in facts.pods.rows:
            site.file_pod(uid)
        for uid, victim in site.tables.victims.rows.items():
            if victim.unit:
                site.victims_of.add(victim.unit, uid)
        for gang in site.gangs.values():
            reservations.file(site, gang)
        self._binder.file_touched()
        site.news = News(cohorts=set(site.queue.cohorts.values()))

    def release_orphans(self) -> None:
        """A preemptor may have gone between two epochs."""
        site = self.site
        for unit in sorted({row.unit for row in site.tables.victims.rows.values() if row.unit}):
            if unit not in site.gangs and unit not in site.queue.places:
                evictions.release(site, unit)

    def forget_news(self) -> None:
        site = self.site
        site.news, site.has_more_room = News(), False
        for touched in (site.touched_gangs, site.untold, site.settled_nodes):
            touched.clear()

    def review_pods(self) -> None:
        for _, known in sorted(self.site.context.facts.pods.rows.items()):
            self._review_pod(known)

    def changed(self, known: Known[Any], before: Any) -> None:
        site, view = self.site, known.view
        if view.kind == "Pod":
            self._review_pod(known)
            site.file_pod(view.uid)
        elif view.kind == "Node":
            self._node_changed(known)
        elif view.kind == "PodDisruptionBudget":
            self._budget_changed(known, before)
        elif view.kind in site.context.facts.pod_groups:
            self._group_changed(known)
        elif view.kind == "Namespace":
            site.floor.peers.see_namespace(view.name, None if known.gone else view.labels)
            site.news.altered_namespace = True
        elif view.kind == "PriorityClass":
            site.catalogue.see(known)
            site.news.for_preemptors = True
        elif view.kind in ("PersistentVolumeClaim", "PersistentVolume"):
            site.catalogue.see(known)
            site.has_more_room = True
            self._volumes_changed(view)

    def resolved(self, command: Command, result: Result) -> None:
        site, subject = self.site, command.subject
        if command.action.type == "preempt_pod":
            evictions.resolve(site, subject.uid, result)
        elif subject.kind == "Pod":
            self._binder.resolve(subject.uid, command.action, result)
        elif subject.uid in site.tables.gangs.rows:
            gang = site.gangs[gang_key(subject.kind, subject.namespace, subject.name)]
            site.conclude(gang.row.errand, phases.WRITE_TIMER + gang.key, result)
            if result.outcome == "done":
                gang.row.errand.retry = None
            site.save_gang(gang)
            site.touched_gangs.add(gang.key)

    def timer_fired(self, timer: str) -> None:
        site = self.site
        prefix, _, key = timer.partition("/")
        if timer == PROTECTION_TIMER:
            site.news.for_preemptors = True
        elif f"{prefix}/" == binder.TIMER and key in site.tables.pods.rows:
            self._binder.timer_fired(key)
        elif f"{prefix}/" == evictions.TIMER and key in site.tables.victims.rows:
            evictions.timer_fired(site, key)
        elif gang := site.gangs.get(key):
            site.touched_gangs.add(key)
            if f"{prefix}/" in (turns.RESERVE_TIMER, turns.REPLAN_TIMER):
                site.stir(gang)
            elif f"{prefix}/" == phases.WRITE_TIMER:
                gang.row.errand.paused = False
                site.save_gang(gang)

    def decide(self) -> None:
        site, to_write = self.site, set[str]()
        while site.news or site.touched_gangs or site.touched_pods:
            while site.touched_gangs:
                keys, site.touched_gangs = site.touched_gangs, set()
                to_write |= keys
                for key in sorted(keys):
                    self._settle(site.gangs[key])
            if site.news:
                Round(site, self._guard).run()
            if not site.touched_gangs:
                self._binder.send()
        for key in sorted(to_write):
            gang = site.gangs[key]
            phases.write_status(site, gang)
            if gang.view is None and not gang.standings:
                del site.gangs[key]
        site.untold.clear()

    def _settle(self, gang: Gang) -> None:
        site = self.site
        phases.settle(site, gang)
        reserved = gang.row.reserved
        if not (gang.is_forming and gang.key in site.queue.by_gang):
            turns.stop_starving(site, gang)
            if site.victims_of[gang.key]:
                withdraw(site, gang.key, gang.members("nominated"))
        elif any(gang.standings.get(uid) != "waiting" for uid in reserved):
            kept = {u: node for u, node in reserved.items() if gang.standings.get(u) == "waiting"}
            reservations.set_reserved(site, gang, kept)
            site.stir(gang)

    def _review_pod(self, known: Known[PodView]) -> None:
        """Makes, changes or drops the pod's rows."""
        site, pod = self.site, known.view
        uid, row = pod.uid, site.tables.pods.get(pod.uid)
        has_ended = known.gone or pod.finished
        if has_ended and uid in site.tables.victims.rows:
            evictions.drop(site, uid)
        is_waiting = not (has_ended or pod.node or pod.deleted_at_ms is not None)
        if is_waiting and site.is_ours(pod) and not (pod.demands and pod.demands.gated):
            if row is None:
                site.tables.pods.put(uid, PodRow())
            elif row.hold and row.hold.stage == "void" and row.hold.sent_version != pod.version:
                row.hold = None
                site.tables.pods.put(uid, row)
        elif row:
            self._dismiss(known, row)

    def _dismiss(self, known: Known[PodView], row: PodRow) -> None:
        site, pod = self.site, known.view
        site.tables.pods.drop(pod.uid)
        site.touched_pods.add(pod.uid)
        site.voice.wake(binder.TIMER + pod.uid, None)
        evictions.release(site, pod.uid)
        if row.hold and row.hold.node == pod.node:
            message = f"Successfully assigned {pod.namespace}/{pod.name} to {pod.node}"
            site.voice.notice(pod.ref, "Scheduled", message)
        if known.gone and row.wait:
            site.voice.decision(pod.ref, "note-deletion", "Gone", "The pod is gone")
        else:
            report_wait(site.voice, pod.ref, row.wait, None)

    def _node_changed(self, known: Known[NodeView]) -> None:
        site, node = self.site, known.view
        slot = site.floor.slots.of(node.name)
        current = site.floor.nodes.views.get(slot)
        if known.gone and current and current.uid != node.uid:
            return
        if site.floor.see_node(node.name, None if known.gone else node):
            site.news.altered.add(slot)
            site.news.opened.add(slot)
            site.has_more_room = True

    def _budget_changed(self, known: Known[BudgetView], before: BudgetView | None) -> None:
        site, budget = self.site, known.view
        site.budgets.discard(budget.uid)
        if budget.selector and not known.gone:
            site.budgets.add(budget.uid, budget.namespace, budget.selector)
        if before and (known.gone or _is_looser(budget, before)):
            site.news.for_preemptors = True

    def _group_changed(self, known: Known[PodGroupView]) -> None:
        site, group = self.site, known.view
        gang = site.gang(gang_key(group.kind, group.namespace, group.name))
        old, new = gang.view, None if known.gone else group
        site.touched_gangs.add(gang.key)
        if known.gone and (old is None or old.uid != group.uid):
            return
        if old and (new is None or new.uid != old.uid):
            turns.stop_starving(site, gang)
            site.tables.gangs.drop(old.uid)
            site.untold.update(gang.members("waiting"))
        gang.view, gang.row = new, site.tables.gangs.get(group.uid) or GangRow()
        if not (old and new and replace(old, status=new.status) == new):
            site.stir(gang)
            site.has_more_room = True

    def _volumes_changed(self, view: Any) -> None:
        site = self.site
        if view.kind == "PersistentVolumeClaim":
            site.news.cohorts |= site.queue.by_claim.get((view.namespace, view.name), set())
            return
        for key, cohorts in site.queue.by_claim.items():
            claim = site.catalogue.claim(*key)
            if claim and claim.volume == view.name:
                site.news.cohorts |= cohorts


def _is_looser(budget: BudgetView, before: BudgetView) -> bool:
    has_counted_victims = budget.allowed > 0 and budget.disrupted != before.disrupted
    is_larger = budget.allowed > before.allowed
    return is_larger or has_counted_victims or budget.selector != before.selector
