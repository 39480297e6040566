"""Tells a bad node from a bad workload, and takes the node out of service if it may."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from podledger.deciders.attempts.decider import AttemptsDecider
from podledger.deciders.frame.context import Context
from podledger.deciders.frame.decider import Decider
from podledger.deciders.frame.facts import Known
from podledger.deciders.frame.guard import Guard
from podledger.deciders.health import acting, gangs, suspects
from podledger.deciders.health.acting import Acting
from podledger.deciders.health.case import Judge
from podledger.deciders.health.evidence import Evidence
from podledger.deciders.health.gangs import Gangs
from podledger.deciders.health.outcomes import Outcome, outcome_of
from podledger.deciders.health.rows import Errand
from podledger.deciders.health.running import Running
from podledger.deciders.health.site import Site, is_ready
from podledger.deciders.health.suspects import Suspects
from podledger.model.commands import Command
from podledger.model.events import Result
from podledger.model.health_names import REQUESTOR
from podledger.model.maintenance_views import RequestView
from podledger.model.views import NodeView, PodView


class HealthDecider(Decider):
    """It concludes as each fact comes, so that later deciders see the conclusion with the fact."""

    name = "health"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._attempts = self.earlier(AttemptsDecider)
        self._guard = Guard(self)
        self._evidence = Evidence(context)
        self._gangs = Gangs(context, self.voice, self._evidence)
        self._errands = context.store.table("health.errand", Errand)
        self._listeners: list[Callable[[str], None]] = []
        self.rebuild()

    def blames(self, node: str, failed_at_ms: int) -> bool:
        """Whether a failure at that time is laid on a node that podledger has taken out."""
        suspicion = self._evidence.suspicions.get(node)
        if suspicion is None or suspicion.state != "Tainted" or not self._site.acts:
            return False
        return failed_at_ms >= suspicion.from_ms

    def when_blamed(self, listener: Callable[[str], None]) -> None:
        """It is given the name of each node for which `blames` may have turned true."""
        self._listeners.append(listener)

    def rebuild(self) -> None:
        context, evidence = self.context, self._evidence
        site = self._site = Site(context)
        self._is_on, self._running = site.policy.mode != "off", Running(self._attempts)
        evidence.rebuild()
        for pod in context.facts.pods.rows.values() if self._is_on else ():
            self._running.see(pod)
        judge = Judge(evidence, self._running)
        self._suspects = Suspects(context, self.voice, evidence, judge, site)
        self._acting = Acting(context, self.voice, evidence, site, self._errands, self._tell_blame)

    def synced(self) -> None:
        self._guard.reset()
        for name in list(self._errands.rows):
            self._errands.drop(name)
        self.rebuild()
        site, suspicions = self._site, self._evidence.suspicions.rows
        names = site.nodes.keys() | suspicions.keys() | site.nodes_with_requests()
        if self._is_on:
            for name in sorted(names):
                self._guarded(name, self._follow_at_sync, name)
            self._catch_up()
        else:
            self._switch_off()
        # Slots may have been freed, so the cap is counted afresh before any is given out.
        self.rebuild()
        for name in (
            *self._acting.worst_first(set(suspicions)),
            *sorted(names - suspicions.keys()),
        ):
            self._acting.settle(name)

    def changed(self, known: Known[Any], before: Any) -> None:
        kind = known.view.kind
        if kind == "Pod":
            if self._is_on:
                self._running.see(known)
                if self._attempts.endings:
                    self._guard.run(known.view, self._take_endings)
                    self._conclude()
        elif kind == "Node":
            self._site.see_node(known)
            self._node_changed(known.view, before)
        elif kind == "NodeMaintenance":
            self._site.see_request(known, before)
            self._request_changed(known, before)

    def resolved(self, command: Command, result: Result) -> None:
        self._acting.resolved(command, result)

    def timer_fired(self, key: str) -> None:
        timer, _, name = key.partition("/")
        if timer == acting.TIMER:
            self._acting.send_next(name)
        elif timer == gangs.TIMER:
            self._close_gang(name)
        elif timer == suspects.CLEARING_TIMER:
            self._follow(name)
        else:
            self._evidence.stirred.add(name)
        self._conclude()

    def decide(self) -> None:
        clock = self.context.clock
        if clock.ticked_ms == clock.now_ms:
            self._evidence.expire(clock.now_ms)
            self._conclude()

    def forget(self, known: Known[Any]) -> None:
        self._guard.forget(known.view.uid)

    def _take_endings(self) -> None:
        for outcome in filter(None, map(outcome_of, self._attempts.endings)):
            self._take(outcome, self.context.clock.now_ms)

    def _take(self, outcome: Outcome, now_ms: int) -> None:
        # A node's clock may be ahead, and evidence from the future would never age.
        outcome.at_ms = min(outcome.at_ms, self.context.clock.now_ms)
        if outcome.kind == "failed" and self._suspects.is_forgiven(outcome.node, outcome.at_ms):
            outcome.kind = "excused"
        is_new_node = outcome.node not in self._evidence.records.rows
        if outcome.in_gang:
            self._gangs.take(outcome, now_ms)
        elif outcome.kind == "succeeded":
            self._evidence.succeed(outcome)
        elif outcome.kind == "failed":
            self._evidence.fail([outcome])
        if is_new_node and (node := self._site.nodes.get(outcome.node)):
            self._evidence.record(node.name, outcome.at_ms)
            self._suspects.follow_identity(node)

    def _catch_up(self) -> None:
        """Goes through what happened unwatched in its own order, and acts only on the end of it."""
        evidence, now_ms = self._evidence, self.context.clock.now_ms
        found = [(outcome_of(each), each.pod) for each in self._attempts.endings]
        told: list[tuple[Outcome, PodView]] = [(each, pod) for each, pod in found if each]
        for outcome, pod in sorted(told, key=lambda each: (each[0].at_ms, each[1].uid)):
            at_ms = min(outcome.at_ms, now_ms)
            self._close_gangs(at_ms)
            evidence.expire(at_ms)
            self._guard.run(pod, self._take, outcome, at_ms)
            self._review(at_ms)
        self._close_gangs(now_ms)
        self._gangs.set_timers()
        evidence.expire(now_ms)
        evidence.stirred.update(evidence.on_node, evidence.suspicions.rows)
        self._review(now_ms)

    def _close_gangs(self, now_ms: int) -> None:
        for key in self._gangs.due(now_ms):
            self._close_gang(key)

    def _close_gang(self, key: str) -> None:
        members = self._gangs.close(key)
        self._guarded(members[0].node, self._gangs.blame, members)

    def _switch_off(self) -> None:
        self._suspects.drop_all()
        self._evidence.erase()
        for key in list(self._gangs.collapses.rows):
            self._gangs.collapses.drop(key)

    def _follow_at_sync(self, name: str) -> None:
        self._suspects.follow(name, may_adopt=True)

    def _node_changed(self, node: NodeView, before: NodeView | None) -> None:
        name, suspicion = node.name, self._evidence.suspicions.get(node.name)
        is_put_back = before is not None and before.unschedulable and not node.unschedulable
        if suspicion and is_put_back and suspicion.state != "Tainted":
            self._guarded(name, self._suspects.clear, name, "Uncordoned")
        self._follow(name)

    def _request_changed(self, known: Known[RequestView], before: RequestView | None) -> None:
        request = known.view
        if before and before.requestor == REQUESTOR and before.node != request.node:
            self._follow(before.node)
        suspicion = self._evidence.suspicions.get(request.node)
        if request.requestor == REQUESTOR or (suspicion and suspicion.request_uid == request.uid):
            self._follow(request.node)
            return
        has_ended = known.gone or request.deleted_at_ms is not None
        was_in_hand = before and before.deleted_at_ms is None and is_ready(before)
        # An upgrade of the whole fleet is not the repair that was asked for.
        awaits_own_repair = suspicion and suspicion.state == "Tainted" and self._site.files
        if was_in_hand and has_ended and not awaits_own_repair:
            self._guarded(request.node, self._suspects.clear, request.node, "Maintained")
            self._follow(request.node)

    def _follow(self, name: str) -> None:
        if self._is_on:
            self._guarded(name, self._suspects.follow, name)
            self._evidence.stirred.add(name)
            self._conclude()
        self._acting.settle(name)

    def _conclude(self) -> None:
        if self._evidence.stirred:
            for name in self._review(self.context.clock.now_ms):
                self._acting.settle(name)

    def _review(self, at_ms: int) -> list[str]:
        """Returns the nodes that have become suspect, or ceased to be."""
        evidence, turned = self._evidence, []
        while evidence.stirred:
            stirred, evidence.stirred = sorted(evidence.stirred), set()
            for name in stirred:
                was_suspect = name in evidence.suspicions.rows
                self._guarded(name, self._suspects.review, name, at_ms)
                if was_suspect != (name in evidence.suspicions.rows):
                    turned.append(name)
        return turned

    def _guarded(self, name: str, step: Callable[..., None], *arguments: Any) -> None:
        node = self._site.nodes.get(name)
        node = node or NodeView(uid=name, namespace="", name=name, version=0, created_at_ms=0)
        self._guard.run(node, step, *arguments)

    def _tell_blame(self, node: str) -> None:
        for listener in self._listeners:
            listener(node)
