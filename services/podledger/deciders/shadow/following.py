"""Whether we have seen enough of a Job to go on comparing: at first, at a sync, at each change."""

from __future__ import annotations

from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.observe.verdicts import stored_verdict
from podledger.deciders.shadow import pace, standing
from podledger.deciders.shadow.case import PATIENCE_MS, Case
from podledger.deciders.shadow.pods import CROSSED, OWN_POLICY, expect_pods
from podledger.deciders.shadow.review import conclude_if_plain
from podledger.deciders.shadow.rows import Pace
from podledger.deciders.shadow.suspicions import RESTS_ON_SPEC, confirm, dismiss
from podledger.model.indexes import IndexSet
from podledger.model.views import JobView


def begin(case: Case, pods_known: int) -> None:
    job = case.job
    if case.has_status:
        in_time = not stored_verdict(job.status) and _is_accounted_for(job)
    else:
        # The pods' watch may be ahead, and what a pod counts as depends on how it came to end.
        is_young = case.clock.now_ms - job.view.created_at_ms < PATIENCE_MS
        in_time = is_young and pods_known == sum(pod.tracked for pod in job.roster.spared.values())
    if in_time:
        _catch_up(case)
    else:
        case.leave_out("SeenLate", "it had got too far before podledger first saw it")


def resume(case: Case) -> None:
    if _is_accounted_for(case.job):
        _catch_up(case)
    else:
        case.leave_out("Gap", "too much happened while podledger was not watching")


def see_job(case: Case, before: JobView) -> None:
    if case.job.view.generation != before.generation:
        if _was_overtaken(case, before):
            case.leave_out(*CROSSED)
            return
        case.row.spec_changed_at_ms = case.clock.now_ms
        dismiss(case, RESTS_ON_SPEC)
        pace.follow_backoff(case)
        expect_pods(case, case.job.room)
    case.stir()


def see_deletion(case: Case) -> None:
    dismiss(case, ("PodRemoved",))
    confirm(case, case.clock.now_ms)
    case.leave_out("Deleted", "it was deleted before both sides had finished")


def _catch_up(case: Case) -> None:
    job, row = case.job, case.row
    dismiss(case, RESTS_ON_SPEC)
    # The order of outcomes is lost, and a pod whose failure was ignored may have gone uncounted.
    unsure = bool(job.row.succeeded and job.row.failed) or bool(job.spec.failure_rules)
    row.pace = Pace(unsure=unsure and case.has_status and not job.per_index)
    row.pace.failure_seen_at_ms = case.clock.now_ms if job.row.backoff else 0
    pace.follow_backoff(case)
    for pod in job.roster.pods.values():
        if pod.row.outcome == "forgiven" and not job.view.managed:
            case.leave_out(*OWN_POLICY)
            return
        row.saw_running |= pod.view.phase == "Running"
        pace.note_index_wait(case, pod)
    expect_pods(case, job.room)
    row.review_at_ms = None
    case.stir()
    conclude_if_plain(case)


def _was_overtaken(case: Case, before: JobView) -> bool:
    """Whether we lately went by the old spec, when the new one may have been in force."""
    job, since_ms = case.job, case.clock.now_ms - PATIENCE_MS
    if job.row.verdict and job.row.verdict.at_ms > since_ms and not stored_verdict(job.status):
        return True
    if before.spec.suspend and not job.spec.suspend:
        since_ms = max(since_ms, case.row.spec_changed_at_ms)
        return any(
            pod.view.created_at_ms > since_ms for pod in job.roster.pods.values() if not pod.active
        )
    added = range(before.spec.completions or 0, job.spec.completions or 0)
    return bool(added) and any(
        pod.row.outcome == "excused" and not pod.row.doomed and pod.view.created_at_ms > since_ms
        for pod in job.roster.pods.values()
        if pod.view.index is not None and pod.view.index in added
    )


def _is_accounted_for(job: Job) -> bool:
    """After a time unwatched: whether the pods still show all that the status says."""
    theirs = stored_verdict(job.status)
    if job.row.unknown or (theirs and not standing.is_our_verdict(job, theirs)):
        return False
    (succeeded, failed), (more_succeeded, more_failed) = standing.stated_counts(job), _unstated(job)
    return (
        (theirs is not None or not job.row.verdict or more_succeeded + more_failed > 0)
        and job.status.active <= job.roster.active + more_succeeded + more_failed
        and (job.row.succeeded, job.row.failed)
        == (succeeded + more_succeeded, failed + more_failed)
    )


def _unstated(job: Job) -> tuple[int, int]:
    """The successes and failures that the status has yet to list."""
    status = job.status
    listed = {*status.uncounted_succeeded, *status.uncounted_failed}
    completed = IndexSet.parse(status.completed_indexes)
    outcomes = [
        pod.row.outcome
        for uid, pod in job.roster.pods.items()
        if pod.tracked and uid not in listed
        if pod.view.index is None or pod.view.index not in completed
    ]
    return outcomes.count("succeeded"), outcomes.count("failed")
