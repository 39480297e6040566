"""Draws the Jobs of a workload."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from podledger.model.demands import Amounts, Demands, NodeTerm
from podledger.model.durations import UNIT_MS
from podledger.model.quantities import amounts_of
from podledger.model.selectors import parse_selector
from podledger.simulation.chance import Chance, span_ms
from podledger.simulation.input.scenario import Bug, Sized, Workload
from podledger.simulation.input.traces import Shape

GPU = "nvidia.com/gpu"
DURATIONS_A_RANGE = 500


@dataclass(frozen=True, slots=True)
class PlannedJob:
    name: str
    workload: Workload
    after_ms: int  # from the start
    demands: Demands
    runs_for_ms: int
    pods: int
    bug: Bug | None
    bug_chance: float

    @property
    def uid(self) -> str:
        return f"job/{self.name}"

    @property
    def backoff_limit(self) -> int:
        at_a_time = self.pods if self.workload.gang else 1
        return at_a_time * (self.workload.retries + 1) - 1


def amounts(sized: Sized) -> Amounts:
    return amounts_of({"cpu": sized.cpu, "memory": sized.memory}) | _gpus(sized.gpus)


def demands_of(requests: Amounts, node_selector: str) -> Demands:
    requirements = parse_selector(node_selector).requirements
    terms = (NodeTerm(labels=requirements),) if requirements else None
    return Demands(requests=requests | {"pods": 1}, node_terms=terms)


def _gpus(count: int) -> Amounts:
    return {GPU: count} if count else {}


class Arrivals:
    def __init__(self, workload: Workload, traced: list[Shape] | None, seed: int) -> None:
        self._workload, self._seed = workload, seed
        self._shapes = traced or self._own_shapes()
        self._total_ms = list(accumulate(shape.runs_for_ms for shape in self._shapes))
        self._demands: dict[tuple[int, ...], Demands] = {}

    def expected_pods(self, within_ms: int) -> float:
        workload = self._workload
        jobs = workload.count + workload.per_day * within_ms / UNIT_MS["d"] + self._running()
        return jobs * sum(workload.pods) / 2

    def draw(self, within_ms: int) -> Iterator[PlannedJob]:
        """A longer simulation begins with the same Jobs as a shorter one."""
        workload, serial = self._workload, 0
        chance = Chance(self._seed, "jobs", workload.name)
        arrivals_ms = Chance(self._seed, "arrivals", workload.name).arrivals_ms
        for serial in range(1, round(self._running()) + 1):
            # Whatever is running at a given moment is more likely to be long.
            shape = self._shapes[bisect(self._total_ms, chance.below(self._total_ms[-1]))]
            left_ms = (chance.below(shape.runs_for_ms // 1000) + 1) * 1000
            yield self._job(serial, 0, shape._replace(runs_for_ms=left_ms), chance)
        for after_ms in [0] * workload.count + [*arrivals_ms(workload.per_day, within_ms)]:
            serial += 1
            yield self._job(serial, after_ms, chance.one_of(self._shapes), chance)

    def _running(self) -> float:
        mean_days = self._total_ms[-1] / len(self._shapes) / UNIT_MS["d"]
        return self._workload.per_day * mean_days * self._workload.warm_start

    def _own_shapes(self) -> list[Shape]:
        workload, requests = self._workload, amounts(self._workload)
        draws = ((step + 0.5) / DURATIONS_A_RANGE for step in range(DURATIONS_A_RANGE))
        size = requests["cpu"], requests["memory"], workload.gpus
        return [Shape(*size, span_ms(workload.runs_for, draw)) for draw in draws]

    def _job(self, serial: int, after_ms: int, shape: Shape, chance: Chance) -> PlannedJob:
        workload, size = self._workload, shape[:3]
        if size not in self._demands:
            requests = {"cpu": shape.cpu_milli, "memory": shape.memory_bytes} | _gpus(shape.gpus)
            self._demands[size] = demands_of(requests, workload.node_selector)
        least, most = workload.pods
        pods = least + chance.below(most - least + 1)
        which = bisect(list(accumulate(bug.share for bug in workload.bugs)), chance.draw())
        bug = workload.bugs[which] if which < len(workload.bugs) else None
        return PlannedJob(
            f"{workload.name}-{serial}",
            workload,
            after_ms,
            self._demands[size],
            shape.runs_for_ms,
            pods,
            bug,
            chance.between(bug.fails if bug else (0, 0)),
        )
