"""Running sums of in-place restarts, so that no event costs a walk over a job's pods."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from podledger.model import names
from podledger.model.views import TRAINING_KINDS, PodView, TrainingJobView


class Restarts(NamedTuple):
    total: int
    pending: int  # the part in Pending pods, which the training operator does not count


class Tally:
    def __init__(self) -> None:
        self._sums: dict[str, Counter[tuple[str, str]]] = {}  # by job UID, then role and phase

    def count(self, pod: PodView, sign: int) -> None:
        """Adds the restarts of a training job's pod, or with a sign of -1 takes them away."""
        restarts = sum(container.restarts for container in pod.containers)
        # A pod that is being deleted belongs to a run that is over, as after a suspension.
        is_active = pod.phase in ("Running", "Pending") and pod.deleted_at_ms is None
        if pod.owner and restarts and is_active:
            sums = self._sums.setdefault(pod.owner.uid, Counter())
            key = pod.labels.get(names.REPLICA_TYPE, "").lower(), pod.phase
            sums[key] += sign * restarts
            if not sums[key]:
                del sums[key]
            if not sums:
                del self._sums[pod.owner.uid]

    def of(self, job: TrainingJobView) -> Restarts:
        sums = self._sums.get(job.uid) or Counter()
        pending = sum(sums[role, "Pending"] for role in job.restarting_roles)
        running = sum(sums[role, "Running"] for role in job.restarting_roles)
        return Restarts(running + pending, pending)


def is_replica(pod: PodView) -> bool:
    return pod.owner is not None and pod.owner.kind in TRAINING_KINDS


def is_past_limit(restarts: int, limit: int | None) -> bool:
    return limit is not None and restarts >= max(limit, 1)
