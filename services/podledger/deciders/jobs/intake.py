"""Takes in a Job with all its pods at once: at every sync, and when a Job is first seen.

For a managed Job the cluster wins: counts, indexes and the verdict come from its status, and which
pods are still to be counted from their finalizers. Only the record of failures, the refunds and the
serial are kept from the rows, so a lost ledger, an old backup and a restored etcd take one path.
"""

from __future__ import annotations

from collections.abc import Iterable

from podledger.deciders.frame.facts import Known
from podledger.deciders.jobs.act.creation import pod_appeared
from podledger.deciders.jobs.act.removal import remove_if_misplaced
from podledger.deciders.jobs.act.status_writes import absorb_status, listed_outcomes
from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.observe.finish_time import finish_time_ms
from podledger.deciders.jobs.observe.outcomes import observe_pod, recall_for_backoff
from podledger.deciders.jobs.observe.refunds import remember_failure, review_refunds
from podledger.deciders.jobs.observe.spec import follow_spec
from podledger.deciders.jobs.observe.verdicts import stored_verdict
from podledger.deciders.jobs.roster import Pod
from podledger.deciders.jobs.rows import JobRow, PodRow, Slot
from podledger.model.indexes import IndexSet
from podledger.model.views import PodView


def take_in(job: Job, members: Iterable[Known[PodView]], slots: Iterable[Slot]) -> None:
    _reset_row(job)
    follow_spec(job)
    job.recount(())
    for slot in slots:
        slot.sent, slot.unsure = False, True
        job.save_slot(slot)
    pods = [pod for known in members if (pod := _carry_over(job, known))]
    for pod in pods:
        job.save(pod)
        pod_appeared(job, pod.view)
    if job.acting:
        absorb_status(job)
    for pod in sorted(pods, key=_order_of_finishing):
        if job.acting and pod.row.outcome and pod.shows_how_it_ended:
            recall_for_backoff(job, pod)
            remember_failure(job, pod)
        observe_pod(job, pod)
    if job.acting:
        review_refunds(job)
        for pod in pods:
            remove_if_misplaced(job, pod)


def admit(job: Job, known: Known[PodView]) -> Pod:
    """A pod that the Job has no row for."""
    pod = Pod(known, PodRow(job.ref.uid))
    view = known.view
    if job.acting and job.row.verdict and not view.tracked:
        # It was let go for the verdict, and counted first if it was to be.
        pod.row.outcome, pod.row.doomed = "excused", pod.active
    elif pod.active or view.tracked:
        if job.acting and not pod.live and (outcome := listed_outcomes(job.status).get(view.uid)):
            pod.row.outcome, pod.row.counted = outcome, True
    elif job.acting:
        pod.row.outcome = "excused"
    elif view.deleted_at_ms is not None and not view.finished and job.spec.replaces_terminating:
        _lose_track(job, pod)  # either counted or removed on purpose, before we looked
    return pod


def _reset_row(job: Job) -> None:
    old, status = job.row, job.status
    if job.acting:
        job.row = JobRow(
            completed_indexes=IndexSet.parse(status.completed_indexes),
            failed_indexes=IndexSet.parse(status.failed_indexes),
            started_at_ms=None if status.condition("Suspended") else old.started_at_ms,
            backoff=old.backoff,
            unreplaced=old.unreplaced,
            refunds=old.refunds,
            verdict=stored_verdict(status),
            wait=old.wait,
            complaints=old.complaints,
            reported_generation=old.reported_generation,
            reported_verdict=old.reported_verdict,
            reported_counts=old.reported_counts,
            last_serial=old.last_serial,
            create_refusal=old.create_refusal,
        )


def _carry_over(job: Job, known: Known[PodView]) -> Pod | None:
    uid = known.view.uid
    old = job.tables.pods.get(uid)
    if old and old.job_uid != job.ref.uid:
        old = None
    if known.gone and (job.acting or old is None):
        job.tables.pods.drop(uid)
        return None
    if old and not job.acting:
        pod = Pod(known, old)
        # Deleted and let go, it was either counted or removed on purpose.
        let_go = pod.view.deleted_at_ms is not None and not pod.view.tracked
        unclear = pod.gone or (let_go and pod.view.phase != "Succeeded")
        if unclear and old.outcome is None and not old.doomed:
            _lose_track(job, pod)
        return pod
    pod = admit(job, known)
    if old and not pod.active:
        pod.row.finished_at_ms, pod.row.trace = old.finished_at_ms, old.trace
    return pod


def _lose_track(job: Job, pod: Pod) -> None:
    pod.row.outcome = "unknown"
    job.row.unknown += 1


def _order_of_finishing(pod: Pod) -> tuple[int, bool, str]:
    """A success that ties with a failure comes after it, and so clears the backoff."""
    return finish_time_ms(pod.view), pod.view.phase == "Succeeded", pod.view.uid
