"""Maintenance policy on a real API server. The lab checks the original's own behaviour."""

import asyncio
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from podledger.model import names
from podledger.testing.api import NODES, Api, ApiError
from podledger.testing.control_plane import ControlPlane
from podledger.testing.kubelet import Kubelet
from podledger.testing.waits import until
from tests.e2e.jobs import Jobs

CRDS = Path(__file__).parents[2] / "infra" / "crds"
API_VERSION = f"{names.MAINTENANCE_GROUP}/{names.MAINTENANCE_VERSION}"


@pytest.fixture(scope="module")
def plane():
    """Its own, since maintenance is cluster-wide."""
    with ControlPlane() as plane:
        kubectl = [plane.bin / "kubectl", "--kubeconfig", plane.kubeconfig]
        for words in (
            ["create", "-f", CRDS],
            ["wait", "--for=condition=Established", "crd", "--all"],
        ):
            subprocess.run([*kubectl, "--cache-dir", plane.dir, *words], check=True)
        yield plane


class Cluster:
    """Two nodes and a namespace that no other test uses."""

    def __init__(self, api: Api, namespace, start):
        self.api, self.namespace, self.start = api, namespace, start
        self.a, self.b = f"{namespace}-a", f"{namespace}-b"
        self.kubelet, self.jobs = Kubelet(api, namespace, [self.a, self.b]), Jobs(api, namespace)
        self.requests = f"/apis/{API_VERSION}/namespaces/{namespace}/nodemaintenances"
        self.config = self.requests.replace(
            "nodemaintenances", "maintenanceoperatorconfigs/default"
        )

    async def request(self, node, **spec):
        spec = {"requestorID": "test", "nodeName": node, **spec}
        head = {"apiVersion": API_VERSION, "kind": "NodeMaintenance", "metadata": {"name": node}}
        await self.api.create(self.requests, head | {"spec": spec})

    async def reaches(self, node, phase, saying=""):
        async def look():
            request = await self.api.get(f"{self.requests}/{node}")
            for each in request.get("status", {}).get("conditions", []):
                if (each["type"], each["reason"]) == ("Ready", phase) and saying in each["message"]:
                    return each
            return None

        return await until(look, what=f"{node} to be {phase} {saying}")

    async def node(self, name):
        return (await self.api.get(f"{NODES}/{name}"))["spec"]

    async def withdraw_all(self):
        await self.api.delete(self.requests)

        async def are_gone():
            return not await self.api.list(self.requests)

        await until(are_gone)


@pytest.fixture
async def cluster(plane, api, namespace, controllers):
    started = []

    def start(*settings):
        settings = ("enabled=true", f"namespace={namespace}", *settings)
        flags = [f"--set=maintenance.{each}" for each in settings]
        started.append(controllers("--kubeconfig", plane.kubeconfig, *flags).start())
        return started[-1]

    cluster = Cluster(api, namespace, start)
    await cluster.kubelet.register_nodes()
    yield cluster
    await cluster.withdraw_all()
    for node in (cluster.a, cluster.b):
        assert await cluster.node(node) == {}
    await started[-1].stop()


async def test_nothing_starts_until_the_window_opens(cluster):
    # Cron counts in minutes. The one after this may be too near to see the request wait.
    opens = (datetime.now(UTC) + timedelta(seconds=80)).replace(second=0, microsecond=0)
    local = opens.astimezone(ZoneInfo("Asia/Kolkata"))
    window = f"cron: '{local.minute} {local.hour} * * *', duration: 1h, time_zone: Asia/Kolkata"
    await cluster.request(cluster.a)
    cluster.start(f"windows=[{{{window}}}]", "expected_duration=30m")

    await cluster.reaches(cluster.a, "Pending", f"opens at {opens:%Y-%m-%dT%H:%M:%SZ}")
    assert await cluster.node(cluster.a) == {}
    await asyncio.sleep((opens - datetime.now(UTC)).total_seconds() - 5)

    ready = await cluster.reaches(cluster.a, "Ready")
    assert datetime.fromisoformat(ready["lastTransitionTime"]) >= opens


async def test_protected_work_keeps_its_node_and_no_slot(cluster):
    cluster.start("protected=[job-name=two-weeks]")
    await cluster.jobs.create("two-weeks")
    [pod] = await cluster.jobs.live_pods("two-weeks")
    await cluster.kubelet.start(await cluster.kubelet.bind(pod, cluster.a))
    await cluster.jobs.when("two-weeks", lambda job: job["status"].get("ready") == 1)

    await cluster.request(cluster.a, drainSpec={})
    await cluster.reaches(cluster.a, "Pending", "of Job two-weeks")
    await cluster.request(cluster.b, drainSpec={})
    await cluster.reaches(cluster.b, "Ready")
    taint = {"key": names.PENDING_TAINT, "effect": "PreferNoSchedule"}
    assert await cluster.node(cluster.a) == {"taints": [taint]}

    await cluster.api.delete(f"{cluster.requests}/{cluster.b}")
    await cluster.kubelet.finish(pod)
    await cluster.reaches(cluster.a, "Ready")
    assert (await cluster.jobs.reaches("two-weeks", "Complete"))["status"]["succeeded"] == 1


async def test_a_drain_costs_a_forgiving_job_no_retry_and_no_delay(cluster):
    cluster.start()
    annotations = {names.FORGIVE_DISRUPTIONS: "true", names.BACKOFF_BASE: "10m"}
    await cluster.jobs.create("train", annotations=annotations, backoffLimit=0)
    [pod] = await cluster.jobs.live_pods("train")
    await cluster.kubelet.start(await cluster.kubelet.bind(pod, cluster.a))

    await cluster.request(cluster.a, drainSpec={})
    await cluster.jobs.when("train", lambda job: job["status"].get("terminating") == 1)
    [replacement] = await cluster.jobs.live_pods("train")
    await cluster.kubelet.reap(pod)
    await cluster.reaches(cluster.a, "Ready")

    await cluster.kubelet.finish(await cluster.kubelet.bind(replacement, cluster.b))
    assert "failed" not in (await cluster.jobs.reaches("train", "Complete"))["status"]


async def test_a_halt_outlives_the_ledger_until_a_person_resumes(cluster):
    first = cluster.start("halt_after=1")
    await cluster.request(cluster.a)
    ready = await cluster.reaches(cluster.a, "Ready")
    await cluster.request(cluster.b)
    failed = ready | {"type": "RequestorFailed", "reason": "FailedMaintenance"}
    status = {"status": {"conditions": [ready, failed]}}
    await cluster.api.patch(f"{cluster.requests}/{cluster.a}/status", status)

    async def is_stored():
        try:
            return (await cluster.api.get(cluster.config))["metadata"]["annotations"][names.HALTED]
        except ApiError:
            return None

    assert f"{cluster.a} (failed)" in await until(is_stored)
    await first.stop()
    await cluster.api.delete(f"{cluster.requests}/{cluster.a}")
    cluster.start("halt_after=1")

    async def is_uncordoned():
        return await cluster.node(cluster.a) == {}

    await until(is_uncordoned)
    await cluster.reaches(cluster.b, "Pending", "halted")
    await cluster.api.patch(cluster.config, {"metadata": {"annotations": {names.HALTED: None}}})
    await cluster.reaches(cluster.b, "Ready")


async def test_nothing_is_touched_while_the_original_holds_its_lease(cluster):
    leases = f"/apis/coordination.k8s.io/v1/namespaces/{cluster.namespace}/leases"
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
    spec = {"holderIdentity": "operator", "leaseDurationSeconds": 600, "renewTime": now}
    await cluster.api.create(leases, {"metadata": {"name": names.OPERATOR_LEASE}, "spec": spec})
    await cluster.request(cluster.a)

    await cluster.start().logged("holds the Lease", count=2)
    assert "status" not in await cluster.api.get(f"{cluster.requests}/{cluster.a}")

    await cluster.api.patch(f"{leases}/{names.OPERATOR_LEASE}", {"spec": {"holderIdentity": None}})
    await cluster.reaches(cluster.a, "Ready")
