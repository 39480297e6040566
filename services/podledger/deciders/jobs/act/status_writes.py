"""When a managed Job's status is written, and what is learnt from the one that it has."""

from __future__ import annotations

from podledger.deciders.frame.retry import failed_again, not_before_ms, retry_after
from podledger.deciders.jobs.act.status import is_wound_up, next_status, suspension_is_stale
from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.observe.outcomes import observe_verdict
from podledger.deciders.jobs.observe.verdicts import stored_verdict
from podledger.deciders.jobs.rows import Outcome
from podledger.model.commands import WriteJobStatus
from podledger.model.events import Result
from podledger.model.views import JobStatus

GATHER_MS = 500  # two writes a second at most, which is what a stock pass makes
PATIENCE_MS = 5000  # longer, for a status that writes under way would put out of date at once
GRID_MS = 100  # lets one tick serve many Jobs


def write_status(job: Job) -> int | None:
    """Returns when to look again, if only time stands in the way."""
    row = job.row
    if row.status_sent or job.status.finished:
        return None
    urgent = _is_urgent(job)
    at_ms = max(not_before_ms(row.status_retry), 0 if urgent else _gathered_at_ms(job))
    if at_ms > job.now_ms:
        return at_ms
    status = next_status(job)
    if status == job.status:
        row.status_due_at_ms = None
    elif row.status_due_at_ms is None and not urgent:
        row.status_due_at_ms = (job.now_ms + GATHER_MS + GRID_MS) // GRID_MS * GRID_MS
        return row.status_due_at_ms
    else:
        row.status_sent, row.status_due_at_ms = True, None
        job.voice.command(job.ref, WriteJobStatus(version=job.view.version, status=status))
    return None


def status_resolved(job: Job, write: WriteJobStatus, result: Result) -> None:
    row = job.row
    row.status_sent = False
    if result.outcome == "done" and job.view.version == write.version:
        row.status_retry = failed_again(row.status_retry, job.now_ms)  # it had no effect
        return
    row.status_retry = retry_after(result, row.status_retry, job.now_ms)
    if result.outcome != "done":
        row.status_due_at_ms = job.now_ms
    if result.refusal != "Denied":
        return
    if job.status.started_at_ms not in (None, write.status.started_at_ms):
        row.keeps_start_time = True  # as patch releases before November 2025 demand
    else:
        job.voice.notice(job.ref, "FailedStatusUpdate", result.message, warning=True)


def listed_outcomes(status: JobStatus) -> dict[str, Outcome]:
    succeeded: dict[str, Outcome] = dict.fromkeys(status.uncounted_succeeded, "succeeded")
    failed: dict[str, Outcome] = dict.fromkeys(status.uncounted_failed, "failed")
    return succeeded | failed


def absorb_status(job: Job) -> None:
    """What the status holds is counted for good, whoever wrote it."""
    row = job.row
    for uid, outcome in listed_outcomes(job.status).items():
        pod = job.roster.pods.get(uid)
        if pod and not pod.row.counted:
            pod.row.outcome, pod.row.counted = outcome, True
            pod.row.doomed, pod.row.awaits_replacement = pod.active, False
            job.save(pod)
    if job.spec.indexed:
        _absorb_indexes(job)
    if job.spec.suspend:
        row.keeps_start_time = False
    stored = stored_verdict(job.status)
    if stored and (row.verdict is None or row.verdict.reason != stored.reason):
        row.verdict = stored
        observe_verdict(job)


def total_up(job: Job) -> None:
    status, owed = job.status, job.backlog.owed
    job.row.failed = status.failed + len(status.uncounted_failed) + len(owed["failed"])
    if not job.spec.indexed:
        listed = len(status.uncounted_succeeded)
        job.row.succeeded = status.succeeded + listed + len(owed["succeeded"])


def announce_conditions(job: Job, before: JobStatus) -> None:
    """The Kubernetes Events that the stock controller records with each condition."""
    for condition in job.status.conditions:
        if before.condition(condition.type, condition.status):
            continue
        match condition.type, condition.status:
            case "Suspended", "True":
                job.voice.notice(job.ref, "Suspended", "Job suspended")
            case "Suspended", "False":
                job.voice.notice(job.ref, "Resumed", "Job resumed")
            case "Failed", "True":
                job.voice.notice(job.ref, condition.reason, condition.message, warning=True)
            case "Complete", "True":
                if job.spec.completions is not None and job.status.succeeded > job.spec.completions:
                    message = "Too many succeeded pods running after completion count reached"
                    job.voice.notice(job.ref, "TooManySucceededPods", message, warning=True)
                job.voice.notice(job.ref, "Completed", "Job completed")


def _gathered_at_ms(job: Job) -> int:
    due_at_ms = job.row.status_due_at_ms
    if due_at_ms is None:
        return 0
    if any(job.backlog.owed.values()):
        return due_at_ms
    return due_at_ms + (PATIENCE_MS if _is_only_growing(job) or _is_only_releasing(job) else 0)


def _is_only_growing(job: Job) -> bool:
    is_counting = job.status.uncounted_succeeded or job.status.uncounted_failed
    return bool(job.creating) and not (is_counting or job.row.wait)


def _is_only_releasing(job: Job) -> bool:
    """The status says that all is over, and the write that follows the last finalizer ends it."""
    status = job.status
    return bool(job.row.verdict and job.backlog.sent) and not (status.active or status.terminating)


def _is_urgent(job: Job) -> bool:
    if job.row.verdict:
        return is_wound_up(job) or stored_verdict(job.status) is None
    return suspension_is_stale(job)


def _absorb_indexes(job: Job) -> None:
    row, completions = job.row, job.spec.completions or 0
    completed, failed = job.stored_completed, job.stored_failed
    for ours, stored in ((row.completed_indexes, completed), (row.failed_indexes, failed)):
        if not stored.may_hold_news:
            continue
        for start, end in set(stored.indexes.runs()).difference(ours.runs()):
            ours.add_run(start, min(end, completions))
            job.board.blocked.add_run(start, min(end, completions))
    row.succeeded = len(row.completed_indexes)
    for pod in list(job.backlog.owed["succeeded"].values()):
        index = pod.view.index
        if index is None or index in completed.indexes or index not in row.completed_indexes:
            pod.row.counted = True
            job.save(pod)
