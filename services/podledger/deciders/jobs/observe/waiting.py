"""Why a Job that lacks pods is not getting them, and until when."""

from __future__ import annotations

from podledger.deciders.frame.wait import Wait, report_wait
from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.observe.failure_policy import describe_failure
from podledger.model.durations import format_duration
from podledger.model.times import format_time


def _suspended(job: Job) -> Wait | None:
    return Wait("Suspended", "The Job is suspended") if job.spec.suspend else None


def _backing_off(job: Job) -> Wait | None:
    backoff = job.row.backoff
    if backoff is None or job.missing <= 0 or (until_ms := job.backoff_ends_at_ms) <= job.now_ms:
        return None
    if old := _same_wait(job, "Backoff", until_ms):
        return old
    why = _explain(job, backoff.cause, backoff.failures)
    return Wait("Backoff", f"Next attempt at {format_time(until_ms)}: {why}", until_ms)


def _index_backing_off(job: Job) -> Wait | None:
    if not job.per_index or not job.board.next_due or job.missing <= 0:
        return None
    until_ms, index = job.board.next_due
    if old := _same_wait(job, "IndexBackoff", until_ms):
        return old
    failed = job.last_failure_at(index)
    assert failed, "an index waits only after a failure"
    failures = failed.view.index_failures + failed.view.index_ignored_failures + 1
    why = _explain(job, describe_failure(failed.view), failures)
    message = f"Next attempt of index {index} at {format_time(until_ms)}: {why}"
    return Wait("IndexBackoff", message, until_ms)


def _refused(job: Job) -> Wait | None:
    refusal = job.row.create_refusal
    if refusal is None or job.wanted <= job.roster.active:
        return None
    return Wait("CreateRefused", f"Next attempt within a minute; the last got: {refusal}")


def _pods_terminating(job: Job) -> Wait | None:
    if job.roster.terminating and job.missing > 0 and job.room <= 0:
        message = "Next attempt when a terminating pod has ended (podReplacementPolicy is Failed)"
        return Wait("PodsTerminating", message)
    return None


REASONS = (_suspended, _backing_off, _index_backing_off, _refused, _pods_terminating)


def explain_wait(job: Job) -> None:
    """Records the reason, and says so when it changes."""
    old, new, over = job.row.wait, None, job.closed or job.row.verdict or job.status.finished
    for reason in () if over else REASONS:
        if new := reason(job):
            break
    if old is new or (old and new and (old.reason, old.until_ms) == (new.reason, new.until_ms)):
        return
    job.row.wait = new
    if not over:
        report_wait(job.voice, job.ref, old, new)
    if job.acting and new and new.until_ms is not None:
        job.voice.notice(job.ref, "BackingOff", new.message)


def _same_wait(job: Job, reason: str, until_ms: int) -> Wait | None:
    """Saves wording it again at every event."""
    wait = job.row.wait
    return wait if wait and wait.until_ms == until_ms and wait.reason == reason else None


def _explain(job: Job, cause: str, failures: int) -> str:
    delay = format_duration(job.policy.delay_ms(failures))
    return f"{cause}; backoff {delay} after {failures} failure{'s' * (failures != 1)} in a row"
