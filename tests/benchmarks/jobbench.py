"""The lab's jobbench.py on each bus: 100 Jobs of 20 pods, beside the unthrottled stock controller.

    python -m tests.benchmarks.jobbench [ROUNDS]

A round runs each controller once, on a fresh control plane. A figure is the median of the rounds.
"""

import sys
from statistics import median

from tests.benchmarks.figures import Figure, show
from tests.benchmarks.lab import BUSES, run_lab

ONE_SIDE = "import json, sys, jobbench; print(json.dumps(jobbench.side(sys.argv[1], 100)))"
MEASURES = {  # the title, the unit, and the target on each bus
    "reaction_ms": ("from a pod's success to the next", "ms", {"embedded": 0.02, "Kafka": 0.05}),
    "burst_s": ("creating 2,000 pods", "s", {"embedded": 1.0, "Kafka": 1.3}),
    "finish_s": ("completing their Jobs", "s", {"embedded": 1.0, "Kafka": 1.3}),
    "writes_per_pod": ("API writes a pod", "", {"embedded": 1.0, "Kafka": 1.0}),
}


def figures(rounds=3):
    sides = {"stock": "stock", **BUSES}
    runs = [
        {name: run_lab("-c", ONE_SIDE, command) for name, command in sides.items()}
        for _ in range(rounds)
    ]
    for bus in BUSES:
        for key, (title, unit, targets) in MEASURES.items():
            ours, stock = (median(run[side][key] for run in runs) for side in (bus, "stock"))
            yield Figure(f"{bus}, {title}", ours, unit, stock, "stock", at_most=targets[bus])


if __name__ == "__main__":
    show(figures(*map(int, sys.argv[1:])))
