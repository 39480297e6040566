"""The nodes' labels and taints: what admits a pod whatever else runs there."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from podledger.deciders.frame.label_index import Groups
from podledger.deciders.placement.fitting.need import Need
from podledger.deciders.placement.fitting.slots import Arrays, Mask, Slots, Vector
from podledger.model.demands import NodeTerm, NodeTerms, Toleration
from podledger.model.selectors import Requirement
from podledger.model.views import NodeView

Taints = tuple[tuple[str, str, str], ...]  # key, value and effect
CORDON = ("node.kubernetes.io/unschedulable", "", "NoSchedule")
HARD_EFFECTS, SOFT_EFFECTS = ("NoSchedule", "NoExecute"), ("PreferNoSchedule",)
MOST_REMEMBERED, MOST_COLUMNS = 512, 128


class Welcome(NamedTuple):
    uncordoned: Mask
    tolerated: Mask
    selected: Mask
    within_terms: tuple[Mask, ...]  # for each of the need's further terms
    everything: Mask


class Nodes:
    def __init__(self, slots: Slots) -> None:
        self.views: dict[int, NodeView] = {}
        self.avoiding = Groups()  # node names, by the UID of a controller
        self._slots = slots
        self._traits, self._columns = Arrays(slots), Arrays(slots)
        self._codes: dict[str, dict[str, int]] = {}  # by label and value; 0 is for no value
        self._taint_codes: dict[Taints, int] = {(): 0}
        self._welcomes: dict[bytes, Welcome] = {}

    @property
    def present(self) -> Mask:
        present: Mask = self._traits["present"] > 0
        return present

    @property
    def may_have_soft_taints(self) -> bool:
        return any(taint[2] in SOFT_EFFECTS for each in self._taint_codes for taint in each)

    def see(self, slot: int, node: NodeView | None) -> bool:
        """Returns whether anything has changed that bears on placement."""
        old = self.views.pop(slot, None)
        if node:
            self.views[slot] = node
        if _bearing(old) == _bearing(node):
            return False
        self._welcomes.clear()
        for owner in old.avoids if old else ():
            self.avoiding.discard(owner, self._slots.names[slot])
        for owner in node.avoids if node else ():
            self.avoiding.add(owner, self._slots.names[slot])
        self._traits["present"][slot] = node is not None
        self._traits["cordoned"][slot] = bool(node and node.unschedulable)
        codes = self._taint_codes
        self._traits["taints"][slot] = codes.setdefault(_taints(node), len(codes))
        for key, column in self._columns.items():
            column[slot] = self._code(key, node)
        return True

    def column(self, key: str) -> Vector:
        """A code for each node's value of this label."""
        if key not in self._columns:
            if len(self._columns) >= MOST_COLUMNS:
                self._columns.clear()
                self._codes.clear()
            self._codes[key], column = {}, self._columns[key]
            for slot, node in self.views.items():
                column[slot] = self._code(key, node)
        return self._columns[key]

    def welcome(self, need: Need) -> Welcome:
        welcome = self._welcomes.get(need.welcome_key)
        if welcome is None or len(welcome.everything) != self._slots.size:
            if len(self._welcomes) >= MOST_REMEMBERED:
                self._welcomes.clear()
            welcome = self._welcomes[need.welcome_key] = self._find_welcome(need)
        return welcome

    def untolerated(self, tolerations: Iterable[Toleration], effects: Iterable[str]) -> Vector:
        """How many such taints each node has."""
        counts = [len(untolerated(each, tolerations, effects)) for each in self._taint_codes]
        found: Vector = np.array(counts)[self._traits["taints"]]
        return found

    def first_hard_taint(self, slot: int, tolerations: Iterable[Toleration]) -> str:
        key, value, _ = untolerated(_taints(self.views[slot]), tolerations, HARD_EFFECTS)[0]
        return f"{{{key}: {value}}}"

    def matching(self, term: NodeTerm) -> Mask:
        mask = self.present
        for requirement in term.labels:
            mask &= self._meeting(requirement)
        for requirement in term.name:
            slots = (self._slots.by_name.get(name) for name in requirement.values)
            named = self._slots.mask(*(slot for slot in slots if slot is not None))
            mask &= named if requirement.operator == "In" else ~named
        return mask

    def _find_welcome(self, need: Need) -> Welcome:
        demands = need.demands
        uncordoned = self.present
        if untolerated((CORDON,), demands.tolerations, HARD_EFFECTS):
            uncordoned &= self._traits["cordoned"] == 0
        tolerated = self.untolerated(demands.tolerations, HARD_EFFECTS) == 0
        labels = [Requirement(key, "In", (value,)) for key, value in demands.node_selector.items()]
        selected = self.matching(NodeTerm(tuple(labels)))
        if demands.node_terms is not None:
            selected &= self._matching_any(demands.node_terms)
        within = tuple(self._matching_any(terms) for _, terms in need.further_terms)
        everything = np.logical_and.reduce((uncordoned, tolerated, selected, *within))
        return Welcome(uncordoned, tolerated, selected, within, everything)

    def _matching_any(self, terms: NodeTerms) -> Mask:
        mask = self._slots.mask()
        for term in terms:
            mask |= self.matching(term)
        return mask

    def _meeting(self, requirement: Requirement) -> Mask:
        key = requirement.key
        column, codes = self.column(key), self._codes[key]
        if requirement.operator in ("Gt", "Lt"):
            verdicts = np.array([False, *(requirement.matches({key: value}) for value in codes)])
        else:
            # Every value that it does not name fares alike, and no label can hold a space.
            verdicts = np.full(len(codes) + 1, requirement.matches({key: " "}))
            verdicts[0] = requirement.matches({})
            for value in codes.keys() & requirement.values:
                verdicts[codes[value]] = requirement.operator in ("In", "Exists")
        mask: Mask = verdicts[column]
        return mask

    def _code(self, key: str, node: NodeView | None) -> int:
        if node is None or key not in node.labels:
            return 0
        codes = self._codes[key]
        return codes.setdefault(node.labels[key], len(codes) + 1)


def untolerated(
    taints: Taints, tolerations: Iterable[Toleration], effects: Iterable[str]
) -> Taints:
    return tuple(
        (key, value, effect)
        for key, value, effect in taints
        if effect in effects
        and not any(
            each.key in ("", key) and each.value in (None, value) and each.effect in ("", effect)
            for each in tolerations
        )
    )


def _taints(node: NodeView | None) -> Taints:
    return tuple((each.key, each.value, each.effect) for each in node.taints) if node else ()


def _bearing(node: NodeView | None) -> object:
    return node and (node.labels, _taints(node), node.unschedulable, node.allocatable, node.avoids)
