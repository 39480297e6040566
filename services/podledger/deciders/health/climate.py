"""What is usual in this cluster: how its workloads fail, and whether all are failing just now."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import sqrt

from podledger.deciders.frame.tables import Store
from podledger.deciders.health.odds import RATES, Elsewhere, Weights, posterior

KEY = "self"
USUAL_WEIGHTS: Weights = (0.62, 0.12, 0.05, 0.04, 0.03, 0.03, 0.11)
USUAL_WORKLOADS = 30  # as many as USUAL_WEIGHTS count for
OPENING = 6  # a workload's first outcomes, which are all that it teaches
MOST_WORKLOADS = 4000  # then every count is halved, so that old ones fade
FITTING_ROUNDS = 8
MOST_READINGS = 32
OUTAGE_STEP = 0.05


@dataclass(slots=True)
class Habits:
    weights: Weights = USUAL_WEIGHTS
    openings: dict[str, float] = field(default_factory=dict)  # workloads, by "failed/succeeded"
    news: int = 0  # since the weights were fitted


@dataclass(slots=True)
class Weather:
    # Oldest first, and one a node: the node, the workload if it failed, and the chance of that.
    readings: list[tuple[str, str | None, float]] = field(default_factory=list)


class Climate:
    def __init__(self, store: Store) -> None:
        self.habits = store.table("health.habits", Habits)
        self.weather = store.table("health.weather", Weather)

    @property
    def prior(self) -> Weights:
        habits = self.habits.get(KEY)
        return habits.weights if habits else USUAL_WEIGHTS

    def learn(self, before: tuple[int, int], after: tuple[int, int]) -> None:
        """One workload's counts of failures and successes have grown."""
        habits = self.habits.get(KEY) or Habits()
        self.habits.put(KEY, habits)
        openings = habits.openings
        for counts, change in ((before, -1), (after, 1)):
            if any(counts):
                cell = f"{counts[0]}/{counts[1]}"
                openings[cell] = max(openings.get(cell, 0.0) + change, 0.0)
        habits.news += 1
        workloads = sum(openings.values())
        if habits.news >= USUAL_WORKLOADS + workloads / 4:
            habits.weights, habits.news = _fit(habits), 0
            if workloads > MOST_WORKLOADS:
                habits.openings = {cell: count / 2 for cell, count in openings.items()}

    def note(self, node: str, failed_workload: str | None, chance: float) -> None:
        """One broken workload is no outage, however wide, so it fails in one reading only."""
        weather = self.weather.get(KEY) or Weather()
        others = [each for each in weather.readings if each[0] != node]
        if failed_workload and any(each[1] == failed_workload for each in others):
            return
        self.weather.put(KEY, weather)
        weather.readings = [*others[1 - MOST_READINGS :], (node, failed_workload, round(chance, 3))]

    def leave_out(self, node: str) -> None:
        if weather := self.weather.get(KEY):
            self.weather.put(KEY, weather)
            weather.readings = [each for each in weather.readings if each[0] != node]

    def outage_beside(self, node: str) -> float:
        """The share of attempts on other nodes that are failing, beyond what chance explains."""
        weather = self.weather.get(KEY) or Weather()
        readings = [each for each in weather.readings if each[0] != node]
        failed = sum(1 for each in readings if each[1])
        expected = sum(each[2] for each in readings)
        excess = failed - expected - 1 - sqrt(sum(each[2] * (1 - each[2]) for each in readings))
        if excess <= 0:
            return 0.0
        return round(round(excess / (len(readings) - expected) / OUTAGE_STEP) * OUTAGE_STEP, 2)


def _fit(habits: Habits) -> Weights:
    """Expectation-maximisation, from the weights so far."""
    cells = [
        (Elsewhere(failed=int(cell[0]), succeeded=int(cell[2])), count)
        for cell, count in sorted(habits.openings.items())
    ]
    weights = habits.weights
    for _ in range(FITTING_ROUNDS):
        sums = [USUAL_WORKLOADS * weight for weight in USUAL_WEIGHTS]
        for seen, count in cells:
            shares = posterior(weights, seen)
            for place in range(len(RATES)):
                sums[place] += count * shares[place]
        weights = tuple(each / sum(sums) for each in sums)
    return weights
