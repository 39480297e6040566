"""The stock Job controller, as far as the modelled Jobs need it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from podledger.model.backoff import delay_ms
from podledger.model.commands import CreatePod
from podledger.simulation.cluster.attempts import Work
from podledger.simulation.cluster.pods import Pod, Pods
from podledger.simulation.cluster.server import Server

BACKOFF_BASE_MS, BACKOFF_CAP_MS = 10_000, 600_000


@dataclass(slots=True, eq=False, kw_only=True)
class StockJob(Work):
    server: Server
    all_pods: Pods
    create_pod: Callable[[Work, CreatePod], object]
    finish: Callable[[Work, bool], object]
    missing: list[int] = field(default_factory=list)  # the indexes that need a pod
    created: int = 0
    succeeded: int = 0
    failed: int = 0
    failed_in_a_row: int = 0
    not_before_ms: int = 0

    def begin(self) -> None:
        self.missing = list(range(self.planned.pods))
        self._create()

    def ended(self, pod: Pod) -> None:
        if pod.view.phase == "Failed":
            self._fail(pod)
            return
        self.succeeded += 1
        self.failed_in_a_row = self.not_before_ms = 0
        if self.succeeded == self.planned.pods:
            self.finish(self, True)
        self._create()

    def leaving(self, pod: Pod) -> None:
        Work.leaving(self, pod)
        self._fail(pod)

    def _fail(self, pod: Pod) -> None:
        self.failed += 1
        if self.failed <= self.planned.backoff_limit:
            wait_ms = delay_ms(self.failed_in_a_row + 1, BACKOFF_BASE_MS, BACKOFF_CAP_MS)
            self.failed_in_a_row += 1
            self.not_before_ms = self.server.now_ms + wait_ms
            self.missing.append(pod.view.index or 0)
            self.server.at(self.not_before_ms, self._create)
        elif self.failed == self.planned.backoff_limit + 1:
            self.missing = []
            self.finish(self, False)
            for other in [each for each in self.pods.values() if not each.view.finished]:
                self.all_pods.delete(other)

    def _create(self) -> None:
        if self.server.now_ms >= self.not_before_ms:
            indexes, self.missing = sorted(self.missing), []
            for index in indexes:
                self.created += 1
                create = CreatePod(name=f"{self.planned.name}-{self.created}", serial=self.created)
                create.index = index if self.planned.pods > 1 else None
                self.create_pod(self, create)
