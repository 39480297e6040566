"""Files one cluster's decisions under their workloads. Idle workloads wait in the spool."""

from __future__ import annotations

from collections.abc import Iterable

from podledger.deciders.frame.context import Context
from podledger.history.report.spool import Spool
from podledger.history.report.workload import READERS, Workload
from podledger.model.decisions import Decision
from podledger.model.views import PodView, Ref

MOST_RECENT_WORKLOADS = 2000
# For this long, a pod or a word from its kubelet may simply not have come yet.
PATIENCE_MS = 10_000


class Ledger:
    def __init__(self, cluster: str, spool: Spool) -> None:
        self._cluster, self._spool = cluster, spool
        self._recent: dict[str, Workload] = {}
        self._older: dict[str, Workload] = {}
        self.pods_without_outcome = 0

    def open(self, context: Context) -> None:
        """A trimmed export begins with what the engine knew of the Jobs that existed then."""
        for uid, row in context.store.tables["jobs.job"].rows.items():
            if known := context.facts.jobs.get(uid):
                job, spec = self._find(known.view.ref, known.view.created_at_ms), known.view.spec
                job.is_tracked, job.succeeded, job.failed = True, row.succeeded, row.failed
                job.indexed, job.per_index = spec.indexed, spec.backoff_limit_per_index is not None
                job.verdict = row.verdict and (
                    row.verdict.failed,
                    row.verdict.reason,
                    row.verdict.message,
                )
                job.wait = row.wait and (row.wait.reason, row.wait.until_ms)
        for attempt in context.store.tables["attempts.pod"].rows.values():
            if not attempt.ended:
                self._find(attempt.subject, context.clock.now_ms).started += 1

    def take(self, decisions: Iterable[Decision]) -> None:
        for decision in decisions:
            if read := READERS.get((decision.decider, decision.action)):
                subject = decision.subject
                read(self._recent.get(subject.uid) or self._find(subject, decision.at_ms), decision)
                if read is Workload.end and decision.reason == "Unknown":
                    self.pods_without_outcome += 1

    def close(self, context: Context, until_ms: int, doubted_owners: set[str]) -> None:
        """Notes what the log shows to be still going on at its end."""
        for uid, attempt in context.store.tables["attempts.pod"].rows.items():
            if not attempt.ended:
                workload, pod = self._find(attempt.subject, 0), context.facts.pods.rows[uid].view
                self.pods_without_outcome += 1
                workload.restarts += sum(attempt.restarts.values())
                is_overdue = 0 < workload.verdict_at_ms < until_ms - PATIENCE_MS
                workload.ran_on |= is_overdue and pod.deleted_at_ms is None
                if _is_heard_from(pod) or until_ms - pod.created_at_ms <= PATIENCE_MS:
                    workload.is_going = True
                elif pod.deleted_at_ms is None:
                    workload.has_gaps = True
        for known in context.facts.jobs.rows.values():
            job = self._find(known.view.ref, 0)
            is_between_pods = job.started and until_ms - job.last_change_ms <= PATIENCE_MS
            job.is_going |= bool(job.wait or is_between_pods)
            # The status gives no outcome, but it does show that the Job is not running.
            job.is_going &= not (known.gone or known.view.status.finished)
        for uid in doubted_owners:
            if doubted := self._recall(uid):
                doubted.has_gaps = True
        self._spool.put_workloads(self._cluster, (self._older | self._recent).values())

    def _find(self, ref: Ref, at_ms: int) -> Workload:
        return self._recall(ref.uid) or self._keep(Workload(ref, at_ms))

    def _recall(self, uid: str) -> Workload | None:
        if workload := self._recent.get(uid):
            return workload
        workload = self._older.pop(uid, None) or self._spool.workload(self._cluster, uid)
        return workload and self._keep(workload)

    def _keep(self, workload: Workload) -> Workload:
        if len(self._recent) == MOST_RECENT_WORKLOADS:
            self._spool.put_workloads(self._cluster, self._older.values())
            self._older, self._recent = self._recent, {}
        self._recent[workload.ref.uid] = workload
        return workload


def _is_heard_from(pod: PodView) -> bool:
    is_unschedulable = pod.conditions.get("PodScheduled") == "False"
    return bool(pod.containers or pod.started_at_ms or pod.phase != "Pending" or is_unschedulable)
