"""Where a Job's pods have failed: what retries avoid, and what refunds are worked out from."""

from __future__ import annotations

from collections.abc import Callable

from podledger.deciders.frame.label_index import Groups
from podledger.deciders.frame.tables import Store
from podledger.deciders.jobs.rows import Failure, Trail
from podledger.model.jobs_policy import MOST_REFUNDS

MOST_AVOIDED = 8


class Trails:
    """One for each index that has failed, or for the whole of a NonIndexed Job."""

    def __init__(self, store: Store, blames: Callable[[str, int], bool]) -> None:
        """`blames` says whether a failure on this node, at this time, is laid on the node."""
        self._table, self._blames = store.table("jobs.trail", Trail), blames
        self._by_job = Groups()

    def rebuild(self) -> None:
        self._by_job = Groups()
        for key, trail in self._table.rows.items():
            self._by_job.add(trail.job_uid, key)

    def add(self, job_uid: str, index: int | None, failure: Failure) -> None:
        key = _key(job_uid, index)
        trail = self._table.get(key) or Trail(job_uid, index)
        if any(each.pod_uid == failure.pod_uid for each in trail.failures):
            return
        in_order = sorted((*trail.failures, failure), key=lambda each: each.finished_at_ms)
        trail.failures = tuple(in_order[-MOST_REFUNDS:])
        self._table.put(key, trail)
        self._by_job.add(job_uid, key)

    def drop(self, job_uid: str, index: int | None) -> None:
        key = _key(job_uid, index)
        self._table.drop(key)
        self._by_job.discard(job_uid, key)

    def drop_all(self, job_uid: str) -> None:
        for index in self.indexes(job_uid):
            self.drop(job_uid, index)

    def jobs(self) -> set[str]:
        return {trail.job_uid for trail in self._table.rows.values()}

    def indexes(self, job_uid: str) -> list[int | None]:
        found = (self._table.rows[key].index for key in self._by_job[job_uid])
        return sorted(found, key=lambda index: index or 0)

    def nodes_to_avoid(self, job_uid: str, index: int | None) -> tuple[str, ...]:
        """The latest first."""
        nodes = dict.fromkeys(each.node for each in reversed(self._failures(job_uid, index)))
        return tuple(nodes)[:MOST_AVOIDED]

    def blamed(self, job_uid: str, index: int | None) -> list[Failure]:
        return [
            each
            for each in self._failures(job_uid, index)
            if each.refundable and self._blames(each.node, each.finished_at_ms)
        ]

    def _failures(self, job_uid: str, index: int | None) -> tuple[Failure, ...]:
        trail = self._table.get(_key(job_uid, index))
        return trail.failures if trail else ()


def _key(job_uid: str, index: int | None) -> str:
    return job_uid if index is None else f"{job_uid}/{index}"
