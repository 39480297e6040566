"""What follows from the Job's own fields: its clock, its size and its annotations."""

from __future__ import annotations

from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.observe.outcomes import observe_pod
from podledger.deciders.jobs.observe.refunds import absorb_refunds, remember_failure, review_refunds
from podledger.model.times import whole_seconds
from podledger.model.views import JobView


def observe_job(job: Job, view: JobView) -> None:
    old_terms = _terms(job)
    job.see(view)
    follow_spec(job)
    if _terms(job) != old_terms:
        _apply_to_every_pod(job)


def follow_spec(job: Job) -> None:
    row = job.row
    row.started_at_ms = _start_time_ms(job)
    absorb_refunds(job)
    if job.closed:
        job.trails.drop_all(job.ref.uid)
    if job.spec.indexed and not job.status.finished:
        row.completed_indexes.cut(job.spec.completions or 0)
        row.failed_indexes.cut(job.spec.completions or 0)
        row.succeeded = len(row.completed_indexes)
    for complaint in job.policy.complaints:
        if complaint not in row.complaints:
            job.voice.decision(job.ref, "warn", "InvalidAnnotation", complaint)
            if job.acting:
                job.voice.notice(job.ref, "InvalidAnnotation", complaint, warning=True)
    row.complaints = job.policy.complaints


def _terms(job: Job) -> tuple[object, ...]:
    """What the indexes over the pods were derived from."""
    spec = job.spec
    finished = job.acting and job.status.finished
    return spec.completions, spec.replaces_terminating, job.policy, job.closed, finished


def _apply_to_every_pod(job: Job) -> None:
    pods = [pod for _, pod in sorted(job.roster.pods.items())]
    job.recount(pods)
    for pod in pods:
        if pod.row.awaits_replacement and not job.has_place_for(pod):
            job.row.failed -= pod.row.outcome == "failed"
            pod.row.awaits_replacement, pod.row.outcome = False, "excused"
            job.save(pod)
        elif pod.row.outcome is None:
            observe_pod(job, pod)
        elif pod.shows_how_it_ended or pod.tracked:
            remember_failure(job, pod)
    review_refunds(job)


def _start_time_ms(job: Job) -> int | None:
    status = job.status
    if job.spec.suspend:
        return None
    # While Suspended is still True, startTime is that of the run before the suspension.
    if status.started_at_ms is not None and not status.condition("Suspended"):
        resumed = status.condition("Suspended", "False")
        return max(status.started_at_ms, (resumed and resumed.changed_at_ms) or 0)
    if job.row.started_at_ms is not None:
        return job.row.started_at_ms
    if not job.acting and job.view.generation == 1 and job.row.wait is None:
        return job.view.created_at_ms
    return whole_seconds(job.now_ms)
