"""How long `explain` and `lint` take, as multiples of a bare Python that imports pydantic.

    python -m tests.benchmarks.startup [--decisions N] [--state DIR]

The history holds one Job of 100,000 pods among many small ones. Exits 1 past 10 times.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from podledger.testing import builders
from podledger.viewer.store import History
from tests.benchmarks.figures import Figure, show
from tests.unit.viewer.diary import Diary, ms

MOST_TIMES = 10
ROUNDS = 7
BIG_JOB_PODS = 100_000
NODES = 1000
PEER = [sys.executable, "-c", "import pydantic"]
PODLEDGER = [sys.executable, "-m", "podledger"]


def run_pod(diary, job, number, at_ms):
    pod, uid = f"{job.name}-{number}", f"{number * 2654435761 % 2**32:08x}-{at_ms:027d}"
    diary.say(at_ms, job, "jobs/create", "PodWanted", f"Create pod {pod}", pod=pod, index=number)
    diary.start(at_ms, job, pod, index=number, gpus=1, pod_uid=uid)
    diary.place(at_ms + 1000, pod, f"node-{at_ms // 20 % NODES}")
    if number % 10 == 3:
        diary.end(at_ms + 60_000, pod, "Failed", 1, exit_reason="Error")
    else:
        diary.end(at_ms + 60_000, pod, "Succeeded", 0, exit_reason="Completed")
    diary.say(at_ms + 60_000, job, "jobs/count", "PodsEnded", succeeded=number, failed=0, unknown=0)


def fill(folder, decisions):
    diary, at_ms, added, cpu_s, jobs = Diary(), ms("00:00:00"), 0, 0.0, 0
    with History(folder) as history:
        while added < decisions:
            pods = 5 if jobs else min(BIG_JOB_PODS, decisions // 10)
            job = diary.job(at_ms, f"small-{jobs}" if jobs else "big", pods)
            jobs += 1
            for number in range(pods):
                run_pod(diary, job, number, at_ms := at_ms + 20)
                if len(diary.decisions) >= 5000:
                    began_s = time.process_time()
                    history.add("east", diary.decisions)
                    cpu_s += time.process_time() - began_s
                    added += len(diary.decisions)
                    diary.decisions.clear()
    print(f"{added:,} decisions: {1e6 * cpu_s / added:.1f} µs each")
    return Figure("a decision on disk", history.path.stat().st_size / added, "bytes")


def seconds(command):
    began_s = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began_s


def measure(commands):
    """The best of several rounds, taken in turn so that all meet the same load."""
    rounds = [[seconds(each) for each in (PEER, *commands.values())] for _ in range(ROUNDS)]
    peer_s, *best_s = map(min, zip(*rounds, strict=True))
    for name, taken_s in zip(commands, best_s, strict=True):
        yield Figure(name, 1000 * taken_s, "ms", 1000 * peer_s, "import pydantic", MOST_TIMES)


def figures(decisions=1_000_000, state=None):
    with tempfile.TemporaryDirectory() as scratch:
        folder, manifest = state or Path(scratch), Path(scratch, "job.json")
        if not (folder / "history.db").exists():
            yield fill(folder, decisions)
        manifest.write_text(json.dumps(builders.job("nightly")))
        commands = {
            f"explain {name}": [*PODLEDGER, "explain", name, "--state", str(folder)]
            for name in ("job/small-1", "job/big", "pod/big-3", "node/node-7")
        }
        yield from measure({**commands, "lint": [*PODLEDGER, "lint", str(manifest)]})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--decisions", type=int)
    parser.add_argument("--state", type=Path, help="keep the history here, and reuse it")
    show(figures(**vars(parser.parse_args())))
