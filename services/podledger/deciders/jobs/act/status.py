"""The status that a managed Job should have next.

It is always worked out from the last status seen, and written with that version as a precondition.
A UID leaves a list in the write that adds it to the counter, so no retry can count a pod twice.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.observe.refunds import refunds_text
from podledger.deciders.jobs.observe.verdicts import stored_verdict
from podledger.model.times import whole_seconds
from podledger.model.views import Condition, JobStatus

MOST_UNCOUNTED = 500


def next_status(job: Job) -> JobStatus:
    roster, wait = job.roster, job.row.wait
    status = replace(
        job.status,
        active=roster.active,
        ready=roster.ready,
        terminating=roster.terminating,
        next_attempt=wait.message if wait and not job.spec.suspend else None,
        refunds=refunds_text(job),
    )
    _move_outcomes(job, status)
    if job.spec.indexed:
        _write_indexes(job, status)
    if status.started_at_ms is None:
        status.started_at_ms = job.row.started_at_ms
    if suspension_is_stale(job):
        _write_suspension(job, status)
    _write_verdict(job, status)
    return status


def suspension_is_stale(job: Job) -> bool:
    if job.closed or job.row.verdict:
        return False
    return job.spec.suspend != (job.status.condition("Suspended") is not None)


def is_wound_up(job: Job) -> bool:
    """Whether all that remains of a Job with a verdict is to say that it has finished."""
    roster, backlog = job.roster, job.backlog
    busy = roster.active or roster.terminating or job.creating or backlog.tracked
    return not (busy or backlog.listable)


def _move_outcomes(job: Job, status: JobStatus) -> None:
    succeeded = [uid for uid in status.uncounted_succeeded if _has_finalizer(job, uid)]
    failed = [uid for uid in status.uncounted_failed if _has_finalizer(job, uid)]
    status.succeeded += len(status.uncounted_succeeded) - len(succeeded)
    status.failed += len(status.uncounted_failed) - len(failed)
    room = max(0, MOST_UNCOUNTED - len(succeeded) - len(failed))
    for uid in islice(job.backlog.listable, room):
        (failed if uid in job.backlog.owed["failed"] else succeeded).append(uid)
    status.uncounted_succeeded, status.uncounted_failed = tuple(succeeded), tuple(failed)


def _has_finalizer(job: Job, uid: str) -> bool:
    known = job.context.facts.pods.get(uid)
    return known is not None and not known.gone and known.view.tracked


def _write_indexes(job: Job, status: JobStatus) -> None:
    completed = job.row.completed_indexes
    may_shrink = job.spec.completions == job.spec.parallelism
    status.succeeded = max(len(completed), 0 if may_shrink else job.status.succeeded)
    if job.stored_completed.differ_from(completed):
        status.completed_indexes = job.stored_completed.text_to_write(completed)
    failed = job.row.failed_indexes
    if job.per_index and (status.failed_indexes is None or job.stored_failed.differ_from(failed)):
        status.failed_indexes = job.stored_failed.text_to_write(failed)


def _write_suspension(job: Job, status: JobStatus) -> None:
    if job.row.started_at_ms is None:
        _set(status, "Suspended", "True", "JobSuspended", "Job suspended", job.now_ms)
        return
    _set(status, "Suspended", "False", "JobResumed", "Job resumed", job.row.started_at_ms)
    if not job.row.keeps_start_time:
        status.started_at_ms = job.row.started_at_ms


def _write_verdict(job: Job, status: JobStatus) -> None:
    verdict, now_ms = job.row.verdict, whole_seconds(job.now_ms)
    if verdict is None:
        return
    interim, final = (
        ("FailureTarget", "Failed") if verdict.failed else ("SuccessCriteriaMet", "Complete")
    )
    if stored_verdict(status) is None:
        _set(status, interim, "True", verdict.reason, verdict.message, now_ms)
    if not is_wound_up(job) or status.uncounted_succeeded or status.uncounted_failed:
        return
    _set(status, final, "True", verdict.reason, verdict.message, now_ms)
    if status.started_at_ms is None and not (job.spec.suspend and job.spec.completions == 0):
        status.started_at_ms = now_ms
    if not verdict.failed:
        status.completed_at_ms = max(now_ms, status.started_at_ms or 0)


def _set(status: JobStatus, kind: str, value: str, reason: str, message: str, at_ms: int) -> None:
    at_ms = whole_seconds(at_ms)
    others = [condition for condition in status.conditions if condition.type != kind]
    status.conditions = (*others, Condition(kind, value, reason, message, at_ms, at_ms))
