"""What only the end of a log shows, put as decisions so that `get` and `explain` know it too."""

from __future__ import annotations

from collections.abc import Iterator

from podledger.history.report.entries import job_entry
from podledger.history.report.report import Report
from podledger.model.decisions import Decision


def doubts(report: Report, cluster: str) -> Iterator[Decision]:
    """One for each Job whose outcome is Unknown. File them after the replay's own decisions."""
    if cluster in report.exported:
        return  # its history must be the one that was made
    for place, namespace, name, job in report.spool.jobs():
        if place != cluster or job is None or report.until_ms is None:
            continue
        entry = job_entry(cluster, namespace, name, job)
        was_seen_to_go = job.was_deleted and not (job.has_gaps or job.verdict)
        if entry["outcome"] == "Unknown" and not was_seen_to_go:
            yield Decision(
                at_ms=report.until_ms,
                decider="replay",
                subject=job.ref,
                action="doubt",
                reason="Unknown",
                message=entry["message"],
                facts={
                    "succeeded": entry["succeeded"],
                    "failed": entry["failed"],
                    "from_ms": report.from_ms,
                },
                epoch="",
                event=0,
            )
