"""Finds the rows of a table that have grown old, without a timer for each."""

from __future__ import annotations

from collections.abc import Callable
from heapq import heapify, heappop, heappush
from typing import Generic, TypeVar

from podledger.deciders.frame.tables import Table

Row = TypeVar("Row")


class Expiry(Generic[Row]):
    """A row's time may move later unannounced, and the row may be dropped unannounced."""

    def __init__(self, table: Table[Row], expires_at_ms: Callable[[Row], int]) -> None:
        self._table, self._expires_at_ms = table, expires_at_ms
        self._heap: list[tuple[int, str]] = []

    def rebuild(self) -> None:
        self._heap = [(self._expires_at_ms(row), key) for key, row in self._table.rows.items()]
        heapify(self._heap)

    def watch(self, key: str) -> None:
        heappush(self._heap, (self._expires_at_ms(self._table.rows[key]), key))
        if len(self._heap) > 2 * len(self._table.rows) + 1000:
            self.rebuild()  # most entries are of rows that are gone

    def due(self, now_ms: int) -> list[str]:
        """These are watched no longer."""
        due = set()
        while self._heap and self._heap[0][0] <= now_ms:
            _, key = heappop(self._heap)
            if (row := self._table.get(key)) is None:
                continue
            if self._expires_at_ms(row) <= now_ms:
                due.add(key)
            else:
                heappush(self._heap, (self._expires_at_ms(row), key))
        return sorted(due)
