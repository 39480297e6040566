"""Timers: at most one for each decider and key, kept in rows and fired by ticks."""

from __future__ import annotations

from dataclasses import dataclass

from sortedcontainers import SortedList

from podledger.deciders.frame.tables import Store


@dataclass(slots=True)
class Timer:
    decider: str
    key: str
    at_ms: int
    trace: str | None


class Timers:
    def __init__(self, store: Store) -> None:
        self._table = store.table("timer", Timer)
        self._queue: SortedList[tuple[int, str]] = SortedList()
        self.earliest_ms: int | None = None

    def rebuild(self) -> None:
        self._queue = SortedList((row.at_ms, name) for name, row in self._table.rows.items())
        self._find_earliest()

    def set(self, decider: str, key: str, at_ms: int | None, trace: str | None) -> None:
        name = f"{decider}/{key}"
        old = self._table.get(name)
        if at_ms == (old and old.at_ms):
            return
        if old:
            self._queue.remove((old.at_ms, name))
        if at_ms is None:
            self._table.drop(name)
        else:
            self._table.put(name, Timer(decider, key, at_ms, trace))
            self._queue.add((at_ms, name))
        self._find_earliest()

    def at_ms(self, decider: str, key: str) -> int | None:
        timer = self._table.get(f"{decider}/{key}")
        return timer.at_ms if timer else None

    def take_due(self, now_ms: int) -> list[Timer]:
        due = [self._table.rows[name] for _, name in self._queue.irange(maximum=(now_ms + 1, ""))]
        for timer in due:
            self.set(timer.decider, timer.key, None, None)
        return due

    def clear(self) -> None:
        for name in list(self._table.rows):
            self._table.drop(name)
        self.rebuild()

    def _find_earliest(self) -> None:
        self.earliest_ms = self._queue[0][0] if self._queue else None
