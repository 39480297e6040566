"""Gives each pod its outcome, once, and keeps the counts and backoff records that follow."""

from __future__ import annotations

from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.observe import refunds
from podledger.deciders.jobs.observe.failure_policy import describe_failure, judge
from podledger.deciders.jobs.observe.finish_time import finish_time_ms
from podledger.deciders.jobs.roster import Pod
from podledger.deciders.jobs.rows import MOST_UNREPLACED, Backoff, TracedFailure
from podledger.model.views import PodView


def observe_pod(job: Job, pod: Pod, before: PodView | None = None) -> None:
    if before and pod.row.outcome:
        job.reindex(pod)
    else:
        _judge_and_save(job, pod, before)
    if job.per_index and pod.view.index is not None:
        _keep_last_failure(job, pod.view.index)


def _judge_and_save(job: Job, pod: Pod, before: PodView | None) -> None:
    if pod.row.outcome is None:
        if before and not job.acting and _removed_by_its_controller(job, pod, before):
            pod.row.doomed = True
        _find_outcome(job, pod)
    job.save(pod)


def observe_verdict(job: Job) -> None:
    """No pod runs on after a verdict, and none waits for a replacement."""
    for _, pod in sorted(job.roster.pods.items()):
        if pod.row.outcome is None or pod.row.awaits_replacement:
            pod.row.swept = pod.row.swept or pod.row.awaits_replacement
            pod.row.awaits_replacement = False
            observe_pod(job, pod)


def undo_verdict(job: Job) -> None:
    """Only while no status holds it, and so nothing has been done about it."""
    job.row.verdict = None
    for _, pod in sorted(job.roster.pods.items()):
        if pod.row.swept:
            pod.row.outcome = "excused" if pod.row.counted else None
            pod.row.doomed = pod.row.swept = False
            observe_pod(job, pod)


def recall_for_backoff(job: Job, pod: Pod) -> None:
    """Lets a pod that was counted before the ledger knew it rebuild the backoff record."""
    if pod.view.phase == "Succeeded":
        _record_success(job, pod)
    elif judge(job, pod.view).outcome != "forgiven":
        _record_failure(job, pod)
    job.save(pod)


def _removed_by_its_controller(job: Job, pod: Pod, before: PodView) -> bool:
    if before.deleted_at_ms is not None or before.finished or job.row.verdict:
        return False
    if pod.active:
        return before.tracked and not pod.view.tracked
    deleted = pod.gone or pod.view.deleted_at_ms is not None
    return deleted and pod.view.disruption is None and job.roster.active > job.wanted


def _find_outcome(job: Job, pod: Pod) -> None:
    view, row = pod.view, pod.row
    if job.acting and pod.tracked and not pod.active and not job.row.verdict:
        row.doomed = False  # our removal begins with the finalizer, so this end is not our doing
    if job.closed or (not pod.active and not job.has_place_for(pod)):
        row.outcome = "excused"
    elif view.phase == "Succeeded" and not (row.doomed and view.deleted_at_ms is not None):
        # Work that finished before its removal took hold must not be run again.
        _note_success(job, pod)
    elif job.row.verdict and job.row.verdict.failed and not row.doomed:
        _note_cut_short(job, pod)
    elif job.row.verdict or row.doomed:
        row.swept = row.swept or not row.doomed
        row.doomed = True
        row.outcome = None if pod.active else "excused"
    elif not pod.live or (not pod.active and job.spec.replaces_terminating):
        _note_failure(job, pod)


def _note_success(job: Job, pod: Pod) -> None:
    row, index = job.row, pod.view.index
    pod.row.outcome, pod.row.trace, pod.row.swept = "succeeded", job.context.trace, False
    _record_success(job, pod)
    if not job.spec.indexed or index is None:
        row.succeeded += 1
    elif index in row.failed_indexes:
        pod.row.outcome = "excused"
    else:
        row.completed_indexes.add(index)
        row.succeeded = len(row.completed_indexes)
        pod.row.counted = index in job.stored_completed.indexes
        refunds.forget_failures(job, index)


def _note_cut_short(job: Job, pod: Pod) -> None:
    pod.row.doomed = pod.row.swept = True
    pod.row.outcome = judge(job, pod.view).outcome if job.has_place_for(pod) else "excused"
    job.row.failed += pod.row.outcome == "failed"


def _note_failure(job: Job, pod: Pod) -> None:
    view, row, index = pod.view, job.row, pod.view.index if job.spec.indexed else None
    judgement, is_news = judge(job, view), pod.row.finished_at_ms is None
    pod.row.outcome = judgement.outcome
    pod.row.trace = pod.row.trace or job.context.trace
    row.failed += judgement.outcome == "failed"
    if judgement.action == "FailJob" and row.fatal_failure is None:
        row.fatal_failure = judgement.message
    _record_failure(job, pod)
    refunds.remember_failure(job, pod)
    refunded = refunds.grant_refunds(job, index)
    due_at_ms: int | None = job.backoff_ends_at_ms
    if job.per_index and index is not None:
        spent = judgement.outcome == "failed" and view.index_failures >= job.index_limit(index)
        if (spent or judgement.action == "FailIndex") and index not in row.completed_indexes:
            row.failed_indexes.add(index)
            refunds.forget_failures(job, index)
        pod.row.awaits_replacement = True
        due_at_ms = None if job.is_decided(index) else job.index_backoff_ends_at_ms(pod)
    elif is_news and job.acting and pod.row.trace and len(row.unreplaced) < MOST_UNREPLACED:
        row.unreplaced += (TracedFailure(pod.row.trace, pod.row.finished_at_ms or 0, view.index),)
    if is_news:
        job.voice.decision(
            job.ref,
            "note-failure",
            judgement.action,
            judgement.message or describe_failure(view),
            pod=view.name,
            pod_uid=view.uid,
            node=view.node,
            index=view.index,
            finished_at_ms=pod.row.finished_at_ms,
            due_at_ms=None if due_at_ms is None else max(due_at_ms, pod.row.finished_at_ms or 0),
            failed=row.failed,
        )
    refunds.report_refunds(job, index, refunded)


def _record_success(job: Job, pod: Pod) -> None:
    if pod.row.finished_at_ms is None:
        pod.row.finished_at_ms = finish_time_ms(pod.view)
        job.row.backoff = None


def _record_failure(job: Job, pod: Pod) -> None:
    if pod.row.finished_at_ms is not None:
        return
    pod.row.finished_at_ms = finish_time_ms(pod.view)
    if pod.row.outcome != "forgiven" and not job.per_index:
        failures = job.row.backoff.failures + 1 if job.row.backoff else 1
        cause = describe_failure(pod.view)
        job.row.backoff = Backoff(failures, pod.row.finished_at_ms, cause)


def _keep_last_failure(job: Job, index: int) -> None:
    """Only the newest failed pod of an index is kept, and only until it is replaced."""
    pods = job.roster.at_index(index)
    held = [pod for pod in pods if pod.row.awaits_replacement]
    held.sort(key=_recency)
    if held and not job.is_decided(index) and not any(pod.active for pod in pods):
        held.pop()
    for pod in held:
        pod.row.awaits_replacement = False
        job.save(pod)


def _recency(pod: Pod) -> tuple[int, int]:
    return pod.view.index_failures + pod.view.index_ignored_failures, pod.row.finished_at_ms or 0
