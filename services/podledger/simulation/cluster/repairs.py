"""The crew that gives a suspect node back, and the rule of three failures in a row."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

from podledger.model.views import NodeView, Taint
from podledger.simulation.cluster.faults import Faults
from podledger.simulation.cluster.nodes import Nodes
from podledger.simulation.cluster.pods import Pods
from podledger.simulation.cluster.server import Server
from podledger.simulation.record import Outage, Record

IN_A_ROW = 3
IN_A_ROW_TAINT = "example.com/three-in-a-row"


class Repairs:
    """A fault lasts as long as planned whoever notices it, so that policies meet the same ones."""

    def __init__(
        self,
        server: Server,
        nodes: Nodes,
        pods: Pods,
        faults: Faults,
        inspection_ms: int,
        record: Record,
    ) -> None:
        self._server, self._nodes, self._pods, self._faults = server, nodes, pods, faults
        self._inspection_ms, self._record = inspection_ms, record
        self.out: dict[str, Outage] = {}
        self._streaks: Counter[str] = Counter()

    def set_taint(self, node: str, key: str, present: bool, **changes: Any) -> NodeView:
        taints = [taint for taint in self._nodes[node].taints if taint.key != key]
        if present:
            taints.append(Taint(key, "", "NoSchedule"))
            if node not in self.out:
                self.out[node] = Outage(node, self._server.now_ms)
                self._record.outages.append(self.out[node])
        elif outage := self.out.pop(node, None):
            outage.ended_at_ms = self._server.now_ms
            self._pods.offer(self._nodes.positions[node])
        return self._nodes.change(node, taints=tuple(taints), **changes)

    def inspect(self, node: str, give_back: Callable[[], object]) -> None:
        self._server.after(self._inspection_ms, self._test, node, self.out.get(node), give_back)

    def inspect_tainted(self, node: str, key: str) -> None:
        self.inspect(node, lambda: self.set_taint(node, key, False))

    def count_in_a_row(self, node: str, has_failed: bool) -> None:
        if node in self.out:
            return
        self._streaks[node] = self._streaks[node] + 1 if has_failed else 0
        if self._streaks[node] == IN_A_ROW:
            self._streaks[node] = 0
            self._faults.raise_alarm(node, "Three pods in a row failed on it")
            self.set_taint(node, IN_A_ROW_TAINT, True)
            self.inspect_tainted(node, IN_A_ROW_TAINT)

    def _test(self, node: str, outage: Outage | None, give_back: Callable[[], object]) -> None:
        if self.out.get(node) is not outage:
            return
        if faults := self._faults.on(node):
            mended_at_ms = max(each.fault.ended_at_ms for each in faults)
            self._server.at(mended_at_ms, self._test, node, outage, give_back)
        else:
            give_back()
