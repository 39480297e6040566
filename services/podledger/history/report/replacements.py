"""Pairs each failed pod of a Job with the pod that took its place, and says when that was due."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

NO_INDEX = -1
BATCH_MS = 1000  # the stock controller gathers changes for this long before it acts

# Where something stands among a Job's pods: a creation time, and how many had been seen.
Place = tuple[int, int]


class Ending(NamedTuple):
    place: Place
    at_ms: int
    pod: str | None  # None for a success
    rank: int | None
    due_at_ms: int


class Replacement(NamedTuple):
    failed_pod: str
    rank: int | None
    due_at_ms: int
    created_at_ms: int | None


@dataclass(slots=True)
class Succession:
    created_at_ms: array[int] = field(default_factory=lambda: array("q"))
    indexes: array[int] = field(default_factory=lambda: array("q"))
    latest_ms: int = 0
    endings: list[Ending] = field(default_factory=list)

    def created(self, at_ms: int, index: int | None) -> None:
        self.created_at_ms.append(at_ms)
        self.indexes.append(NO_INDEX if index is None else index)
        self.latest_ms = max(self.latest_ms, at_ms)

    def failed(
        self, pod: str, index: int | None, at_ms: int, due_at_ms: int, *, was_watched: bool
    ) -> None:
        place = self._here if was_watched else (at_ms + 1, 0)
        self.endings.append(Ending(place, at_ms, pod, index, due_at_ms))

    def succeeded(self, at_ms: int, *, was_watched: bool) -> None:
        if not was_watched:
            self.endings.append(Ending((at_ms, 0), at_ms, None, None, at_ms))
        elif self.endings and self.endings[-1].pod:
            self.endings.append(Ending(self._here, at_ms, None, None, at_ms))

    @property
    def _here(self) -> Place:
        return self.latest_ms, len(self.created_at_ms)

    def replacements(self, *, indexed: bool, per_index: bool, gave_up: bool) -> list[Replacement]:
        """`gave_up` means that the last failure ended the Job, so nothing was due after it."""
        endings = sorted(self.endings, key=lambda each: each.place)
        failures = [number for number, each in enumerate(endings) if each.pod]
        successors = self._successors(endings, failures, indexed)
        if gave_up and failures and successors[failures[-1]] is None:
            del endings[failures.pop() :]
        backoff = _Backoff(endings)
        replacements = []
        for number in failures:
            failure, successor = endings[number], successors[number]
            due_at_ms = failure.due_at_ms if per_index else backoff.end_ms(number, successor)
            created_at_ms = successor[0] if successor else None
            replacements.append(
                Replacement(failure.pod or "", failure.rank, due_at_ms, created_at_ms)
            )
        return replacements

    def _successors(
        self, endings: list[Ending], failures: list[int], indexed: bool
    ) -> dict[int, Place | None]:
        """Each failure takes the first later pod, of its index, that no other has taken."""
        places: defaultdict[int | None, list[Place]] = defaultdict(list)
        for number, at_ms in enumerate(self.created_at_ms if failures else ()):
            places[self.indexes[number] if indexed else None].append((at_ms, number))
        for some in places.values():
            some.sort()
        taken: dict[int | None, int] = {}
        successors: dict[int, Place | None] = {}
        for number in failures:
            group = endings[number].rank if indexed else None
            found = bisect_left(places[group], endings[number].place, taken.get(group, 0))
            successors[number] = places[group][found] if found < len(places[group]) else None
            taken[group] = found + 1
        return successors


class _Backoff:
    """One delay holds back all of a Job's pods. A failure renews it and a success ends it."""

    def __init__(self, endings: list[Ending]) -> None:
        self._places = [each.place for each in endings]
        self._ends_ms: list[int] = []  # as it stood after each ending
        for each in endings:
            earlier = self._ends_ms[-1:] if each.pod is None else []
            self._ends_ms.append(min([each.due_at_ms, *earlier]))
        self._last_in_wait = list(range(len(endings)))
        for number in reversed(range(len(endings) - 1)):
            if endings[number + 1].at_ms <= self._ends_ms[number] + BATCH_MS:
                self._last_in_wait[number] = self._last_in_wait[number + 1]

    def end_ms(self, number: int, successor: Place | None) -> int:
        last = self._last_in_wait[number]
        if successor:
            last = min(last, bisect_right(self._places, successor) - 1)
        return self._ends_ms[last]
