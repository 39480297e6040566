"""Fifty clusters on three Kafka processors: how they spread, and what each costs.

    python -m tests.benchmarks.fleet [--clusters N]

The API servers are stand-ins. One process is the connector of them all, and one the viewer.
"""

import argparse
import asyncio
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

from podledger.bus.kafka.wire import partition_of
from podledger.testing.broker import Broker
from podledger.testing.waits import until
from tests.benchmarks.figures import Figure, show
from tests.e2e.controller import Controller
from tests.standin import objects
from tests.standin.cluster import Cluster, uid_for
from tests.standin.population import populate
from tests.standin.running import cpu_s, deciding, disk_mib, memory_mib
from tests.standin.server import serving

CLUSTERS, PROCESSORS, PARTITIONS = 50, 3, 12
PODS, NODES = 200, 10  # in each cluster to begin with
WORK_PODS = 40  # that each cluster then runs
IDLE_S, PATIENCE_S = 10, 900


def run_pods_at_once(cluster):
    """A kubelet under which each new pod is placed, starts and succeeds without delay."""

    def run(pod):
        cluster.patch("pods", pod, {"spec": {"nodeName": objects.node_name(0)}})
        cluster.patch("pods", pod, {"status": objects.pod_status(cluster.now)})
        cluster.patch("pods", pod, {"status": objects.pod_status(cluster.now, cluster.now)})

    def on_change(resource, obj):
        is_work = resource == "pods" and obj["metadata"]["namespace"] == "work"
        if is_work and "nodeName" not in obj["spec"]:
            asyncio.get_running_loop().call_soon(run, obj)

    cluster.listeners.append(on_change)


async def work(cluster):
    job = objects.job("work", "sweep", uid_for(f"{cluster.name}/sweep"), WORK_PODS, parallelism=10)
    cluster.create("jobs", job)
    await until(lambda: cluster.latest("jobs", job)["status"].get("completionTime"), PATIENCE_S)
    made = [pod for pod in cluster.all("pods") if pod["metadata"]["namespace"] == "work"]
    assert len(made) == WORK_PODS, f"{len(made)} pods in {cluster.name}"


def partitions_of(processor):
    assigned = re.findall(r'"partitions":\[([\d,]*)\]', processor.log)
    return {int(each) for each in re.findall(r"\d+", assigned[-1])} if assigned else set()


def are_all_at_work(processors):
    shares = [partitions_of(each) for each in processors]
    return all(shares) and sorted(p for share in shares for p in share) == [*range(PARTITIONS)]


async def spent_s(roles, doing):
    """Each role's CPU while that is done."""
    before = {role: sum(map(cpu_s, processes)) for role, processes in roles.items()}
    await doing
    return {role: sum(map(cpu_s, processes)) - before[role] for role, processes in roles.items()}


def topics_mib(broker):
    return {
        topic: sum(disk_mib(each, "*.log") for each in broker.dir.rglob(f"podledger-{topic}-*"))
        for topic in ("events", "commands", "decisions", "rows-changelog")
    }


async def measure(clusters, roles, broker):
    processors, count = roles["processor"], len(clusters)
    for processor in processors:
        processor.start()
    await until(lambda: are_all_at_work(processors), PATIENCE_S, "the partitions to spread")
    empty_mib = sum(memory_mib(each, "VmRSS") for each in processors)
    yield Figure("a processor with no cluster", empty_mib / PROCESSORS, "MiB")
    for other in (*roles["connector"], *roles["viewer"]):
        other.start()
    await asyncio.gather(*map(deciding, clusters))

    served = [set(re.findall(r'"cluster":"([^"]+)".*"Synced"', each.log)) for each in processors]
    assert sorted(name for names in served for name in names) == [each.name for each in clusters]
    busiest = Counter(partition_of(each.name, PARTITIONS) for each in clusters).most_common(1)[0][1]
    even = {"peer": count / PROCESSORS, "peer_name": "an even share"}
    yield Figure("clusters on the busiest processor", max(map(len, served)), **even, at_most=1.5)
    yield Figure("clusters on the idlest processor", min(map(len, served)), **even, at_least=0.5)
    yield Figure("clusters in the fullest partition", busiest)
    grown_mib = sum(memory_mib(each, "VmRSS") for each in processors) - empty_mib
    yield Figure(f"processor, a cluster of {PODS} pods", grown_mib / count, "MiB")

    began_s = time.monotonic()
    for role, spent in (await spent_s(roles, asyncio.sleep(IDLE_S))).items():
        share = spent / (time.monotonic() - began_s) / count
        yield Figure(f"{role}, an idle cluster", 1000 * share, "millicores")
    before_mib, pods = topics_mib(broker), count * WORK_PODS
    for role, spent in (await spent_s(roles, asyncio.gather(*map(work, clusters)))).items():
        yield Figure(f"{role}, CPU for a pod's life", 1000 * spent / pods, "ms")
        yield Figure(f"{role}, peak memory", max(map(memory_mib, roles[role])), "MiB")
    for topic, size_mib in topics_mib(broker).items():
        yield Figure(f"{topic}, a pod's life", 1024 * (size_mib - before_mib[topic]) / pods, "KiB")


async def run(count, folder, broker):
    clusters, kubeconfig = [Cluster(f"prod-{n:03d}") for n in range(count)], folder / "kubeconfig"
    for cluster in clusters:
        populate(cluster, PODS, NODES)
        run_pods_at_once(cluster)

    def process(role, number=0, *flags):
        common = "--kafka", broker.address, f"--set=kafka.partitions={PARTITIONS}"
        return Controller(folder / f"{role}-{number}", *common, "--role", role, *flags)

    contexts = [f"--context={each.name}" for each in clusters]
    roles = {
        "processor": [process("processor", number) for number in range(PROCESSORS)],
        "connector": [process("connector", 0, "--kubeconfig", kubeconfig, *contexts)],
        "viewer": [process("viewer")],
    }
    async with serving(clusters, kubeconfig):
        try:
            return [figure async for figure in measure(clusters, roles, broker)]
        finally:
            for processes in roles.values():
                for each in processes:
                    each.kill()


def figures(clusters=CLUSTERS):
    with tempfile.TemporaryDirectory() as folder, Broker() as broker:
        yield from asyncio.run(run(clusters, Path(folder), broker))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clusters", type=int, default=CLUSTERS)
    show(figures(parser.parse_args().clusters))
