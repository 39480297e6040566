"""Tells the viewer what a Job asks for and how far it has come, whenever either changes."""

from __future__ import annotations

from podledger.deciders.jobs.job import Job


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
