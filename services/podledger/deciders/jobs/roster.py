"""A Job's pods, with running totals so that no event needs a scan of them."""

from __future__ import annotations

from typing import Literal, NamedTuple

from sortedcontainers import SortedList

from podledger.deciders.frame.facts import Known
from podledger.deciders.frame.retry import not_before_ms
from podledger.deciders.jobs.rows import PodRow
from podledger.model.views import PodView

Chore = Literal["adopt", "release", "delete"]


class Presence(NamedTuple):
    """What one pod adds to the totals that every Job has."""

    active: bool = False
    ready: bool = False
    terminating: bool = False
    spared: bool = False
    restarts: int = 0
    holds_index: int | None = None


class Debt(NamedTuple):
    """What one pod adds to the work left to do for a managed Job."""

    tracked: bool = False
    sent: bool = False
    owed: str | None = None
    listable: bool = False
    chore_at_ms: int | None = None


ABSENT, PAID = Presence(), Debt()


class Pod:
    __slots__ = ("active", "debt", "gone", "live", "presence", "row", "view")

    def __init__(self, known: Known[PodView], row: PodRow) -> None:
        self.row, self.presence, self.debt = row, ABSENT, PAID
        self.update(known)

    def update(self, known: Known[PodView]) -> None:
        self.view, self.gone = known.view, known.gone
        self.live = not self.gone and not self.view.finished
        self.active = self.live and self.view.deleted_at_ms is None

    @property
    def tracked(self) -> bool:
        return self.view.tracked and not self.gone

    @property
    def shows_how_it_ended(self) -> bool:
        """One that is deleted and let go may have been removed on purpose, which is no failure."""
        return self.row.counted or (self.view.finished and self.view.deleted_at_ms is None)

    @property
    def owed(self) -> bool:
        """Whether its outcome has yet to reach the Job's status."""
        return self.row.outcome in ("succeeded", "failed") and not self.row.counted


class Roster:
    def __init__(self) -> None:
        self.pods: dict[str, Pod] = {}
        self.active = self.ready = self.terminating = self.restarts = 0
        self.spared: dict[str, Pod] = {}  # active, and not about to be removed
        self.by_index: dict[int, dict[str, Pod]] = {}  # those live or awaiting a replacement

    def count(self, pod: Pod) -> None:
        view, live, active = pod.view, pod.live, pod.active
        restarts = 0
        if live and view.phase != "Unknown":
            for container in view.containers:
                restarts += container.restarts
        self.pods[view.uid] = pod
        self._replace(
            pod,
            Presence(
                active,
                active and view.ready,
                live and not active,
                active and not pod.row.doomed,
                restarts,
                view.index if live or pod.row.awaits_replacement else None,
            ),
        )

    def remove(self, pod: Pod) -> None:
        self._replace(pod, ABSENT)
        del self.pods[pod.view.uid]

    def at_index(self, index: int) -> list[Pod]:
        pods = self.by_index.get(index, {})
        return [pods[uid] for uid in sorted(pods)] if len(pods) > 1 else [*pods.values()]

    def _replace(self, pod: Pod, new: Presence) -> None:
        old, uid = pod.presence, pod.view.uid
        if new == old:
            return
        pod.presence = new
        self.active += new.active - old.active
        self.ready += new.ready - old.ready
        self.terminating += new.terminating - old.terminating
        self.restarts += new.restarts - old.restarts
        if new.spared:
            self.spared[uid] = pod
        elif old.spared:
            del self.spared[uid]
        if old.holds_index is not None:
            del self.by_index[old.holds_index][uid]
            if not self.by_index[old.holds_index]:
                del self.by_index[old.holds_index]
        if new.holds_index is not None:
            self.by_index.setdefault(new.holds_index, {})[uid] = pod


class Backlog:
    """For a managed Job: outcomes that its status lacks, and pods that need a write."""

    def __init__(self, *, indexed: bool, closed: bool, finished: bool) -> None:
        self._indexed, self._closed, self._finished = indexed, closed, finished
        self.tracked = self.sent = 0
        self.owed: dict[str, dict[str, Pod]] = {"succeeded": {}, "failed": {}}
        self.listable: SortedList[str] = SortedList()
        self.chores: SortedList[tuple[int, str]] = SortedList()  # by when each may be tried

    def chore(self, pod: Pod) -> Chore | None:
        """The order is a contract: the status has the outcome, the finalizer goes, the pod goes."""
        row = pod.row
        if pod.gone:
            return None
        if self._closed:
            return "release" if pod.tracked else "delete" if pod.active and self._finished else None
        if row.outcome is None and not row.doomed:
            # The stock controller strips the finalizer if it hears of a pod before its Job.
            return "adopt" if pod.active and not pod.tracked else None
        if pod.owed or row.awaits_replacement:
            return None
        return "release" if pod.tracked else "delete" if pod.active and row.doomed else None

    def count(self, pod: Pod) -> None:
        row, owed = pod.row, pod.owed
        by_index = self._indexed and row.outcome == "succeeded"
        self._replace(
            pod,
            Debt(
                pod.tracked,
                row.sent,
                row.outcome if owed else None,
                owed and not by_index and not row.awaits_replacement,
                not_before_ms(row.retry) if not row.sent and self.chore(pod) else None,
            ),
        )

    def remove(self, pod: Pod) -> None:
        self._replace(pod, PAID)

    def _replace(self, pod: Pod, new: Debt) -> None:
        old, uid = pod.debt, pod.view.uid
        if new == old:
            return
        pod.debt = new
        self.tracked += new.tracked - old.tracked
        self.sent += new.sent - old.sent
        if old.owed:
            del self.owed[old.owed][uid]
        if new.owed:
            self.owed[new.owed][uid] = pod
        if new.listable != old.listable:
            (self.listable.add if new.listable else self.listable.remove)(uid)
        if old.chore_at_ms is not None:
            self.chores.remove((old.chore_at_ms, uid))
        if new.chore_at_ms is not None:
            self.chores.add((new.chore_at_ms, uid))
