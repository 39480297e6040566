"""Tells the viewer what a Job asks for and how far it has come, whenever either changes."""

from __future__ import annotations

from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.observe.verdicts import report_verdict, stored_verdict


def report_progress(job: Job) -> None:
    row, spec = job.row, job.spec
    if row.reported_generation != job.view.generation:
        row.reported_generation = job.view.generation
        job.voice.decision(
            job.ref,
            "track",
            "Managed" if job.acting else "Shadowed",
            "podledger runs this Job" if job.acting else "podledger only watches this Job",
            managed_by=spec.managed_by,
            created_at_ms=job.view.created_at_ms,
            completions=spec.completions,
            parallelism=spec.parallelism,
            indexed=spec.indexed,
            backoff_limit=spec.backoff_limit,
            backoff_limit_per_index=spec.backoff_limit_per_index,
        )
    report_verdict(job)
    counts = row.succeeded, row.failed, row.unknown
    if row.reported_counts != counts:
        row.reported_counts = counts
        job.voice.decision(
            job.ref,
            "count",
            "PodsEnded",
            f"{row.succeeded} succeeded, {row.failed} failed",
            succeeded=row.succeeded,
            failed=row.failed,
            unknown=row.unknown,
        )
    status = job.status
    if not job.acting and (
        status.conditions or status.succeeded > row.succeeded or status.failed > row.failed
    ):
        _report_status(job)


def _report_status(job: Job) -> None:
    """Passes on what a shadowed Job's status says beyond its pods. Nothing is decided by it."""
    row, status, ours = job.row, job.status, job.row.verdict
    theirs = stored_verdict(status) if status.finished else None
    counts, our_counts = (status.succeeded, status.failed), (row.succeeded, row.failed)
    if theirs is None:
        state, is_news = "Running", status.succeeded > row.succeeded or status.failed > row.failed
    else:
        state = "Failed" if theirs.failed else "Complete"
        is_news = not ours or ours.reason != theirs.reason or counts != our_counts
    if not is_news or row.reported_status == (state, *counts):
        return
    row.reported_status = state, *counts
    rule = f" ({theirs.reason})" if theirs and theirs.reason else ""
    job.voice.decision(
        job.ref,
        "note-status",
        state,
        f"Its own status says {state}{rule}, {status.succeeded} succeeded, {status.failed} failed; "
        f"the pods that podledger saw show {row.succeeded} succeeded, {row.failed} failed",
        verdict=(theirs.reason or None) if theirs else None,
        verdict_at_ms=(theirs.at_ms or None) if theirs else None,
        succeeded=status.succeeded,
        failed=status.failed,
    )
