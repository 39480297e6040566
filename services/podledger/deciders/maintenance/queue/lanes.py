"""The waiting requests in rank order, kept so that neither a pick nor a change scans them.

Requests that the same limits apply to share a lane, so a gate is asked once a lane. Within a lane
each requestor has a list, so a change of its points moves one entry and not all its requests.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from sortedcontainers import SortedList

from podledger.deciders.frame.wait import Wait
from podledger.deciders.maintenance.census import PoolKey


class LaneKey(NamedTuple):
    pools: tuple[PoolKey, ...]
    unavailable: bool  # the node is out of service already, so starting it costs no headroom


class Entry(NamedTuple):
    """Sorts best first."""

    negated_points: int
    created_at_ms: int
    node: str
    requestor: str
    name: str
    uid: str


class Lane:
    def __init__(self) -> None:
        self.by_requestor: dict[str, SortedList[Entry]] = {}
        self.heads: SortedList[Entry] = SortedList()  # with their requestors' points added
        self.wait: Wait | None = None
        self.is_new = True  # `wait` has yet to be worked out

    def __iter__(self) -> Iterator[Entry]:
        return (entry for entries in self.by_requestor.values() for entry in entries)


class Lanes:
    def __init__(self) -> None:
        self.lanes: dict[LaneKey, Lane] = {}
        self.places: dict[str, tuple[LaneKey, Entry]] = {}  # by request UID
        self._points: dict[str, int] = {}  # by requestor
        self._lanes_of: dict[str, set[LaneKey]] = {}

    def add(self, key: LaneKey, entry: Entry) -> None:
        lane = self.lanes.get(key) or self.lanes.setdefault(key, Lane())
        self.places[entry.uid] = key, entry
        self._lift_head(lane, entry.requestor)
        lane.by_requestor.setdefault(entry.requestor, SortedList()).add(entry)
        self._lanes_of.setdefault(entry.requestor, set()).add(key)
        self._set_head(lane, entry.requestor)

    def remove(self, uid: str) -> None:
        key, entry = self.places.pop(uid)
        lane, requestor = self.lanes[key], entry.requestor
        self._lift_head(lane, requestor)
        lane.by_requestor[requestor].remove(entry)
        if lane.by_requestor[requestor]:
            self._set_head(lane, requestor)
            return
        del lane.by_requestor[requestor]
        self._lanes_of[requestor].remove(key)
        if not self._lanes_of[requestor]:
            del self._lanes_of[requestor]
        if not lane.by_requestor:
            del self.lanes[key]

    def set_points(self, requestor: str, points: int) -> None:
        if points == self._points.get(requestor, 0):
            return
        lanes = [self.lanes[key] for key in self._lanes_of.get(requestor, ())]
        for lane in lanes:
            self._lift_head(lane, requestor)
        self._points[requestor] = points
        if not points:
            del self._points[requestor]
        for lane in lanes:
            self._set_head(lane, requestor)

    def _head(self, lane: Lane, requestor: str) -> Entry:
        entry = lane.by_requestor[requestor][0]
        return Entry(entry.negated_points - self._points.get(requestor, 0), *entry[1:])

    def _lift_head(self, lane: Lane, requestor: str) -> None:
        if requestor in lane.by_requestor:
            lane.heads.remove(self._head(lane, requestor))

    def _set_head(self, lane: Lane, requestor: str) -> None:
        lane.heads.add(self._head(lane, requestor))
