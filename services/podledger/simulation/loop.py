"""The closed loop: the cluster's events go to the real engine, and its commands to the cluster."""

from __future__ import annotations

import gc
import heapq
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from podledger.connector.kinds import watched_kinds
from podledger.errors import Failure
from podledger.model.decisions import Decision
from podledger.model.events import Event, Seen, Synced, SyncStarted, Tick
from podledger.model.health_policy import HealthPolicy
from podledger.model.policy import Policy
from podledger.processor.engine import Engine
from podledger.simulation.cluster.actions import perform
from podledger.simulation.cluster.cluster import Cluster
from podledger.simulation.input.scenario import Contender
from podledger.simulation.plan import Plan
from podledger.simulation.record import Record

EPOCH = "simulation"
TICK_MS = 10_000
SAMPLES = 240
MOST_EVENTS = 100_000_000


def policy_of(contender: Contender, plan: Plan) -> Policy:
    """A scenario with requests turns maintenance on, unless the settings say otherwise."""
    policy = Policy(health=HealthPolicy(mode="off")) if contender.baseline else contender.settings
    if plan.requests and "enabled" not in policy.maintenance.model_fields_set:
        maintenance = policy.maintenance.model_copy(update={"enabled": True})
        return policy.model_copy(update={"maintenance": maintenance})
    return policy


def run(
    plan: Plan, contender: Contender, on_progress: Callable[[float], object] = lambda share: None
) -> Record:
    with _without_collections():
        cluster = Cluster(plan, policy_of(contender, plan))
        if contender.baseline == "three-in-a-row":
            cluster.attempts.on_end = cluster.repairs.count_in_a_row
        loop = Loop(cluster, has_engine=not contender.baseline or bool(plan.requests))
        for sample in range(SAMPLES + 1):
            loop.run_until(plan.start_ms + (plan.end_ms - plan.start_ms) * sample // SAMPLES)
            _sample(cluster)
            on_progress(sample / SAMPLES)
    unplaced = (pod.view for pod in cluster.pods.unplaced.values())
    cluster.record.unplaced = sorted(f"{pod.namespace}/{pod.name}" for pod in unplaced)
    return cluster.record


class Loop:
    """Stands in for the connector and the bus, with no delay and no loss."""

    def __init__(self, cluster: Cluster, *, has_engine: bool) -> None:
        self._cluster, self._server, self._engine = cluster, cluster.server, Engine()
        self._has_engine = has_engine
        self._ticked_ms = cluster.server.now_ms
        self._kinds = tuple(kind.name for kind in watched_kinds(cluster.policy, None))
        self._server.events.clear()
        listed = [Seen(view=view) for view in self._server.objects.values()]
        started = SyncStarted(policy=cluster.policy, sender=EPOCH)
        self._server.events += [started, *listed, Synced(kinds=self._kinds)]
        self._settle()

    def run_until(self, until_ms: int) -> None:
        server, agenda = self._server, self._server.agenda
        while agenda and agenda[0][0] <= until_ms:
            server.now_ms, _, happening, arguments = heapq.heappop(agenda)
            # Of the ticks that a connector sends in an idle stretch, only the last can matter.
            if server.now_ms - self._ticked_ms > TICK_MS:
                self._tick()
                self._settle()
            happening(*arguments)
            self._settle()
        server.now_ms = until_ms

    def _tick(self) -> None:
        self._ticked_ms = self._server.now_ms
        self._server.events.append(Tick())

    def _settle(self) -> None:
        events = self._server.events
        if not self._has_engine:
            events.clear()
        while events:
            event = events.popleft()
            if (event.type != "seen" and event.type != "gone") or event.view.kind in self._kinds:
                self._apply(event)

    def _apply(self, event: Event) -> None:
        record = self._cluster.record
        event.epoch, event.number, event.at_ms = EPOCH, record.events, self._server.now_ms
        record.events += 1
        if record.events > MOST_EVENTS:
            raise Failure(f"gave up after {MOST_EVENTS:,} events; try a shorter duration")
        step = self._engine.apply(event)
        for decision in step.decisions:
            self._hear(decision)
        for message in step.messages:
            if message.type == "command":
                perform(self._cluster, message)
            elif message.type == "wake":
                self._server.at(message.at_ms, self._tick)

    def _hear(self, decision: Decision) -> None:
        if decision.reason == "InternalError":  # figures without that object would mislead
            raise Failure(f"the {decision.decider} decider failed: {decision.message}")
        if decision.decider == "health" and decision.action == "suspect":
            self._cluster.faults.raise_alarm(decision.subject.name, decision.message)
        elif decision.decider == "maintenance":
            self._cluster.requests.hear(decision)


def _sample(cluster: Cluster) -> None:
    record, out = cluster.record, cluster.repairs.out
    faulty = cluster.faults.nodes()
    figures = {
        "jobsFailedByFaults": record.jobs["failed by faults"],
        "podsFailedByFaults": sum(fault.pods_failed for fault in record.faults),
        "faultyNodesInService": sum(
            node not in out and not cluster.nodes[node].unschedulable for node in faulty
        ),
        "healthyNodesOut": len(out.keys() - faulty),
        "podsWaiting": len(cluster.pods.unplaced),
        "requestsDone": sum(request.done_at_ms is not None for request in record.requests),
        "podsEvicted": len(record.evictions),
    }
    for name, figure in figures.items():
        record.series.setdefault(name, []).append(figure)


@contextmanager
def _without_collections() -> Iterator[None]:
    """A run makes millions of objects and next to no cycles, which are collected after it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
