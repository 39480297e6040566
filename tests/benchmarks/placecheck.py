"""The lab's `placecheck.py --bench`: 3,000 pods of a public trace, beside kube-scheduler."""

from tests.benchmarks.figures import Figure, shared, show
from tests.benchmarks.lab import EMBEDDED, run_lab

MEASURES = (  # the key, title and unit, and the least ratio
    ("pods_per_second", "pods bound a second", "", 1),
    ("empty_gpu_nodes", "GPU nodes left empty", "", 1),
    ("bound", "pods bound", "", None),
    ("cpu_seconds", "CPU", "s", None),
    ("peak_rss_mib", "peak memory", "MiB", None),
)


def figures():
    shared("cases/public")
    ours, stock = (
        run_lab("placecheck.py", "--bench", "--candidate", candidate)
        for candidate in (f"{EMBEDDED} --set placement.enabled=true", "stock")
    )
    for key, title, unit, least in MEASURES:
        yield Figure(title, ours[key], unit, stock[key], "kube-scheduler", at_least=least)


if __name__ == "__main__":
    show(figures())
