"""A workload as the report has it. This is where lack of evidence becomes Unknown."""

from __future__ import annotations

from typing import Any

from podledger.history.report.first_failure import FirstFailure
from podledger.history.report.workload import Workload
from podledger.model.times import format_time
from podledger.model.views import Ref

Entry = dict[str, Any]
OUTCOMES = ("Succeeded", "Failed", "Disrupted", "Deleted", "Unknown")
_REASONS_OF_ONE_FAILURE = ("BackoffLimitExceeded", "PodFailurePolicy")


def time_text(at_ms: int | None) -> str | None:
    return format_time(at_ms) if at_ms else None


def naming(cluster: str, ref: Ref) -> Entry:
    return {"cluster": cluster, "namespace": ref.namespace, "kind": ref.kind, "name": ref.name}


def job_entry(cluster: str, namespace: str, name: str, job: Workload | None) -> Entry:
    job = job or Workload(Ref("Job", namespace, name, ""), 0)
    outcome, reason, message = _outcome(job)
    if outcome == "Unknown" and job.own_status:
        message += f"; its own status says {job.own_status}"
    is_partial = job.lacks_some_pods or outcome == "Unknown"
    # Where pods may be missing, a count of none says nothing.
    lacks_pods = outcome == "Unknown" or job.has_gaps or (is_partial and not job.started)
    return {
        "cluster": cluster,
        "namespace": namespace,
        "name": name,
        "uid": job.ref.uid or None,
        "outcome": outcome,
        "reason": reason,
        "message": message,
        "succeeded": job.succeeded or (None if lacks_pods else 0),
        "failed": job.failed or (None if lacks_pods else 0),
        "lowerBounds": is_partial,
        "replacements": _replacements(job, reason),
        **_attempts(job),
    }


def workload_entry(cluster: str, workload: Workload) -> Entry:
    return {
        **naming(cluster, workload.ref),
        "uid": workload.ref.uid,
        "lowerBounds": workload.lacks_some_pods,
        **_attempts(workload),
    }


def _outcome(job: Workload) -> tuple[str, str | None, str]:
    if not job.is_tracked:
        return "Unknown", None, "The log does not hold the Job itself"
    if job.verdict and _is_borne_out(job):
        failed, reason, message = job.verdict
        return "Failed" if failed else "Complete", reason, message
    if job.has_gaps:
        return "Unknown", None, "The log does not show how some of its pods ended"
    if job.is_going and not job.verdict:
        why, until_ms = job.wait or (None, None)
        until = f" until {format_time(until_ms)}" if until_ms else ""
        waiting = f"Waiting at the end of the log ({why}){until}"
        return "Running", None, waiting if why else "Not finished at the end of the log"
    if not job.started:
        return "Unknown", None, "The log holds none of its pods"
    if job.was_deleted:
        return "Unknown", None, "It was deleted before the pods in the log had decided it"
    return "Unknown", None, "The pods in the log do not decide it"


def _is_borne_out(job: Workload) -> bool:
    """A Job may have ended before its deadline, and a pod that vanished may have succeeded."""
    assert job.verdict
    failed, reason, _ = job.verdict
    if reason == "DeadlineExceeded":
        return not (job.has_gaps or job.went_on) and bool(job.started or job.failed)
    seen_to_fail = job.ended.get("Failed", 0) + job.ended.get("Disrupted", 0) + job.restarts
    return not (failed and job.has_gaps and not seen_to_fail)


def _replacements(job: Workload, reason: str | None) -> list[Entry]:
    if not job.succession.endings:
        return []
    replacements = job.succession.replacements(
        indexed=job.indexed, per_index=job.per_index, gave_up=reason in _REASONS_OF_ONE_FAILURE
    )
    return [
        {
            "failedPod": each.failed_pod,
            "index": each.rank,
            "dueAt": format_time(each.due_at_ms),
            "createdAt": time_text(each.created_at_ms),
        }
        for each in replacements
    ]


def _unfinished(workload: Workload) -> int:
    return max(0, workload.started - sum(workload.ended.values()))


def _attempts(workload: Workload) -> Entry:
    ended, parent = workload.ended, workload.parent
    attempts = {outcome.lower(): ended.get(outcome, 0) for outcome in OUTCOMES}
    attempts |= {"unfinished": _unfinished(workload), "restarts": workload.restarts}
    return {
        "parent": parent and {"kind": parent[0], "name": parent[1]},
        "attempts": attempts if workload.started or ended else None,
        "gpuHours": workload.gpu_hours and round(workload.gpu_hours, 6),
        "firstFailure": workload.first_failure and _first_failure(workload.first_failure),
    }


def _first_failure(failures: FirstFailure) -> Entry | None:
    first = failures.ending or failures.restart
    if first is None:
        return None
    return {
        "pod": first.pod,
        "node": first.node,
        "at": time_text(first.finished_at_ms),
        "exitCode": first.exit_code,
        "disruptedBy": first.disrupted_by,
        "message": first.message,
        "ties": failures.ties,
    }
