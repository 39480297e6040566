"""Reuses a costly answer for a while, so that a page left open takes a small share of a core."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable
from typing import NamedTuple

from podledger.viewer.past import Json

CHEAP_S = 0.05
REUSED_FOR_TIMES_ITS_COST = 20
MOST_KEPT = 16


class _Kept(NamedTuple):
    answer: Json
    made_at_s: float
    until_s: float


class Paced:
    def __init__(self) -> None:
        self._kept: dict[Hashable, _Kept] = {}

    def get(self, key: Hashable, work: Callable[[], Json]) -> tuple[Json, int]:
        """The answer, and its age in milliseconds."""
        now_s = time.monotonic()
        self._kept = {key: kept for key, kept in self._kept.items() if kept.until_s > now_s}
        if kept := self._kept.get(key):
            return kept.answer, int(1000 * (now_s - kept.made_at_s))
        began_s = time.thread_time()
        answer = work()
        cost_s = time.thread_time() - began_s
        if cost_s > CHEAP_S and len(self._kept) < MOST_KEPT:
            until_s = time.monotonic() + REUSED_FOR_TIMES_ITS_COST * cost_s
            self._kept[key] = _Kept(answer, now_s, until_s)
        return answer, 0
