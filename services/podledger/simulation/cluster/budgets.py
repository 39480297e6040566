"""The disruption controller, and the Eviction API's check."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from podledger.model.views import PodView
from podledger.simulation.cluster.server import Refused, Server
from podledger.simulation.input.dump import Budget


class Tally:
    def __init__(self, budget: Budget, server: Server) -> None:
        self.budget, self.view = budget, server.put(replace(budget.view))
        self.living: set[str] = set()
        self.healthy: set[str] = set()
        self.expected = 0  # the most that it has covered at once, standing in for the replicas

    @property
    def needed(self) -> int:
        _, min_available, max_unavailable = self.budget
        if max_unavailable is not None:
            return max(self.expected - self._scaled(max_unavailable), 0)
        return self._scaled(min_available or 0)

    def _scaled(self, limit: int | str) -> int:
        return limit if isinstance(limit, int) else -(-self.expected * int(limit[:-1]) // 100)


class Budgets:
    def __init__(self, server: Server, budgets: list[Budget]) -> None:
        self._server = server
        self._by_namespace: defaultdict[str, list[Tally]] = defaultdict(list)
        for budget in budgets:
            self._by_namespace[budget.view.namespace].append(Tally(budget, server))

    def see(self, pod: PodView) -> None:
        for tally in self._covering(pod):
            is_living = pod.deleted_at_ms is None and not pod.finished
            (tally.living.add if is_living else tally.living.discard)(pod.uid)
            (tally.healthy.add if is_living and pod.ready else tally.healthy.discard)(pod.uid)
            tally.expected = max(tally.expected, len(tally.living))
            allowed = max(len(tally.healthy) - tally.needed, 0)
            if allowed != tally.view.allowed:
                tally.view = self._server.change(tally.view, allowed=allowed)

    def check_eviction(self, pod: PodView) -> None:
        if pod.phase != "Running" or pod.deleted_at_ms is not None:
            return
        tallies = self._covering(pod)
        if len(tallies) > 1:
            raise Refused("Denied", "This pod has more than one PodDisruptionBudget")
        for tally in tallies:
            healthy, needed = len(tally.healthy), tally.needed
            if healthy - pod.ready < needed:
                raise Refused(
                    "Denied",
                    f"The disruption budget {tally.view.name} needs {needed} healthy pods "
                    f"and has {healthy} currently",
                )

    def _covering(self, pod: PodView) -> list[Tally]:
        return [
            tally
            for tally in self._by_namespace.get(pod.namespace, ())
            if tally.view.selector and tally.view.selector.matches(pod.labels)
        ]
