"""What benchmarks ask of a running podledger: its costs, and proof that it is deciding."""

import os
import re
from pathlib import Path

from podledger.testing.waits import until
from tests.standin import objects
from tests.standin.cluster import uid_for

MIB = 2**20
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
