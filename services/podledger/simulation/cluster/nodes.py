"""The nodes: what each has free, and which pods it would take."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from podledger.model.demands import Demands, NodeTerm, NodeTerms, Toleration
from podledger.model.views import NodeView, Taint
from podledger.simulation.cluster.server import Server

Mask = NDArray[np.bool_]
Numbers = NDArray[np.int64]
CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")
NOT_READY = Taint("node.kubernetes.io/not-ready", "", "NoSchedule")


class Outlook:
    """How every node looks to the pods that have these selectors and tolerations."""

    def __init__(self, demands: Demands, nodes: list[NodeView]) -> None:
        self._demands = demands
        self.matches: Mask = np.array([self._matches(node) for node in nodes])
        self.wishes: Numbers = np.array([self._wishes(node) for node in nodes])
        self.is_open: Mask = np.zeros(len(nodes), bool)
        self.soft_taints: Numbers = np.zeros(len(nodes), np.int64)
        for position, node in enumerate(nodes):
            self.look_at(position, node)

    def look_at(self, position: int, node: NodeView) -> None:
        taints = [*node.taints, *[CORDON] * node.unschedulable, *[NOT_READY] * (not node.ready)]
        tolerations = self._demands.tolerations
        effects = [t.effect for t in taints if not any(_tolerates(each, t) for each in tolerations)]
        soft = self.soft_taints[position] = effects.count("PreferNoSchedule")
        self.is_open[position] = self.matches[position] and soft == len(effects)

    def _matches(self, node: NodeView) -> bool:
        demands = self._demands
        has_labels = demands.node_selector.items() <= node.labels.items()
        return has_labels and matches_terms(demands.node_terms, node)

    def _wishes(self, node: NodeView) -> int:
        return sum(weight for weight, term in self._demands.node_wishes if _fulfils(term, node))


class Nodes:
    def __init__(self, server: Server, views: list[NodeView]) -> None:
        self._server = server
        self.views = [server.put(replace(view)) for view in views]
        self.positions = {view.name: position for position, view in enumerate(views)}
        self.allocatable: dict[str, Numbers] = defaultdict(self._zeros)
        for position, view in enumerate(views):
            for resource, amount in view.allocatable.items():
                self.allocatable[resource][position] = amount
        self.free: dict[str, Numbers] = defaultdict(self._zeros)
        self.free.update((name, amounts.copy()) for name, amounts in self.allocatable.items())
        self._outlooks: dict[str, Outlook] = {}
        self._outlooks_by_id: dict[int, tuple[Demands, Outlook]] = {}

    def __getitem__(self, name: str) -> NodeView:
        return self.views[self.positions[name]]

    def change(self, name: str, **changes: Any) -> NodeView:
        position = self.positions[name]
        view = self.views[position] = self._server.change(self.views[position], **changes)
        for outlook in self._outlooks.values():
            outlook.look_at(position, view)
        return view

    def outlook(self, demands: Demands) -> Outlook:
        if known := self._outlooks_by_id.get(id(demands)):
            return known[1]
        key = repr(
            (demands.node_selector, demands.node_terms, demands.tolerations, demands.node_wishes)
        )
        if key not in self._outlooks:
            self._outlooks[key] = Outlook(demands, self.views)
        # Holding the demands keeps their id from being used again.
        self._outlooks_by_id[id(demands)] = demands, self._outlooks[key]
        return self._outlooks[key]

    def charge(self, position: int, demands: Demands, sign: int) -> None:
        for resource, amount in demands.requests.items():
            self.free[resource][position] -= sign * amount

    def has_room(self, position: int, demands: Demands) -> bool:
        asked = demands.requests.items()
        return all(not amount or self.free[name][position] >= amount for name, amount in asked)

    def _zeros(self) -> Numbers:
        return np.zeros(len(self.views), np.int64)


def matches_terms(terms: NodeTerms | None, node: NodeView) -> bool:
    return terms is None or any(_fulfils(term, node) for term in terms)


def _fulfils(term: NodeTerm, node: NodeView) -> bool:
    return all(each.matches(node.labels) for each in term.labels) and all(
        each.matches({each.key: node.name}) for each in term.name
    )


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    return (
        toleration.key in ("", taint.key)
        and toleration.value in (None, taint.value)
        and toleration.effect in ("", taint.effect)
    )
