"""Running counts of nodes: how many are busy or out of service, in all and in each pool."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from podledger.deciders.frame.label_index import Groups
from podledger.model.maintenance_policy import Pool
from podledger.model.selectors import parse_selector
from podledger.model.views import NodeView

PoolKey = tuple[int, str]  # its place in the settings, and its value of `by_label`
CLUSTER: PoolKey = (-1, "")


@dataclass(slots=True)
class Tally:
    size: int = 0
    busy: int = 0  # with a request in progress
    out: int = 0  # busy, cordoned or not Ready


class Standing(NamedTuple):
    pools: tuple[PoolKey, ...]
    unavailable: bool
    busy: bool


class Census:
    def __init__(self, pools: tuple[Pool, ...]) -> None:
        self._pools = [(pool, parse_selector(pool.selector)) for pool in pools]
        self.nodes: dict[str, NodeView] = {}
        self.standings: dict[str, Standing] = {}
        self.tallies: dict[PoolKey, Tally] = {CLUSTER: Tally()}
        self.holders = Groups()  # the UIDs of the requests that hold a slot, by node name
        self.moved_pools: set[PoolKey] = set()  # since the gates were last judged

    def see_node(self, node: NodeView, *, gone: bool) -> None:
        if not gone:
            self.nodes[node.name] = node
        elif node.name in self.nodes and self.nodes[node.name].uid == node.uid:
            del self.nodes[node.name]

    def recount(self, name: str) -> bool:
        """Call this after any change to a node or its holders. Returns whether a count moved."""
        node, old = self.nodes.get(name), self.standings.pop(name, None)
        new = node and Standing(self._pools_of(node), _unavailable(node), bool(self.holders[name]))
        if new:
            self.standings[name] = new
        if new == old:
            return False
        if old:
            self._add(old, -1)
        if new:
            self._add(new, 1)
        return True

    def _pools_of(self, node: NodeView) -> tuple[PoolKey, ...]:
        return tuple(
            (number, node.labels.get(pool.by_label or "", ""))
            for number, (pool, selector) in enumerate(self._pools)
            if selector.matches(node.labels) and (not pool.by_label or pool.by_label in node.labels)
        )

    def _add(self, standing: Standing, sign: int) -> None:
        self.moved_pools.update(standing.pools)
        for key in (CLUSTER, *standing.pools):
            tally = self.tallies.setdefault(key, Tally())
            tally.size += sign
            tally.busy += sign * standing.busy
            tally.out += sign * (standing.busy or standing.unavailable)
            if not tally.size and key != CLUSTER:
                del self.tallies[key]


def _unavailable(node: NodeView) -> bool:
    return node.unschedulable or ("Ready" in node.conditions and not node.ready)
