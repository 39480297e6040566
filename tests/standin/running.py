"""What benchmarks ask of a running podledger: its costs, and proof that it is deciding."""

import os
import re
import sys
from pathlib import Path

from podledger.model import names
from podledger.model.times import format_time
from podledger.testing.waits import until
from tests.standin import objects
from tests.standin.cluster import uid_for

MIB = 2**20
MOST_PROBES = 200
HURRIED = [sys.executable, "-m", "tests.standin.hurried"]
EVERY_DECIDER = [
    f"--set={each}"
    for each in ("maintenance.enabled=true", "placement.enabled=true", "health.mode=act")
]


def memory_mib(controller, field="VmHWM"):
    """The peak of resident memory, or with VmRSS what it is now. Linux only."""
    status = Path(f"/proc/{controller.server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024


def cpu_s(controller):
    fields = Path(f"/proc/{controller.server.process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def disk_mib(folder, pattern="*"):
    return sum(each.stat().st_size for each in folder.rglob(pattern) if each.is_file()) / MIB


async def deciding(cluster, timeout_s=900):
    """Returns once a new Job has been given its pod."""
    name = f"probe-{cluster.version}"
    job = cluster.create("jobs", objects.job("probes", name, uid_for(cluster.name + name), 1))
    await until(
        lambda: cluster.latest("jobs", job)["status"].get("active"),
        timeout_s,
        what=f"a pod for a new Job in {cluster.name}",
    )


async def until_quiet(cluster, timeout_s=300):
    """Returns once podledger has seen all that has happened, and has stopped writing."""
    for _ in range(MOST_PROBES):
        probe = {"namespace": "probes", "name": f"probe-{cluster.version}"}
        probe["finalizers"] = [names.TRACKING_FINALIZER]  # which podledger takes off its orphans
        probe |= {"annotations": {names.SERIAL: "1"}, "deletionTimestamp": cluster.now}
        pod = {"kind": "Pod", "metadata": probe, "spec": {"restartPolicy": "Always"}}
        cluster.create("pods", pod | {"status": {"phase": "Running"}})
        writes = cluster.writes
        await until(lambda pod=pod: not cluster.latest("pods", pod), timeout_s, "an answer")
        if cluster.writes == writes + 1:
            return
    raise AssertionError("podledger does not stop writing")


async def leap(cluster, seconds):
    """Moves the clock on while nothing is in flight, and lets a hurried podledger catch up."""

    def renewed_at():
        return cluster.get("leases", "kube-system", names.LEASE_NAME)["spec"]["renewTime"]

    await until_quiet(cluster)
    cluster.ahead_ms += seconds * 1000
    then = format_time(cluster.now_ms - 2000)
    await until(lambda: renewed_at() > then, 300, "the new time to be seen")
    await until_quiet(cluster)
