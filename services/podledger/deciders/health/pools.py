"""The cap: how many nodes of the cluster, and of each maintenance pool, may be taken out."""

from __future__ import annotations

from collections import Counter

from podledger.model.policy import Policy
from podledger.model.selectors import parse_selector
from podledger.model.views import NodeView

CLUSTER = "the cluster"


class Pools:
    def __init__(self, policy: Policy) -> None:
        self._limit = policy.health.max_suspect
        self._pools = [(pool, parse_selector(pool.selector)) for pool in policy.maintenance.pools]
        self._standings: dict[str, tuple[tuple[str, ...], bool]] = {}
        self._sizes: Counter[str] = Counter()
        self._taken: Counter[str] = Counter()

    def count(self, name: str, node: NodeView | None, *, is_taken: bool) -> bool:
        """Returns whether any count moved."""
        old, new = self._standings.pop(name, None), node and (self._pools_of(node), is_taken)
        if new:
            self._standings[name] = new
        if old == new:
            return False
        for standing, sign in ((old, -1), (new, 1)):
            for pool in standing[0] if standing else ():
                self._sizes[pool] += sign
                self._taken[pool] += sign * bool(standing and standing[1])
                if not self._sizes[pool]:
                    del self._sizes[pool], self._taken[pool]
        return True

    def full_pool_of(self, name: str) -> tuple[str, int] | None:
        """A pool that has no room for this node, and its cap."""
        pools, is_taken = self._standings[name]
        for pool in pools:
            if self._taken[pool] - is_taken >= (cap := self._cap(self._sizes[pool])):
                return pool, cap
        return None

    def _cap(self, size: int) -> int:
        limit = self._limit
        return max(1, limit if isinstance(limit, int) else size * int(limit[:-1]) // 100)

    def _pools_of(self, node: NodeView) -> tuple[str, ...]:
        labels = node.labels
        own = (
            f"pool {pool.name}" + (f" ({labels[pool.by_label]})" if pool.by_label else "")
            for pool, selector in self._pools
            if selector.matches(labels) and (not pool.by_label or pool.by_label in labels)
        )
        return (*own, CLUSTER)
