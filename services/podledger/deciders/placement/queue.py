"""The pods that wait, kept so that one failure speaks for all that are alike."""

from __future__ import annotations

from collections.abc import Iterable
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


class Cohort:
    """Pods that fit on the same nodes. A nominated pod is alone in its cohort."""

    def __init__(self, key: bytes, shape: bytes, pod: PodView, *, is_nominated: bool) -> None:
        self.key, self.shape, self.is_nominated = key, shape, is_nominated
        self.sample, self.gang = Need(pod), gang_key_of(pod)
        self.entries: SortedList[Entry] = SortedList()


def rules_about_peers(demands: Demands) -> tuple[PodTerm, ...]:
    return (*demands.near, *demands.apart, *(each.term for each in demands.spread if each.is_hard))


class Queue:
    def __init__(self) -> None:
        self.cohorts: dict[bytes, Cohort] = {}
        self.by_shape: dict[bytes, set[Cohort]] = {}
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
        shape = orjson.dumps((demands, is_nominated))
        key = shape + orjson.dumps((pod.namespace, labels, pod.gang, is_nominated and pod.uid))
        if pod.uid in self.places and self.places[pod.uid][0].key == key:
            return False
        self.remove(pod.uid)
        cohort = self.cohorts.get(key)
        if cohort is None:
            cohort = self.cohorts[key] = Cohort(key, shape, pod, is_nominated=is_nominated)
            for index, name in self._listings(cohort):
                index.setdefault(name, set()).add(cohort)
            if rules_about_peers(demands):
                self.sociable.add(cohort)
        entry = Entry(pod.created_at_ms, pod.name, pod.uid)
        cohort.entries.add(entry)
        self.places[pod.uid] = cohort, entry
        return True

    def remove(self, uid: str) -> None:
        if uid not in self.places:
            return
        cohort, entry = self.places.pop(uid)
        cohort.entries.remove(entry)
        if cohort.entries:
            return
        del self.cohorts[cohort.key]
        self.sociable.discard(cohort)
        for index, name in self._listings(cohort):
            index[name].remove(cohort)
            if not index[name]:
                del index[name]

    def _listings(self, cohort: Cohort) -> Iterable[tuple[dict[Any, set[Cohort]], object]]:
        yield self.by_shape, cohort.shape
        if cohort.gang:
            yield self.by_gang, cohort.gang
        for claim in set(cohort.sample.demands.claims):
            yield self.by_claim, (cohort.sample.pod.namespace, claim)
