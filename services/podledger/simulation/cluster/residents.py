"""The pods that were there at the start, and the controllers that replace them."""

from __future__ import annotations

from dataclasses import replace
from itertools import count

from podledger.deciders.attempts.identity import runs_to_completion
from podledger.model.durations import to_ms
from podledger.model.views import PodView
from podledger.simulation.chance import roll, span_ms
from podledger.simulation.cluster.pods import Pod, Pods
from podledger.simulation.cluster.server import Server
from podledger.simulation.plan import Plan

# Other controllers wait until the pod has gone.
PROMPT_KINDS = ("ReplicaSet", "ReplicationController")


class Residents:
    def __init__(self, server: Server, pods: Pods, plan: Plan) -> None:
        self._server, self._pods, self._plan = server, pods, plan
        self._serials = count(1)
        self.ready_after_ms = 0  # so the cluster starts settled
        for view in plan.cluster.pods:
            assert view.demands
            pods.create(Pod(replace(view), view.demands, self))
        server.after(0, self._settle)

    def started(self, pod: Pod) -> None:
        spans, view = self._plan.scenario.dumped_jobs_run_for, pod.view
        if spans and runs_to_completion(view):
            draw = roll(self._plan.seed, "dumped", view.namespace, view.name)
            self._server.after(span_ms(spans, draw), self._complete, pod)

    def ended(self, pod: Pod) -> None:
        """It has done its work, and needs no successor."""

    def leaving(self, pod: Pod) -> None:
        if pod.view.owner and pod.view.owner.kind in PROMPT_KINDS:
            self._replace(pod)

    def gone(self, pod: Pod) -> None:
        owner = pod.view.owner
        if owner and owner.kind not in PROMPT_KINDS and pod.view.phase != "Succeeded":
            self._replace(pod)

    def _settle(self) -> None:
        self.ready_after_ms = to_ms(self._plan.scenario.ready_after)

    def _complete(self, pod: Pod) -> None:
        if pod.view.deleted_at_ms is None:
            self._pods.finish(pod, 0, "Completed")

    def _replace(self, pod: Pod) -> None:
        old = pod.view
        assert old.owner
        keeps_name = old.owner.kind == "StatefulSet"
        view = PodView(
            uid=self._server.new_uid(),
            namespace=old.namespace,
            name=old.name if keeps_name else f"{old.owner.name}-r{next(self._serials)}",
            version=0,
            created_at_ms=self._server.now_ms,
            owner=old.owner,
            labels=old.labels,
            index=old.index,
            restart_policy=old.restart_policy,
            gpus=old.gpus,
            has_empty_dir=old.has_empty_dir,
            requests=old.requests,
            demands=pod.demands,
        )
        self._pods.create(Pod(view, pod.demands, self))
