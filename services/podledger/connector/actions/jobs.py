"""Requests about Jobs."""

from __future__ import annotations

from podledger.connector.actions.permitted import can_name
from podledger.connector.actions.sender import NotSent, Sender
from podledger.connector.kinds import path_of
from podledger.connector.kube.client import MERGE_PATCH
from podledger.model import names
from podledger.model.commands import ReadJob, WriteJobStatus
from podledger.model.convert.metadata import Json
from podledger.model.events import Result
from podledger.model.times import format_time
from podledger.model.views import Condition, JobStatus, JobView


def managed_job(sender: Sender) -> JobView:
    """The command's Job as the watcher holds it. Whatever the bus says, we write to no other."""
    job = sender.watcher.views.get(sender.command.subject.uid)
    if job is None or job.kind != "Job" or not job.managed:
        raise NotSent("the Job is gone, or not ours")
    return job


async def read(sender: Sender, _: ReadJob) -> Result:
    # The name comes from a pod's owner reference, where the API server allows any text.
    if not can_name(sender.command.subject, ("Job",)):
        return sender.refused("NotFound", "no Job can have that name")
    return await sender.read(sender.command.subject)


async def write_status(sender: Sender, write: WriteJobStatus) -> Result:
    job = managed_job(sender).ref
    patch = status_patch(job.uid, write.version, write.status)
    response = await sender.send("PATCH", f"{path_of(job)}/status", patch, MERGE_PATCH)
    return await sender.conclude(response, job)


def status_patch(uid: str, version: int, status: JobStatus) -> Json:
    """A merge patch, which leaves alone any field that a later Kubernetes adds."""
    return {
        "metadata": {
            "uid": uid,
            "resourceVersion": str(version),
            "annotations": {names.NEXT_ATTEMPT: status.next_attempt, names.REFUNDS: status.refunds},
        },
        "status": {
            "startTime": _time(status.started_at_ms),
            "completionTime": _time(status.completed_at_ms),
            "active": status.active,
            "ready": status.ready,
            "terminating": status.terminating,
            "succeeded": status.succeeded,
            "failed": status.failed,
            "uncountedTerminatedPods": {
                "succeeded": status.uncounted_succeeded,
                "failed": status.uncounted_failed,
            },
            "completedIndexes": status.completed_indexes,
            "failedIndexes": status.failed_indexes,
            "conditions": [_condition(each) for each in status.conditions],
        },
    }


def _condition(condition: Condition) -> Json:
    return {
        "type": condition.type,
        "status": condition.status,
        "reason": condition.reason,
        "message": condition.message,
        "lastTransitionTime": _time(condition.changed_at_ms),
        "lastProbeTime": _time(condition.probed_at_ms),
    }


def _time(at_ms: int | None) -> str | None:
    return None if at_ms is None else format_time(at_ms)
