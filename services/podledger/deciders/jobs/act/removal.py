"""Chooses the pods that a Job has too many of."""

from __future__ import annotations

from heapq import nsmallest

from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.roster import Pod

PHASE_WORTH = {"Pending": 0, "Unknown": 1, "Running": 2}


def remove_surplus(job: Job) -> None:
    surplus = len(job.roster.spared) - job.wanted
    # A pod on its way would be the first to go, so a scale-down waits for it.
    if surplus <= 0 or job.closed or (job.creating and not job.spec.suspend):
        return
    for pod in nsmallest(surplus, job.roster.spared.values(), key=_worth):
        _doom(job, pod, "Suspended" if job.spec.suspend else "TooManyPods")


def remove_if_misplaced(job: Job, pod: Pod) -> None:
    """An Indexed Job has one pod for each index that is still to be run, and no other."""
    index = pod.view.index
    if not job.spec.indexed or job.closed or not pod.presence.spared:
        return
    if index is None or not job.has_place_for(pod):
        _doom(job, pod, "IndexOutOfRange")
    elif job.is_decided(index):
        _doom(job, pod, "IndexDecided")
    elif len(job.roster.by_index[index]) > 1:
        twins = [each for each in job.roster.at_index(index) if each.presence.spared]
        for twin in sorted(twins, key=_worth)[:-1]:
            _doom(job, twin, "DuplicateIndex")


def _doom(job: Job, pod: Pod, reason: str) -> None:
    view = pod.view
    job.voice.decision(
        job.ref,
        "remove",
        reason,
        f"Remove pod {view.name}",
        pod=view.name,
        index=view.index,
        wanted=job.wanted,
    )
    pod.row.doomed = True
    job.save(pod)


def _worth(pod: Pod) -> tuple[object, ...]:
    """The pod that has come least far sorts first."""
    view = pod.view
    ready_since_ms = view.ready_changed_at_ms if view.ready else None
    return (
        view.node is not None,
        PHASE_WORTH.get(view.phase, 0),
        view.ready,
        ready_since_ms is not None,
        -(ready_since_ms or 0),
        -_most_restarts(pod, "main"),
        -_most_restarts(pod, "sidecar"),
        -view.created_at_ms,
        -(view.serial or 0),
        view.uid,
    )


def _most_restarts(pod: Pod, role: str) -> int:
    return max((each.restarts for each in pod.view.containers if each.role == role), default=0)
