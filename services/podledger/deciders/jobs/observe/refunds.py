"""Remembers where pods failed, and gives back the retries that a suspect node has burnt.

A refund names its pod, so none is given twice. It is stored on the Job by the status write that
counts the failure or by an earlier one, so no status shows failures without the refunds for them.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from pydantic import BaseModel, ValidationError

from podledger.deciders.health.outcomes import counts_against_node
from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.observe.failure_policy import judge
from podledger.deciders.jobs.observe.finish_time import finish_time_ms
from podledger.deciders.jobs.roster import Pod
from podledger.deciders.jobs.rows import Failure
from podledger.model.jobs_policy import MOST_REFUNDS


class StoredRefunds(BaseModel):
    job: str  # its UID, so that a copy of the manifest inherits nothing
    pods: dict[str, int | None]  # the index of each, by UID


def remember_failure(job: Job, pod: Pod) -> None:
    view = pod.view
    if not (job.keeps_trails and view.phase == "Failed" and view.node and job.has_place_for(pod)):
        return
    index, finished_at_ms = view.index if job.spec.indexed else None, finish_time_ms(view)
    was_killed = view.deleted_at_ms is not None and view.deleted_at_ms <= finished_at_ms
    if was_killed or not _is_of_use(job, index):
        return
    is_counted = pod.row.outcome in ("failed", "excused") and judge(job, view).action == "Count"
    refundable = is_counted and counts_against_node(view)
    failure = Failure(view.uid, view.name, view.node, finished_at_ms, refundable)
    job.trails.add(job.ref.uid, index, failure)


def forget_failures(job: Job, index: int) -> None:
    """Call this when an index has been decided."""
    if job.keeps_trails and not _is_of_use(job, index):
        job.trails.drop(job.ref.uid, index)


def review_refunds(job: Job) -> None:
    """Call this when more may be due: a node has become suspect, or the cap may have risen."""
    if _refunds_left(job):
        for index in job.trails.indexes(job.ref.uid):
            report_refunds(job, index, grant_refunds(job, index))


def grant_refunds(job: Job, index: int | None) -> list[Failure]:
    left, refunds = _refunds_left(job), job.row.refunds
    if not left or not _is_of_use(job, index):
        return []
    due = (each for each in job.trails.blamed(job.ref.uid, index) if each.pod_uid not in refunds)
    granted = list(islice(due, left))
    refunds.update((each.pod_uid, index) for each in granted)
    return granted


def report_refunds(job: Job, index: int | None, granted: Iterable[Failure]) -> None:
    for failure in granted:
        if job.per_index and index is not None:
            whose, limit = f"index {index}", job.index_limit(index)
        else:
            whose, limit = "the Job", job.backoff_limit
        given, most = len(job.row.refunds), job.policy.max_refunds
        message = (
            f"Pod {failure.pod} failed on suspect node {failure.node}, so its retry is given back: "
            f"the backoff limit of {whose} is now {limit} ({given} of {most} refunds used)"
        )
        job.voice.decision(
            job.ref,
            "refund",
            "NodeSuspect",
            message,
            pod=failure.pod,
            pod_uid=failure.pod_uid,
            node=failure.node,
            index=index,
            limit=limit,
            refunds=given,
            max_refunds=most,
        )
        job.voice.notice(job.ref, "RetryRefunded", message)


def absorb_refunds(job: Job) -> None:
    """Those stored on the Job stand. Ours that it lacks are kept while the cap has room."""
    stored, ours = _stored_refunds(job), job.row.refunds
    if stored.keys() - ours.keys():
        unwritten = (each for each in ours.items() if each[0] not in stored)
        room = max(0, job.policy.max_refunds - len(stored))
        job.row.refunds = stored | dict(islice(unwritten, room))


def refunds_text(job: Job) -> str | None:
    refunds = job.row.refunds
    return StoredRefunds(job=job.ref.uid, pods=refunds).model_dump_json() if refunds else None


def _stored_refunds(job: Job) -> dict[str, int | None]:
    if job.status.refunds is None or not job.view.managed:
        return {}
    try:
        stored = StoredRefunds.model_validate_json(job.status.refunds)
    except ValidationError:
        return {}  # the next status write replaces it
    return dict(islice(stored.pods.items(), MOST_REFUNDS)) if stored.job == job.ref.uid else {}


def _refunds_left(job: Job) -> int:
    if not job.keeps_trails or job.row.verdict:
        return 0
    return max(0, job.policy.max_refunds - len(job.row.refunds))


def _is_of_use(job: Job, index: int | None) -> bool:
    """The failures of a completed index still count against a limit that all indexes share."""
    if index is None or not job.is_decided(index):
        return True
    return not job.per_index and _refunds_left(job) > 0
