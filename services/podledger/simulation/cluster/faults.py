"""Which nodes are faulty now, and whether an alarm was right."""

from __future__ import annotations

from collections import defaultdict

from podledger.simulation.cluster.server import Server
from podledger.simulation.plan import Plan
from podledger.simulation.record import Alarm, FaultRecord, Record


class Faults:
    def __init__(self, server: Server, plan: Plan, record: Record) -> None:
        self._server, self._record = server, record
        self._by_node: defaultdict[str, list[FaultRecord]] = defaultdict(list)
        for fault in plan.faults:
            record.faults.append(FaultRecord(fault))

    def begin(self, fault: FaultRecord) -> None:
        node = fault.fault.node
        self._by_node[node] = [*self.on(node), fault]

    def on(self, node: str) -> list[FaultRecord]:
        now_ms = self._server.now_ms
        return [each for each in self._by_node.get(node, ()) if now_ms < each.fault.ended_at_ms]

    def nodes(self) -> list[str]:
        return [node for node in self._by_node if self.on(node)]

    def raise_alarm(self, node: str, message: str) -> None:
        faults, now_ms = self.on(node), self._server.now_ms
        self._record.alarms.append(Alarm(node, now_ms, bool(faults), message))
        for fault in faults:
            fault.found_at_ms = fault.found_at_ms or now_ms
