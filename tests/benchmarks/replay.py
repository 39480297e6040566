"""Times `podledger replay` against only decompressing and parsing the same log.

    python -m tests.benchmarks.replay [--pod-events 300000] [--rounds 1] [--keep DIR]

The log is the recorded watch stream, repeated under new names, UIDs, versions and times: fifty
copies run at once, and each is deleted when it has finished. Its Jobs' events come on top of the
pod events. Exits 1 if a target is missed.
"""

import argparse
import gzip
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import orjson

from tests.benchmarks.figures import Figure, show

RECORDING = Path(__file__).parents[1] / "cases/recorded/watch.jsonl.gz"
COPIES_AT_ONCE = 50
WAVE = timedelta(minutes=3)
MOST_TIMES_PARSING, MOST_FOR_TEN_TIMES, MOST_MEMORY_GROWTH = 5, 12, 1.5
PEER = "import gzip, sys, orjson\nfor line in gzip.open(sys.argv[1]): orjson.loads(line)"

TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")
UID_START = re.compile(r"[0-9a-f]{8}(?=-[0-9a-f]{4}-)")


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mib: float  # of the largest process


def one_copy():
    """The recording's lines, and then the deletion of all that it leaves."""
    events = [orjson.loads(line) for line in gzip.decompress(RECORDING.read_bytes()).splitlines()]
    events = [event for event in events if event["object"]["kind"] != "Node"]
    events.sort(key=lambda event: int(event["object"]["metadata"]["resourceVersion"]))
    last = {event["object"]["metadata"]["uid"]: event for event in events}
    left = [event["object"] for event in last.values() if event["type"] != "DELETED"]
    left.sort(key=lambda raw: raw["kind"])
    for event in events + [{"type": "DELETED", "object": raw} for raw in left]:
        metadata = event["object"]["metadata"]
        metadata["resourceVersion"] = "<version>"
        metadata["namespace"] = metadata["namespace"].partition("-")[0] + "-<copy>"
        yield event["object"]["kind"], UID_START.sub("<copy>", orjson.dumps(event).decode())


def write_log(path, pod_events):
    """Returns how many copies it wrote."""
    kinds, lines = zip(*one_copy(), strict=True)
    copies, version = math.ceil(pod_events / kinds.count("Pod")), 0
    with gzip.open(path, "wb", compresslevel=6) as log:
        for wave, first in enumerate(range(0, copies, COPIES_AT_ONCE)):
            for line in lines:
                shifted = TIME.sub(lambda found, wave=wave: later(found[0], wave * WAVE), line)
                for copy in range(first, min(first + COPIES_AT_ONCE, copies)):
                    version += 1
                    text = shifted.replace("<copy>", f"{copy * 2654435761 % 2**32:08x}")
                    log.write(text.replace("<version>", str(version)).encode() + b"\n")
    return copies


def later(text, by):
    return f"{datetime.fromisoformat(text) + by:%Y-%m-%dT%H:%M:%SZ}"


def run(arguments, output):
    began = time.perf_counter()
    with output.open("wb") as out:
        child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=out)
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, f"{arguments} failed"
    wall_s = time.perf_counter() - began
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def measure(folder, pod_events, rounds):
    """The best of each, taken in turns so that both meet the same load."""
    log, output = folder / f"watch-{pod_events}.jsonl.gz", folder / "report.json"
    copies = write_log(log, pod_events)
    peers, ours = [], []
    for _ in range(rounds):
        peers.append(run(["-c", PEER, log], output))
        ours.append(run(["-m", "podledger", "replay", log, "-o", "json"], output))
    with output.open("rb") as report:  # by lines: a child's peak memory starts at its parent's
        decided = sum(bool(re.search(rb'"outcome":"(Complete|Failed)"', line)) for line in report)
    assert decided == 14 * copies, f"{decided} of {14 * copies} Jobs were decided"
    peer, replay = min(peers), min(ours)
    for name, cost in (("parse", peer), ("replay", replay)):
        print(
            f"{pod_events:>9,} pod events  {name:<6}  {cost.wall_s:6.1f} s  "
            f"{cost.cpu_s:6.1f} s of CPU  {cost.peak_mib:4.0f} MiB",
            flush=True,
        )
    return peer, replay


def figures(pod_events=300_000, rounds=1, keep=None):
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        _, tenth = measure(folder, pod_events // 10, rounds)
        peer, whole = measure(folder, pod_events, rounds)
    title, part = f"{pod_events:,} pod events", "a tenth of them"
    yield Figure(title, whole.wall_s, "s", peer.wall_s, "parsing", MOST_TIMES_PARSING)
    yield Figure(title, whole.wall_s, "s", tenth.wall_s, part, MOST_FOR_TEN_TIMES)
    yield Figure("CPU", whole.cpu_s, "s", peer.cpu_s, "parsing")
    yield Figure("peak memory", whole.peak_mib, "MiB", tenth.peak_mib, part, MOST_MEMORY_GROWTH)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__.partition("\n")[0], argument_default=argparse.SUPPRESS
    )
    parser.add_argument("--pod-events", type=int)
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write the logs here")
    show(figures(**vars(parser.parse_args())))
