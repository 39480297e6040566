"""Routes events to the queue and to the requests that they bear on."""

from __future__ import annotations

from typing import Any

from podledger.deciders.attempts.decider import AttemptsDecider
from podledger.deciders.frame.context import Context
from podledger.deciders.frame.decider import Decider
from podledger.deciders.frame.facts import Known
from podledger.deciders.frame.guard import Guard
from podledger.deciders.maintenance import configuration, history
from podledger.deciders.maintenance.queue import admission, fit
from podledger.deciders.maintenance.queue.ranking import Ranking
from podledger.deciders.maintenance.request import Request
from podledger.deciders.maintenance.rows import Admission, RequestRow, Tables
from podledger.deciders.maintenance.site import Site
from podledger.deciders.maintenance.work import chores, evictions, steps
from podledger.deciders.maintenance.work.writes import is_leaving
from podledger.deciders.placement.decider import PlacementDecider
from podledger.model.commands import Command
from podledger.model.events import Result
from podledger.model.maintenance_views import RequestView
from podledger.model.views import PodView


class MaintenanceDecider(Decider):
    name = "maintenance"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.tables = Tables(context.store)
        self._guard = Guard(self, warns=lambda _: self.site.acting)
        self._reviewed: dict[str, int | None] = {}  # in this event: when to review each again
        self._index_facts()

    def rebuild(self) -> None:
        self._index_facts()
        site = self.site
        if site.policy.enabled:
            for request in site.requests.values():
                self._ranking.file(request)
            self._ranking.report_requestors(aloud=False)
            self._admitter.find_reasons()
        site.touched_requests.clear()
        site.touched_nodes.clear()
        site.needs_pass = site.has_opening = False

    def synced(self) -> None:
        self._guard.reset()
        for key in list(self.tables.chores.rows):
            self.tables.chores.drop(key)
        for uid, known in sorted(self.context.facts.requests.rows.items()):
            row = self.tables.requests.get(uid)
            if not known.gone:
                self.tables.requests.put(uid, _for_new_epoch(row or RequestRow()))
            elif row:
                self._note_deletion(known.view)
        self._index_facts()
        site = self.site
        configuration.follow_rival(site)
        configuration.follow_config(site)
        for _, request in sorted(site.requests.items()):
            if request.is_starting and not site.read_only:
                request.row.admission = Admission(site.now_ms, request.view.version)
            history.note_phase(site, request)
            site.count_slot(request)
        self._touch_everything()

    def changed(self, known: Known[Any], before: Any) -> None:
        site, view = self.site, known.view
        kind = view.kind
        if kind == "Pod":
            if site.policy.enabled:
                self._pod_changed(known, before)
        elif kind == "NodeMaintenance":
            self._request_changed(known)
        elif kind == "Node":
            site.census.see_node(view, gone=known.gone)
            site.needs_pass |= site.census.recount(view.name)
            site.touch_node(view.name)
        elif kind == "MaintenanceOperatorConfig":
            configuration.follow_config(site)
            site.touched_requests |= self._started()
        elif kind == "DaemonSet":
            index = site.daemon_sets.discard if known.gone else site.daemon_sets.add
            index((view.namespace, view.name), view.uid)
            site.touched_requests |= self._started()
        elif kind == "PodDisruptionBudget" and (known.gone or view.allowed):
            for uid in self._started():
                evictions.budget_opened(site, site.requests[uid], view.namespace)
        elif kind == "Lease":
            self.timer_fired(configuration.RIVAL_TIMER)

    def resolved(self, command: Command, result: Result) -> None:
        if command.subject.kind != "NodeMaintenance":
            chores.chore_resolved(self.site, command, result)
        elif request := self.site.requests.get(command.subject.uid):
            self.site.save(request)
            steps.resolve(self.site, request, command.action, result)
            self.site.touched_requests.add(request.ref.uid)

    def timer_fired(self, key: str) -> None:
        site = self.site
        if key == configuration.RIVAL_TIMER:
            if configuration.follow_rival(site):
                self._touch_everything()
        elif key in (admission.QUEUE_TIMER, admission.SWEEP_TIMER):
            site.needs_pass = True
        elif key == fit.FIT_TIMER:
            fit.due_again(site)
        elif key == chores.HALT or key.startswith(chores.NODE_PREFIX):
            chores.chore_due(site, key)
        else:
            site.touched_requests.add(key)

    def decide(self) -> None:
        site = self.site
        for node in site.placement.settled_nodes:
            site.touched_requests |= site.census.holders[node]
        if site.placement.has_more_room:
            fit.note_opening(site)
        # A request that is moved on can halt the queue, and so call for another pass.
        while site.touched_requests or site.needs_pass or site.touched_nodes:
            self._review_touched()
            if site.needs_pass:
                self._run_pass()
            reviewed, self._reviewed = self._reviewed, {}
            for uid in sorted(reviewed):
                self._move_on(site.requests[uid], reviewed[uid])
            nodes, site.touched_nodes = site.touched_nodes, set()
            for name in sorted(nodes):
                chores.care_for_node(site, name)
        if site.has_opening:
            site.has_opening = False
            fit.note_opening(site)

    def forget(self, known: Known[Any]) -> None:
        self._guard.forget(known.view.uid)

    def _index_facts(self) -> None:
        facts = self.context.facts
        site = self.site = Site(
            self.context, self.tables, self.voice, self.earlier(PlacementDecider)
        )
        config = configuration.find_config(site)
        site.config_uid = config.uid if config else ""
        for node in facts.nodes.rows.values():
            if not node.gone:
                site.census.see_node(node.view, gone=False)
                site.census.recount(node.view.name)
        for daemons in facts.daemon_sets.rows.values():
            if not daemons.gone:
                site.daemon_sets.add((daemons.view.namespace, daemons.view.name), daemons.view.uid)
        for pod in facts.pods.rows.values() if site.policy.enabled else ():
            site.occupancy.see(pod, None)
        for uid, row in self.tables.requests.rows.items():
            site.count_slot(self._enrol(facts.requests.rows[uid].view, row))
        self._ranking = Ranking(site, self.earlier(AttemptsDecider))
        self._admitter = admission.Admitter(site, self._ranking, self._guard)

    def _enrol(self, view: RequestView, row: RequestRow) -> Request:
        request = self.site.requests[view.uid] = Request(view, row)
        self.site.requests_on.add(view.node, view.uid)
        if row.misfit:
            self.site.misfits.add(view.uid)
        return request

    def _started(self) -> set[str]:
        return self.site.census.holders.everyone()

    def _touch_everything(self) -> None:
        self.site.touched_requests |= self.site.requests.keys()
        self.site.touched_nodes |= self.site.census.nodes.keys()

    def _pod_changed(self, known: Known[PodView], before: PodView | None) -> None:
        site, node = self.site, known.view.node
        if site.occupancy.see(known, before) or site.policy.spare_work:
            site.touch_node(node or "")
        elif holders := site.census.holders[node]:
            site.touched_requests |= holders

    def _request_changed(self, known: Known[RequestView]) -> None:
        site, view = self.site, known.view
        request = site.requests.get(view.uid)
        if request and (known.gone or request.view.node != view.node):
            self._dismiss(request)
            request = None
        if known.gone:
            self._note_deletion(view)
            return
        if request is None:
            request = self._enrol(view, RequestRow())
        elif view.deleted_at_ms is not None and not request.deleted:
            request.row.retry = None  # the way out must not wait for what failed on the way in
        if view.generation != request.view.generation:
            fit.forget_look(site, request)
        request.see(view)
        site.save(request)
        history.note_phase(site, request)
        site.count_slot(request)
        site.touched_requests.add(view.uid)
        site.touched_nodes.add(view.node)

    def _dismiss(self, request: Request) -> None:
        site, uid = self.site, request.ref.uid
        history.note_end(site, request)
        site.requests_on.discard(request.view.node, uid)
        site.count_slot(request, gone=True)
        site.touched_nodes.add(request.view.node)
        self._ranking.file(request, gone=True)
        self._admitter.forget(request)
        site.misfits.discard(uid)
        del site.requests[uid]
        self.voice.wake(uid, None)

    def _note_deletion(self, view: RequestView) -> None:
        self.tables.requests.drop(view.uid)
        self.voice.decision(view.ref, "note-deletion", "Gone", "The request is gone")

    def _review_touched(self) -> None:
        site = self.site
        while site.touched_requests:
            uids, site.touched_requests = site.touched_requests, set()
            for uid in sorted(uids):
                if request := site.requests.get(uid):
                    site.save(request)
                    admission.settle_admission(site, request)
                    self._reviewed[uid] = None
                    request.row.queued = False
                    if site.policy.enabled:
                        self._guard.run(request.view, self._review, request)
                        self._ranking.file(request)

    def _review(self, request: Request) -> None:
        """Trouble is counted here, before the pass, so that a halt beats the next start."""
        wakes = history.watch_for_trouble(self.site, request), self._ranking.review(request)
        self._reviewed[request.ref.uid] = min(filter(None, wakes), default=None)

    def _run_pass(self) -> None:
        site = self.site
        if site.policy.enabled:
            self._admitter.run_pass(self._review_touched)
        site.needs_pass = False
        if site.policy.enabled:
            for uid in self._reviewed:
                self._admitter.forget(site.requests[uid])
            site.touched_requests.update(self._admitter.sweep())
            self._review_touched()
        chores.store_halt(site)
        site.save_state()

    def _move_on(self, request: Request, review_at_ms: int | None) -> None:
        site = self.site
        wakes = [review_at_ms, admission.admission_ends_at_ms(site, request)]
        if site.policy.enabled:
            self._admitter.tell(request)
        if is_leaving(site, request):
            wakes.append(steps.clean_up(site, request))  # even if it was set aside
        elif site.policy.enabled:
            self._guard.run(request.view, lambda: wakes.append(steps.move_on(site, request)))
        self.voice.wake(request.ref.uid, min(filter(None, wakes), default=None))


def _for_new_epoch(row: RequestRow) -> RequestRow:
    """The cluster wins."""
    row.sent = row.surveyed = row.uncordoned = row.queued = False
    row.retry, row.admission, row.evictions = None, None, {}
    row.misfit = None
    return row
