"""One large cluster, with every role and decider in one process: a first sync, a resync, a restore.

    python -m tests.benchmarks.scale [--pods N] [--bus embedded|kafka]

The API server is a stand-in. There is a node for every 30 pods. The limit of 1 GiB is for
`--pods 150000`, which takes about five minutes on each bus; the default is a fifth of that.
"""

import argparse
import asyncio
import tempfile
import time
from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path

from podledger.connector.lease import HOLD_S
from podledger.testing.broker import Broker
from podledger.testing.processes import LOOPBACK, free_port
from tests.benchmarks.figures import Figure, show
from tests.e2e.controller import Controller
from tests.standin.cluster import Cluster
from tests.standin.population import populate
from tests.standin.running import EVERY_DECIDER, cpu_s, deciding, disk_mib, memory_mib
from tests.standin.server import serving

PODS, PODS_A_NODE = 30_000, 30
LARGEST_PODS, MOST_MIB = 150_000, 1024
BUSES = ("embedded", "kafka")
LOSSES = ("lost the Lease", "restore a partition afresh", "set-aside", "fell behind", "cannot list")


class Phases:
    def __init__(self, bus, cluster, controller):
        self._bus, self._cluster, self._controller = bus, cluster, controller
        self._renewals_s = []
        self.pods, self.figures = cluster.ballast["pods"][0], []
        cluster.listeners.append(self._note_renewal)

    def _note_renewal(self, resource, _):
        if resource == "leases":
            self._renewals_s.append(time.monotonic())

    async def measure(self, name, syncs):
        """Until it decides again, after that many syncs of this process."""
        controller, began_s = self._controller, time.monotonic()
        spent_s, self._renewals_s = cpu_s(controller), []
        while controller.log.count('"Synced"') < syncs:
            assert controller.server.alive, controller.log
            assert not any(loss in controller.log for loss in LOSSES), controller.log
            await asyncio.sleep(0.5)
        await deciding(self._cluster)
        gaps_s = [b - a for a, b in pairwise([*self._renewals_s, time.monotonic()])]
        log, name = controller.log, f"{self.pods:,} pods, {self._bus}, {name}"
        most_mib = MOST_MIB if self.pods == LARGEST_PODS else None
        assert not any(loss in log for loss in LOSSES), log
        assert log.count("Kafka partitions assigned") == (self._bus == "kafka"), log
        self.figures += [
            Figure(f"{name}: peak memory", memory_mib(controller), "MiB", at_most=most_mib),
            Figure(f"{name}: until it decides", time.monotonic() - began_s, "s"),
            Figure(f"{name}: CPU", cpu_s(controller) - spent_s, "s"),
            Figure(f"{name}: longest the Lease went unrenewed", max(gaps_s), "s", at_most=HOLD_S),
        ]
        print(name, [round(each.ours, 1) for each in self.figures[-4:]], flush=True)


async def run(bus, pods, folder, flags):
    cluster, kubeconfig = Cluster("large"), folder / "kubeconfig"
    populate(cluster, pods, pods // PODS_A_NODE)
    flags = [*flags, "--kubeconfig", kubeconfig, "--listen", f"{LOOPBACK}:{free_port()}"]
    controller = Controller(folder, *flags, *EVERY_DECIDER)
    phases = Phases(bus, cluster, controller)
    async with serving([cluster], kubeconfig):
        try:
            controller.start()
            await phases.measure("first sync", syncs=1)
            cluster.expire_watches("pods")
            await phases.measure("resync", syncs=2)
            controller.kill()
            controller.start()
            await phases.measure("restore and sync", syncs=1)
        finally:
            controller.kill()
    sizes = {name: disk_mib(controller.state, f"{name}.db*") for name in ("ledger", "history")}
    return phases.figures + [
        Figure(f"{bus}, {name}.db after the three", size, "MiB")
        for name, size in sizes.items()
        if size
    ]


def figures(pods=PODS, buses=BUSES):
    for bus in buses:
        with (
            tempfile.TemporaryDirectory() as folder,
            Broker() if bus == "kafka" else nullcontext() as broker,
        ):
            flags = ["--kafka", broker.address] if broker else []
            yield from asyncio.run(run(bus, pods, Path(folder), flags))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, default=PODS)
    parser.add_argument("--bus", choices=BUSES, action="append")
    arguments = parser.parse_args()
    show(figures(arguments.pods, arguments.bus or BUSES))
