"""Which indexes of an Indexed Job can have a pod now, without a scan of them all."""

from __future__ import annotations

from collections.abc import Iterator

from sortedcontainers import SortedList

from podledger.model.indexes import IndexSet


class IndexBoard:
    def __init__(self, *decided: IndexSet) -> None:
        self.blocked = IndexSet()  # decided, occupied, or in backoff
        for indexes in decided:
            self.blocked.update(indexes)
        self._due_at_ms: dict[int, int] = {}
        self._waiting: SortedList[int] = SortedList()
        self._by_due: SortedList[tuple[int, int]] = SortedList()

    def mark(self, index: int, *, taken: bool, due_at_ms: int | None = None) -> None:
        if (old_ms := self._due_at_ms.pop(index, None)) is not None:
            self._waiting.remove(index)
            self._by_due.remove((old_ms, index))
        if not taken and due_at_ms is not None:
            self._due_at_ms[index] = due_at_ms
            self._waiting.add(index)
            self._by_due.add((due_at_ms, index))
        blocked = taken or due_at_ms is not None
        if blocked != (index in self.blocked):
            (self.blocked.add if blocked else self.blocked.discard)(index)

    def advance(self, now_ms: int) -> None:
        while self._by_due and self._by_due[0][0] <= now_ms:
            self.mark(self._by_due[0][1], taken=False)

    @property
    def next_due(self) -> tuple[int, int] | None:
        """The time and the index of the backoff that ends first."""
        return self._by_due[0] if self._by_due else None

    def startable(self, room: int, completions: int) -> Iterator[int]:
        """The lowest pending indexes. One in backoff keeps its place: higher ones do not pass."""
        for chosen, index in enumerate(self.blocked.missing_below(completions)):
            if chosen + self._waiting.bisect_left(index) >= room:
                return
            yield index
