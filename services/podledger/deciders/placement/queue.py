"""The pods that wait, kept so that one failure speaks for all that are alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, NamedTuple

import orjson
from sortedcontainers import SortedList

from podledger.deciders.placement.fitting.need import Need, demands_of
from podledger.deciders.placement.fitting.peers import PER_POD_LABELS, is_discerning
from podledger.deciders.placement.gangs import gang_key_of
from podledger.model.demands import Demands, PodTerm
from podledger.model.views import PodView


class Entry(NamedTuple):
    """Sorts oldest first."""

    created_at_ms: int
    name: str
    uid: str


BEGINNING = Entry(-(2**63), "", "")


class Cohort:
    """Pods that fit on the same nodes. A nominated pod is alone in its cohort."""

    def __init__(self, key: bytes, pod: PodView, *, is_nominated: bool) -> None:
        self.key, self.is_nominated = key, is_nominated
        self.sample, self.gang = Need(pod), gang_key_of(pod)
        demands = self.sample.demands
        self.shape = self.sample.shape + orjson.dumps(
            (demands.priority, demands.preempts, is_nominated)
        )
        self.entries: SortedList[Entry] = SortedList()


def rules_about_peers(demands: Demands) -> tuple[PodTerm, ...]:
    return (*demands.near, *demands.apart, *(each.term for each in demands.spread if each.is_hard))


class Queue:
    def __init__(self) -> None:
        self.cohorts: dict[bytes, Cohort] = {}
        # A shape is all that says whether one node could have room for a pod.
        self.by_shape: dict[bytes, set[Cohort]] = {}
        self.gangs_by_shape: dict[bytes, set[Cohort]] = {}
        self._heads: SortedList[tuple[bytes, Entry]] = SortedList()  # of the cohorts of no gang
        self.by_gang: dict[str, set[Cohort]] = {}
        self.by_claim: dict[tuple[str, str], set[Cohort]] = {}
        self.sociable: set[Cohort] = set()  # those with rules about other pods
        self.places: dict[str, tuple[Cohort, Entry]] = {}  # by pod UID

    def file(self, pod: PodView, *, is_nominated: bool) -> bool:
        """Returns whether the pod is new to its cohort."""
        demands = demands_of(pod)
        labels = sorted(pod.labels.items())
        if not any(map(is_discerning, rules_about_peers(demands))):
            labels = [label for label in labels if label[0] not in PER_POD_LABELS]
        key = orjson.dumps((demands, pod.namespace, labels, pod.gang, is_nominated and pod.uid))
        if pod.uid in self.places and self.places[pod.uid][0].key == key:
            return False
        self.remove(pod.uid)
        cohort = self.cohorts.get(key)
        if cohort is None:
            cohort = self.cohorts[key] = Cohort(key, pod, is_nominated=is_nominated)
            for index, name in self._listings(cohort):
                index.setdefault(name, set()).add(cohort)
            if rules_about_peers(demands):
                self.sociable.add(cohort)
        entry = Entry(pod.created_at_ms, pod.name, pod.uid)
        self._list_head(cohort, self._heads.remove)
        cohort.entries.add(entry)
        self._list_head(cohort, self._heads.add)
        self.places[pod.uid] = cohort, entry
        return True

    def remove(self, uid: str) -> None:
        if uid not in self.places:
            return
        cohort, entry = self.places.pop(uid)
        self._list_head(cohort, self._heads.remove)
        cohort.entries.remove(entry)
        self._list_head(cohort, self._heads.add)
        if cohort.entries:
            return
        del self.cohorts[cohort.key]
        self.sociable.discard(cohort)
        for index, name in self._listings(cohort):
            index[name].remove(cohort)
            if not index[name]:
                del index[name]

    def oldest(self, shape: bytes, count: int, since: Entry = BEGINNING) -> list[Cohort]:
        """The first cohorts of this shape that belong to no gang."""
        heads = islice(self._heads.irange((shape, since)), count)
        return [self.places[entry.uid][0] for its_shape, entry in heads if its_shape == shape]

    def _list_head(self, cohort: Cohort, change: Callable[[tuple[bytes, Entry]], None]) -> None:
        if cohort.entries and not cohort.gang:
            change((cohort.shape, cohort.entries[0]))

    def _listings(self, cohort: Cohort) -> Iterable[tuple[dict[Any, set[Cohort]], object]]:
        yield self.by_shape, cohort.shape
        if cohort.gang:
            yield self.by_gang, cohort.gang
            yield self.gangs_by_shape, cohort.shape
        for claim in set(cohort.sample.demands.claims):
            yield self.by_claim, (cohort.sample.pod.namespace, claim)
