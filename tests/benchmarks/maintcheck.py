"""The lab's `maintcheck.py --bench` on each bus. No peer runs beside it, so these are times."""

from pathlib import Path

from tests.benchmarks.figures import Figure, show
from tests.benchmarks.lab import BUSES, run_lab

CRDS = Path(__file__).parents[2] / "infra/crds"
FLAGS = "--set maintenance.enabled=true --set maintenance.namespace={namespace}"


def figures():
    for bus, run in BUSES.items():
        found = run_lab("maintcheck.py", "--bench", "--crds", CRDS, "--candidate", f"{run} {FLAGS}")
        yield Figure(f"{bus}, from a request to Ready", found["ready_median_s"], "s")
        yield Figure(f"{bus}, 20 nodes, five at a time", found["roll_20_nodes_s"], "s")


if __name__ == "__main__":
    show(figures())
