"""Writes to a Job's pods: finalizers and deletions."""

from __future__ import annotations

from podledger.deciders.frame.retry import failed_again, retry_after
from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.observe.verdicts import stored_verdict
from podledger.model.commands import ChangePod
from podledger.model.events import Result


def do_chores(job: Job) -> int | None:
    """Returns when to look again, if only time stands in the way."""
    backlog = job.backlog
    # With the ledger lost, pods removed for a verdict that no status holds would run again.
    if job.row.verdict and not job.closed and not stored_verdict(job.status):
        return None
    while backlog.chores and job.spare_commands > 0:
        at_ms, uid = backlog.chores[0]
        if at_ms > job.now_ms:
            return at_ms
        pod = job.roster.pods[uid]
        chore = backlog.chore(pod)
        assert chore, "only pods with a chore are queued"
        # A pod without an outcome may be getting one, which must be seen before it is let go.
        version = pod.view.version if pod.row.outcome is None else None
        job.voice.command(job.ref, ChangePod(change=chore, pod=pod.view.ref, version=version))
        pod.row.sent = True
        job.save(pod)
    return None


def chore_resolved(job: Job, change: ChangePod, result: Result) -> None:
    if change.change == "delete" and result.outcome == "done":
        job.voice.notice(job.ref, "SuccessfulDelete", f"Deleted pod: {change.pod.name}")
    elif change.change == "delete" and result.refusal == "Denied":
        job.voice.notice(job.ref, "FailedDelete", f"Error deleting: {result.message}", warning=True)
    elif result.refusal == "Denied":
        message = f"Error updating the finalizers of pod {change.pod.name}: {result.message}"
        job.voice.notice(job.ref, "FailedPodUpdate", message, warning=True)
    pod = job.roster.pods.get(change.pod.uid)
    if pod is None or not pod.row.sent:
        return
    pod.row.sent = False
    if result.outcome == "done" and job.backlog.chore(pod) == change.change:
        pod.row.retry = failed_again(pod.row.retry, job.now_ms)  # it had no effect yet
    else:
        pod.row.retry = retry_after(result, pod.row.retry, job.now_ms)
    job.save(pod)
