"""Attempts that are running well. They have no outcome yet, but each second is evidence."""

from __future__ import annotations

from itertools import islice

from sortedcontainers import SortedList

from podledger.deciders.attempts.decider import AttemptsDecider
from podledger.deciders.frame.facts import Known
from podledger.deciders.frame.label_index import Groups
from podledger.model.views import PodView

MOST_LOOKED_AT = 4

Entry = tuple[str, int, str, str, bool]  # its owner's UID, its start, UID, node, and if it has GPUs


class Running:
    def __init__(self, attempts: AttemptsDecider) -> None:
        self._attempts = attempts
        self._entries: dict[str, Entry] = {}
        self._by_owner: SortedList[Entry] = SortedList()
        self._by_node = Groups()

    def see(self, known: Known[PodView]) -> None:
        uid = known.view.uid
        old, new = self._entries.get(uid), self._entry_of(known)
        if old == new:
            return
        if old:
            del self._entries[uid]
            self._by_owner.remove(old)
            self._by_node.discard(old[3], uid)
        if new:
            self._entries[uid] = new
            self._by_owner.add(new)
            self._by_node.add(new[3], uid)

    def any_elsewhere(self, owner_uid: str, node: str, started_by_ms: int) -> bool:
        first, last = (owner_uid, 0, "", "", False), (owner_uid, started_by_ms + 1, "", "", False)
        oldest = self._by_owner.irange(first, last)
        return any(entry[3] != node for entry in islice(oldest, MOST_LOOKED_AT))

    def on(self, node: str) -> list[tuple[int, bool]]:
        """When each started, and whether it has GPUs. In no particular order."""
        return [
            (entry[1], entry[4]) for entry in map(self._entries.__getitem__, self._by_node[node])
        ]

    def _entry_of(self, known: Known[PodView]) -> Entry | None:
        pod = known.view
        if pod.phase != "Running" or known.gone or pod.deleted_at_ms is not None:
            return None
        owner = self._attempts.subject_of(pod.uid)
        if not (owner and pod.node and pod.started_at_ms):
            return None
        if any(each.restarts for each in pod.containers):
            return None
        return owner.uid, pod.started_at_ms, pod.uid, pod.node, bool(pod.gpus)
