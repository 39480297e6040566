"""Whether a Job has failed or succeeded. The first rule that holds wins.

Reasons and messages are those of Kubernetes, which other tools match.
"""

from __future__ import annotations

from functools import lru_cache

from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.observe.outcomes import observe_verdict
from podledger.deciders.jobs.rows import Verdict
from podledger.model.indexes import IndexSet
from podledger.model.views import JobStatus, SuccessRule


def _fail_job_rule_matched(job: Job) -> str | None:
    return job.row.fatal_failure


def _out_of_retries(job: Job) -> str | None:
    limit = job.spec.backoff_limit
    restarted = job.spec.restart_policy == "OnFailure" and job.roster.restarts >= max(limit, 1)
    if restarted or job.row.failed > job.backoff_limit:
        return "Job has reached the specified backoff limit"
    return None


def _out_of_time(job: Job, at_ms: int | None = None) -> str | None:
    deadline_at_ms = job.deadline_at_ms
    if deadline_at_ms is None or deadline_at_ms > (at_ms or job.context.clock.ticked_ms):
        return None
    # The pods of a shadowed Job that ended in time may be gone, leaving only its status to say so.
    stored = stored_verdict(job.status)
    if stored and stored.at_ms < deadline_at_ms:
        return None
    return "Job was active longer than specified deadline"


def _too_many_failed_indexes(job: Job) -> str | None:
    most = job.spec.max_failed_indexes
    if most is not None and len(job.row.failed_indexes) > most:
        return "Job has exceeded the specified maximal number of failed indexes"
    return None


def _ended_with_failed_indexes(job: Job) -> str | None:
    failed = job.row.failed_indexes.size
    if failed and failed + job.row.succeeded >= (job.spec.completions or 0):
        return "Job has failed indexes"
    return None


def _success_rule_holds(job: Job) -> str | None:
    for number, rule in enumerate(job.spec.success_rules):
        if _holds(rule, job.row.completed_indexes, job.spec.completions or 0):
            return f"Matched rules at index {number}"
    return None


def _completions_reached(job: Job) -> str | None:
    needed = 1 if job.spec.completions is None else job.spec.completions
    # Suspending removes every active pod, so it ends a work queue that has had a success.
    is_idle = job.spec.suspend or not (job.roster.active or job.creating)
    if job.row.succeeded >= needed and is_idle:
        return "Reached expected number of succeeded pods"
    return None


RULES = (
    (_fail_job_rule_matched, True, "PodFailurePolicy"),
    (_out_of_retries, True, "BackoffLimitExceeded"),
    (_out_of_time, True, "DeadlineExceeded"),
    (_too_many_failed_indexes, True, "MaxFailedIndexesExceeded"),
    (_ended_with_failed_indexes, True, "FailedIndexes"),
    (_success_rule_holds, False, "SuccessPolicy"),
    (_completions_reached, False, "CompletionsReached"),
)


def reach_verdict(job: Job) -> None:
    if job.row.verdict:
        return
    for rule, failed, reason in RULES:
        if message := rule(job):
            _pronounce(job, Verdict(failed, reason, message, job.now_ms))
            return


def observe_deletion(job: Job, deleted_at_ms: int) -> None:
    """Another controller may act on a deadline before our tick does. That is no pod's failure."""
    if not job.row.verdict and (message := _out_of_time(job, deleted_at_ms)):
        _pronounce(job, Verdict(True, "DeadlineExceeded", message, job.now_ms))


def _pronounce(job: Job, verdict: Verdict) -> None:
    job.row.verdict = verdict
    report_verdict(job)
    observe_verdict(job)


def stored_verdict(status: JobStatus) -> Verdict | None:
    for kind in ("SuccessCriteriaMet", "Complete", "FailureTarget", "Failed"):
        if found := status.condition(kind):
            failed = kind in ("FailureTarget", "Failed")
            return Verdict(failed, found.reason, found.message, found.changed_at_ms or 0)
    return None


def report_verdict(job: Job) -> None:
    """Says so when it has changed: reached, found in the status, or taken back."""
    verdict, reported = job.row.verdict, job.row.reported_verdict
    job.row.reported_verdict = verdict.reason if verdict else None
    if job.row.reported_verdict == reported:
        return
    if verdict is None:
        message = "The verdict was never written and no longer holds, so the Job goes on"
        job.voice.decision(job.ref, "withdraw", reported or "", message)
        return
    job.voice.decision(
        job.ref,
        "fail" if verdict.failed else "complete",
        verdict.reason,
        verdict.message,
        succeeded=job.row.succeeded,
        failed=job.row.failed,
        active=job.roster.active,
        restarts=job.roster.restarts,
        failed_indexes=len(job.row.failed_indexes),
        completions=job.spec.completions,
        backoff_limit=job.spec.backoff_limit,
        refunds=len(job.row.refunds),
        deadline_at_ms=job.deadline_at_ms,
    )


def _holds(rule: SuccessRule, completed: IndexSet, completions: int) -> bool:
    if not completed:
        return False
    if rule.indexes is None:
        return rule.count is not None and len(completed) >= rule.count
    listed = _listed_indexes(rule.indexes, completions)
    needed = min(len(listed), rule.count or len(listed))
    if not listed or len(completed) < needed:
        return False
    return sum(completed.count_between(*run) for run in listed.runs()) >= needed


@lru_cache(maxsize=1024)
def _listed_indexes(text: str, completions: int) -> IndexSet:
    listed = IndexSet.parse(text)
    listed.cut(completions)
    return listed
