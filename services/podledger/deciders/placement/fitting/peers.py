"""Counts the pods that affinity, anti-affinity and spread rules speak of, on each node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import orjson

from podledger.deciders.frame.label_index import Groups, SelectorIndex
from podledger.deciders.placement.fitting.need import demands_of
from podledger.deciders.placement.fitting.slots import Arrays, Slots, Vector
from podledger.model import names
from podledger.model.demands import PodTerm
from podledger.model.selectors import Selector
from podledger.model.views import PodView

Seat = tuple[PodView, int]
MOST_TALLIES, MOST_INDEXED_LABELS = 256, 16
# The labels in which the pods of one workload differ.
PER_POD_LABELS = frozenset(
    (
        names.COMPLETION_INDEX,
        names.REPLICA_INDEX,
        "apps.kubernetes.io/pod-index",
        "statefulset.kubernetes.io/pod-name",
    )
)


@dataclass(slots=True)
class Repeller:
    """A required anti-affinity term of pods that are seated."""

    term: PodTerm
    slots: Counter[int] = field(default_factory=Counter)


class Peers:
    def __init__(self, slots: Slots, seats: Mapping[str, Seat]) -> None:
        self.discerning = 0  # repellers that may treat the pods of one workload differently
        self._seats = seats
        self._namespaces: dict[str, Mapping[str, str]] = {}
        # Tallies and the index of labels are made when first asked for, and kept up from then on.
        self._counts = Arrays(slots)
        self._tallies: dict[str, tuple[tuple[PodTerm, ...], bool]] = {}
        self._tally_index = SelectorIndex()
        self._by_label: dict[str, Groups] = {}
        self._repellers: dict[str, Repeller] = {}
        self._repeller_index = SelectorIndex()

    @property
    def has_repellers(self) -> bool:
        return bool(self._repellers)

    def see_namespace(self, name: str, labels: Mapping[str, str] | None) -> None:
        self._namespaces.pop(name, None)
        if labels is not None:
            self._namespaces[name] = labels
        self._drop_tallies()

    def matches(self, term: PodTerm, pod: PodView) -> bool:
        if term.selector is None or not term.selector.matches(pod.labels):
            return False
        if pod.namespace in term.namespaces:
            return True
        selector = term.namespace_selector
        return selector is not None and selector.matches(self._namespaces.get(pod.namespace, {}))

    def count(self, pod: PodView, slot: int, sign: int) -> None:
        for key, groups in self._by_label.items():
            if key in pod.labels:
                (groups.add if sign > 0 else groups.discard)(pod.labels[key], pod.uid)
        for name in self._tally_index.matching("", pod.labels) if self._tallies else ():
            if self._is_counted(pod, *self._tallies[name]):
                self._counts[name][slot] += sign
        for term in demands_of(pod).apart:
            self._count_repeller(term, slot, sign)

    def tally(self, terms: tuple[PodTerm, ...], *, with_terminating: bool = True) -> Vector:
        """The pods on each node that match all these terms."""
        name = orjson.dumps((terms, with_terminating)).decode()
        if name not in self._tallies:
            if len(self._tallies) >= MOST_TALLIES:
                self._drop_tallies()
            self._tallies[name], counts = (terms, with_terminating), self._counts[name]
            if selector := terms[0].selector:
                self._tally_index.add(name, "", selector)
                for pod, slot in map(self._seats.__getitem__, self._candidates(selector)):
                    counts[slot] += self._is_counted(pod, terms, with_terminating)
        return self._counts[name]

    def repellers_of(self, pod: PodView) -> list[Repeller]:
        if not self._repellers:
            return []
        found = map(self._repellers.__getitem__, self._repeller_index.matching("", pod.labels))
        return [each for each in found if self.matches(each.term, pod)]

    def _is_counted(self, pod: PodView, terms: Iterable[PodTerm], with_terminating: bool) -> bool:
        is_there = with_terminating or pod.deleted_at_ms is None
        return is_there and all(self.matches(term, pod) for term in terms)

    def _candidates(self, selector: Selector) -> Iterable[str]:
        choices = [(key, (value,)) for key, value in selector.labels.items()]
        among = [(each.key, each.values) for each in selector.requirements if each.operator == "In"]
        for key, values in (*choices, *among):
            if key in self._by_label or len(self._by_label) < MOST_INDEXED_LABELS:
                return set[str]().union(*map(self._indexed(key).__getitem__, values))
        return self._seats

    def _indexed(self, key: str) -> Groups:
        if key not in self._by_label:
            groups = self._by_label[key] = Groups()
            for pod, _ in self._seats.values():
                if key in pod.labels:
                    groups.add(pod.labels[key], pod.uid)
        return self._by_label[key]

    def _drop_tallies(self) -> None:
        self._tallies.clear()
        self._counts.clear()
        self._tally_index = SelectorIndex()

    def _count_repeller(self, term: PodTerm, slot: int, sign: int) -> None:
        if term.selector is None:
            return
        name = orjson.dumps(term).decode()
        if name not in self._repellers:
            self._repellers[name] = Repeller(term)
            self._repeller_index.add(name, "", term.selector)
            self.discerning += is_discerning(term)
        slots = self._repellers[name].slots
        slots[slot] += sign
        if not slots[slot]:
            del slots[slot]
        if not slots:
            del self._repellers[name]
            self._repeller_index.discard(name)
            self.discerning -= is_discerning(term)


def is_discerning(term: PodTerm) -> bool:
    selector = term.selector or Selector()
    keys = (*selector.labels, *(each.key for each in selector.requirements))
    return not PER_POD_LABELS.isdisjoint(keys)
