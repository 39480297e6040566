"""Recognises the known defects of the stock controller, each by the marks that it leaves."""

from __future__ import annotations

from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.observe.failure_policy import judge
from podledger.deciders.jobs.rows import Verdict
from podledger.deciders.shadow.headline import ACTIVE_ZERO, OWN_DELETION, STALE_DEADLINE
from podledger.deciders.shadow.rows import Difference
from podledger.model.times import format_time


def status_in_backoff(job: Job, ends_at_ms: int) -> Difference | None:
    """For a Job that has active pods, and lacks others because of a backoff."""
    active, stated = job.roster.active, job.status.active
    during = f"During the backoff that ends at {format_time(ends_at_ms)}"
    if stated == 0:
        message = f"{during} the status said active: 0, and the pods showed {active}"
    elif stated > active and job.roster.ready:
        message = (
            f"{during} the status stayed at active: {stated}, and the pods showed {active}; "
            "with a pod ready, the API server refuses the active: 0 that stock writes"
        )
    else:
        return None
    ours, theirs = f"active: {active}", f"active: {stated}"
    return Difference("ActiveDiffers", "counts", ours, theirs, message, ACTIVE_ZERO)


def behind_verdict(job: Job, theirs: Verdict) -> tuple[str, str] | None:
    """The defect that led to a verdict which is not ours, and the evidence."""
    if theirs.reason == "DeadlineExceeded":
        return _stale_deadline(job, theirs)
    return _own_deletion(job, theirs) if theirs.reason == "PodFailurePolicy" else None


def _stale_deadline(job: Job, theirs: Verdict) -> tuple[str, str] | None:
    started_at_ms, deadline_ms = job.status.started_at_ms, job.spec.deadline_ms
    if started_at_ms is None or deadline_ms is None or not job.status.condition("Suspended"):
        return None
    if started_at_ms + deadline_ms > theirs.at_ms:
        return None
    began = format_time(started_at_ms)
    return STALE_DEADLINE, f"on resume, the deadline was measured from the old start at {began}"


def _own_deletion(job: Job, theirs: Verdict) -> tuple[str, str] | None:
    words = theirs.message.split()
    for pod in job.roster.pods.values():
        view = pod.view
        named = f"{view.namespace}/{view.name}" in words
        if named and pod.row.outcome == "excused" and judge(job, view).action == "FailJob":
            return OWN_DELETION, f"the rule matched pod {view.name}, which it had deleted itself"
    return None
