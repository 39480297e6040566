"""The life of every pod: the scheduler's queue, the kubelet, and deletion."""

from __future__ import annotations

import heapq
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol

from podledger.model.demands import Demands
from podledger.model.views import Container, Disruption, PodView
from podledger.simulation.cluster.budgets import Budgets
from podledger.simulation.cluster.neighbours import Neighbours
from podledger.simulation.cluster.nodes import Nodes
from podledger.simulation.cluster.scheduler import Scheduler
from podledger.simulation.cluster.server import Server
from podledger.simulation.plan import Plan

GRACE_MS = 30_000
SIGTERM_EXIT = 143
READY, NOT_READY = {"Ready": "True"}, {"Ready": "False"}
RUNNING = (Container("main", "main"),)


class Keeper(Protocol):
    """Knows what a pod does once it runs, and what follows its deletion."""

    ready_after_ms: int

    def started(self, pod: Pod) -> None: ...
    def ended(self, pod: Pod) -> None: ...
    def leaving(self, pod: Pod) -> None: ...
    def gone(self, pod: Pod) -> None: ...


@dataclass(slots=True, eq=False)
class Pod:
    view: PodView
    demands: Demands
    keeper: Keeper
    avoided: tuple[str, ...] = ()
    position: int | None = None  # of the node on which it takes up room


class Pods:
    def __init__(self, server: Server, nodes: Nodes, plan: Plan, other_scheduler: str | None):
        self._server, self._nodes = server, nodes
        self._scheduler, self._other_scheduler = Scheduler(nodes, plan.seed), other_scheduler
        self._neighbours = Neighbours(nodes, plan.cluster.others)
        self.budgets = Budgets(server, plan.cluster.budgets)
        self.by_uid: dict[str, Pod] = {}
        self.unplaced: dict[str, Pod] = {}
        # Pods that ask the same queue together, so a long backlog costs no more than a short one.
        self._queues: dict[tuple[int, str], dict[Pod, int]] = {}
        self._turns = count()

    def create(self, pod: Pod) -> None:
        view = self._server.put(pod.view)
        self.by_uid[view.uid] = pod
        self.budgets.see(view)
        if view.node:
            self._occupy(pod, self._nodes.positions[view.node])
            pod.keeper.started(pod)
            return
        self.unplaced[view.uid] = pod
        if pod.demands.scheduler != self._other_scheduler and not pod.demands.gated:
            self._server.after(0, self._schedule, pod)

    def change(self, pod: Pod, **changes: Any) -> PodView:
        view = pod.view = self._server.change(pod.view, **changes)
        self.budgets.see(view)
        if view.deleted_at_ms is not None and not view.tracked and pod.position is None:
            self.remove(pod)
        return view

    def bind(self, pod: Pod, position: int) -> None:
        self._leave_queue(pod)
        now_ms, delay_ms = self._server.now_ms, pod.keeper.ready_after_ms
        self.change(
            pod,
            node=self._nodes.views[position].name,
            phase="Running",
            conditions=NOT_READY if delay_ms else READY,
            ready_changed_at_ms=now_ms,
            started_at_ms=now_ms,
            containers=RUNNING,
            unschedulable=None,
            nominated_node=None,
        )
        self._occupy(pod, position)
        if delay_ms:
            self._server.after(delay_ms, self._turn_ready, pod)
        pod.keeper.started(pod)

    def finish(self, pod: Pod, exit_code: int, reason: str) -> None:
        position, now_ms = pod.position, self._server.now_ms
        assert position is not None
        self._nodes.charge(position, pod.demands, -1)
        self._neighbours.discard(pod.view, pod.demands)
        pod.position = None
        container = Container("main", "main", 0, exit_code, reason, now_ms)
        container.has_memory_limit = reason == "OOMKilled"
        self.change(
            pod,
            phase="Failed" if exit_code else "Succeeded",
            conditions=pod.view.conditions | NOT_READY,
            ready_changed_at_ms=now_ms,
            containers=(container,),
            demands=None,
        )
        self.offer(position)
        if pod.view.deleted_at_ms is None:
            pod.keeper.ended(pod)

    def delete(self, pod: Pod, disruption: Disruption | None = None) -> None:
        view = pod.view
        if view.deleted_at_ms is not None:
            return
        changes: dict[str, Any] = {"deleted_at_ms": self._server.now_ms}
        if disruption and not view.finished:
            conditions = view.conditions | {"DisruptionTarget": "True"}
            changes |= {"disruption": disruption, "conditions": conditions}
        if not view.node:
            self._leave_queue(pod)
            changes |= {"phase": "Failed", "demands": None}
        self.change(pod, **changes)
        if pod.position is not None:
            self._neighbours.refresh(pod.view, pod.demands)
            self._server.after(GRACE_MS, self.finish, pod, SIGTERM_EXIT, "Error")
        if not view.finished:
            pod.keeper.leaving(pod)

    def remove(self, pod: Pod) -> None:
        del self.by_uid[pod.view.uid]
        self._server.remove(pod.view.uid)
        pod.keeper.gone(pod)

    def offer(self, position: int) -> None:
        """A node has come to have room, or has opened."""
        if self._queues:
            self._server.after(0, self._retry, position)

    def _occupy(self, pod: Pod, position: int) -> None:
        pod.position = position
        self._nodes.charge(position, pod.demands, 1)
        self._neighbours.add(pod.view, pod.demands)

    def _turn_ready(self, pod: Pod) -> None:
        if pod.view.deleted_at_ms is None and not pod.view.finished:
            self.change(pod, conditions=READY, ready_changed_at_ms=self._server.now_ms)

    def _schedule(self, pod: Pod) -> None:
        if pod.view.uid in self.unplaced and not self._place(pod):
            self._queues.setdefault(_queue_of(pod), {})[pod] = next(self._turns)

    def _place(self, pod: Pod) -> bool:
        allowed = self._neighbours.allowed(pod.view, pod.demands)
        position = self._scheduler.choose(pod.demands, allowed, pod.avoided)
        if position is not None:
            self.bind(pod, position)
        return position is not None

    def _retry(self, position: int) -> None:
        heads = [(next(iter(queue.values())), key) for key, queue in self._queues.items()]
        heapq.heapify(heads)
        while heads:
            _, key = heapq.heappop(heads)
            pod = next(iter(self._queues[key]))
            demands = pod.demands
            looks_further = demands.apart or demands.near or demands.spread
            if not (looks_further or self._nodes.has_room(position, demands)):
                continue
            if self._place(pod) and key in self._queues:
                heapq.heappush(heads, (next(iter(self._queues[key].values())), key))

    def _leave_queue(self, pod: Pod) -> None:
        self.unplaced.pop(pod.view.uid, None)
        if queue := self._queues.get(_queue_of(pod)):
            queue.pop(pod, None)
            if not queue:
                del self._queues[_queue_of(pod)]


def _queue_of(pod: Pod) -> tuple[int, str]:
    """A Job's pods differ only in their demands. Others' may be shunned for their labels."""
    view = pod.view
    return id(pod.demands), "" if view.job_uid else (view.owner or view).uid
