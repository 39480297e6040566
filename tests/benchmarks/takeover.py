"""How long work stands still after `kill -9`: until a Job made at that moment has its pod.

    python -m tests.benchmarks.takeover [ROUNDS]

Each kill follows a renewal of the Lease, which is the worst moment for whoever waits for it.
Each figure is the slowest of its rounds.
"""

import asyncio
import itertools
import sys
import tempfile
import time
from pathlib import Path

from podledger.testing.api import pods_path
from podledger.testing.waits import until
from tests.benchmarks.figures import Figure, show
from tests.chaos import manifests
from tests.chaos.stage import ROLES, Stage

job_numbers = itertools.count()


async def see_work_done(stage):
    name = f"probe-{next(job_numbers)}"
    await stage.workloads.create(manifests.job(name, None, 0, completions=1, parallelism=1))
    await until(lambda: stage.api.list(pods_path(), labelSelector=f"job-name={name}"), 120)


async def stall_s(stage, role, restarts):
    await see_work_done(stage)
    owner = await stage.owner() if role == "processor" else None
    leader = await stage.leader()
    victim = owner or leader
    if not restarts and not owner:
        [standby] = [each for each in stage.fleet.of(role) if each is not leader]
        await until(lambda: "waiting for the Lease" in standby.log)
        await stage.leader()
    began_s = time.monotonic()
    victim.kill()
    if restarts:
        victim.start()
    await see_work_done(stage)
    took_s = time.monotonic() - began_s
    if not restarts:
        victim.start()
    return took_s


CASES = {
    "embedded": [
        ("restart an embedded instance", "instance", True, 5),
        ("lose an embedded instance", "instance", False, 20),
    ],
    "kafka": [
        ("restart a Kafka processor", "processor", True, 20),
        ("lose a Kafka processor", "processor", False, 20),
        ("lose a leading connector", "connector", False, 20),
    ],
}


async def measure(bus, folder, rounds):
    measured = []
    async with Stage(bus, folder / bus, seed=1).running() as stage:
        for role in ROLES[bus]:
            await stage.fleet.add(role)
        for name, role, restarts, most_s in CASES[bus]:
            times_s = [await stall_s(stage, role, restarts) for _ in range(rounds)]
            print(f"{name}: {', '.join(f'{each:.1f}' for each in times_s)} s", flush=True)
            measured.append(Figure(name, max(times_s), "s", at_most=most_s))
    return measured


def figures(rounds=1):
    with tempfile.TemporaryDirectory() as folder:
        for bus in CASES:
            yield from asyncio.run(measure(bus, Path(folder), rounds))


if __name__ == "__main__":
    show(figures(*map(int, sys.argv[1:2])))
