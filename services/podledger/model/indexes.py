"""Sets of completion indexes, kept as runs so that their cost follows their text."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(slots=True)
class IndexSet:
    # Ascending: the first index of a run, one past its last, the first of the next, ...
    bounds: list[int] = field(default_factory=list)
    size: int = 0

    @classmethod
    def parse(cls, text: str | None) -> IndexSet:
        """Reads `1,3-5`. Like Kubernetes, it passes over a part that makes no sense."""
        indexes = cls()
        for part in (text or "").split(","):
            first, _, last = part.partition("-")
            if first.isdecimal() and (last or first).isdecimal():
                indexes.add_run(int(first), int(last or first) + 1)
        return indexes

    def __len__(self) -> int:
        return self.size

    def __contains__(self, index: int) -> bool:
        return bisect_right(self.bounds, index) % 2 == 1

    def __str__(self) -> str:
        parts = []
        for start, end in self.runs():
            if end - start == 1:
                parts.append(f"{start}")
            else:
                parts.append(f"{start},{start + 1}" if end - start == 2 else f"{start}-{end - 1}")
        return ",".join(parts)

    def runs(self) -> Iterator[tuple[int, int]]:
        return zip(self.bounds[::2], self.bounds[1::2], strict=True)

    def add(self, index: int) -> None:
        self.add_run(index, index + 1)

    def add_run(self, start: int, end: int) -> None:
        self._paint(start, end, inside=True)

    def update(self, other: IndexSet) -> None:
        for start, end in other.runs():
            self.add_run(start, end)

    def discard(self, index: int) -> None:
        self._paint(index, index + 1, inside=False)

    def cut(self, limit: int) -> None:
        """Drop every index from `limit` up."""
        if self.bounds:
            self._paint(limit, self.bounds[-1], inside=False)

    def count_between(self, start: int, end: int) -> int:
        low, high = bisect_right(self.bounds, start), bisect_left(self.bounds, end)
        edges = [start] * (low % 2) + self.bounds[low:high] + [end] * (high % 2)
        return sum(edges[1::2]) - sum(edges[::2])

    def missing_below(self, limit: int) -> Iterator[int]:
        """The indexes that are not in the set, lowest first."""
        start = 0
        for position in range(0, len(self.bounds), 2):
            yield from range(start, min(self.bounds[position], limit))
            start = self.bounds[position + 1]
        yield from range(start, limit)

    def _paint(self, start: int, end: int, *, inside: bool) -> None:
        if start >= end:
            return
        if inside and (not self.bounds or start > self.bounds[-1]):  # as when parsing
            self.bounds += start, end
            self.size += end - start
            return
        self.size += (end - start) * inside - self.count_between(start, end)
        low, high = bisect_left(self.bounds, start), bisect_right(self.bounds, end)
        self.bounds[low:high] = [start] * (low % 2 != inside) + [end] * (high % 2 != inside)
