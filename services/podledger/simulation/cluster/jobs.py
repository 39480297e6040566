"""Submits the Jobs, makes the pods that their controller asks for, and clears them away."""

from __future__ import annotations

from dataclasses import replace

from podledger.connector.actions.pod_manifest import AVOIDANCE_WEIGHT
from podledger.model import names
from podledger.model.commands import CreatePod, WriteJobStatus
from podledger.model.demands import Demands, NodeTerm
from podledger.model.placement_views import PodGroupView
from podledger.model.policy import Policy
from podledger.model.selectors import Requirement, Selector
from podledger.model.views import JobSpec, JobStatus, JobView, Owner, PodView
from podledger.simulation.arrivals import GPU, PlannedJob
from podledger.simulation.cluster.attempts import Attempts, Work
from podledger.simulation.cluster.pods import Pod, Pods
from podledger.simulation.cluster.server import Server
from podledger.simulation.cluster.stock import StockJob
from podledger.simulation.plan import NAMESPACE
from podledger.simulation.record import Record

TIME_TO_LIVE_MS = 3_600_000
CONTROLLER_UID = "batch.kubernetes.io/controller-uid"


class Jobs:
    def __init__(
        self, server: Server, pods: Pods, attempts: Attempts, policy: Policy, record: Record
    ) -> None:
        self._server, self._pods, self._attempts = server, pods, attempts
        self._placement, self._record = policy.placement, record
        self._are_managed = "jobs" in policy.model_fields_set
        self.work: dict[str, Work] = {}  # by the Job's UID

    def submit(self, planned: PlannedJob) -> None:
        self._record.jobs["submitted"] += 1
        if self._has_group(planned):
            self._server.put(self._group(planned))
        if self._are_managed:
            self.work[planned.uid] = Work(planned, self._attempts)
            self._server.put(self._view(planned))
            return
        job = self.work[planned.uid] = StockJob(
            planned,
            self._attempts,
            server=self._server,
            all_pods=self._pods,
            create_pod=self.create_pod,
            finish=self._finish,
        )
        job.begin()

    def create_pod(self, work: Work, create: CreatePod) -> PodView:
        planned = work.planned
        demands = self._demands(planned, create.avoid_nodes)
        view = PodView(
            uid=self._server.new_uid(),
            namespace=NAMESPACE,
            name=create.name,
            version=0,
            created_at_ms=self._server.now_ms,
            owner=Owner("batch/v1", "Job", planned.name, planned.uid),
            labels=planned.workload.labels | {CONTROLLER_UID: planned.uid},
            tracked=self._are_managed,
            serial=create.serial if self._are_managed else None,
            index=create.index,
            restart_policy="Never",
            gpus=demands.requests.get(GPU, 0),
            requests=tuple(name for name in demands.requests if name != "pods"),
            gang=planned.name if planned.workload.gang else None,
            demands=demands,
        )
        pod = work.pods[view.uid] = Pod(view, demands, work, create.avoid_nodes)
        self._record.pods += 1
        self._pods.create(pod)
        return view

    def write_status(self, job_uid: str, write: WriteJobStatus) -> JobView:
        old: JobView = self._server.get(job_uid, write.version)
        if write.status.finished and not old.status.finished:
            self._finish(self.work[job_uid], write.status.condition("Complete") is not None)
        return self._server.change(old, status=write.status)

    def _view(self, planned: PlannedJob) -> JobView:
        spec = JobSpec(
            managed_by=names.MANAGED_BY,
            selector=Selector({CONTROLLER_UID: planned.uid}),
            parallelism=planned.pods,
            completions=planned.pods,
            indexed=planned.pods > 1,
            backoff_limit=planned.backoff_limit,
        )
        return JobView(
            uid=planned.uid,
            namespace=NAMESPACE,
            name=planned.name,
            version=0,
            created_at_ms=self._server.now_ms,
            spec=spec,
            status=JobStatus(),
        )

    def _has_group(self, planned: PlannedJob) -> bool:
        return self._placement.enabled and planned.workload.gang

    def _group(self, planned: PlannedJob) -> PodGroupView:
        return PodGroupView(
            kind="PodGroup",
            uid=f"group/{planned.name}",
            namespace=NAMESPACE,
            name=planned.name,
            version=0,
            created_at_ms=self._server.now_ms,
            min_member=planned.pods,
        )

    def _demands(self, planned: PlannedJob, avoided: tuple[str, ...]) -> Demands:
        if not self._placement.enabled:
            return planned.demands
        others = tuple(Requirement("metadata.name", "NotIn", (name,)) for name in avoided)
        return replace(
            planned.demands,
            scheduler=self._placement.scheduler_name,
            node_wishes=((AVOIDANCE_WEIGHT, NodeTerm(name=others)),) if avoided else (),
            group_kind="PodGroup" if self._has_group(planned) else None,
        )

    def _finish(self, work: Work, is_complete: bool) -> None:
        if is_complete:
            ending = "complete"
        elif self._attempts.is_doomed(work):
            ending = "failed by bugs"
        else:
            ending = "failed by faults" if work.was_hurt else "failed by evictions"
        self._record.jobs[ending] += 1
        self._server.after(TIME_TO_LIVE_MS, self._clear_away, work.planned)

    def _clear_away(self, planned: PlannedJob) -> None:
        if self._are_managed:
            self._server.remove(planned.uid)
        if self._has_group(planned):
            self._server.remove(f"group/{planned.name}")
        for pod in list(self.work.pop(planned.uid).pods.values()):
            self._pods.remove(pod)
