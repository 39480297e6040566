"""`request` and `release` under a real controller. The GPU Operator is a stand-in."""

import asyncio
import json
import re
from contextlib import suppress

import pytest

from podledger.connector.kube.claims import leases_path
from podledger.requesting.resource import API_VERSION
from podledger.testing.api import NODES, ApiError, pods_path
from podledger.testing.waits import until
from tests.e2e.desk import ROOT, Desk, heard, plane_with_crds

SKIP, STATE = "nvidia.com/gpu-driver-upgrade.skip", "nvidia.com/gpu-driver-upgrade-state"
CONFIGS = f"/apis/{API_VERSION}/namespaces/default/maintenanceoperatorconfigs"


@pytest.fixture(scope="module")
def plane():
    with plane_with_crds() as plane:
        yield plane


def quick_pod(name, node, **requests):
    """With no kubelet, only a pod that has no grace period goes when it is evicted."""
    container = {"name": "main", "image": "busybox", "resources": {"limits": requests}}
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "r", "uid": "r"}
    return {
        "metadata": {"name": name, "ownerReferences": [owner | {"controller": True}]},
        "spec": {"containers": [container], "nodeName": node, "terminationGracePeriodSeconds": 0},
    }


async def play_operator(api, upgraded):
    """Notes, for each node that it is let on to, whether that was cordoned and what ran there."""
    async for event in api.watch(NODES):
        node = event["object"]
        name, labels = node["metadata"]["name"], node["metadata"]["labels"]
        if SKIP in labels and STATE not in labels:
            state = "upgrade-required"
        elif SKIP not in labels and labels.get(STATE) == "upgrade-required":
            pods = await api.list(pods_path(), fieldSelector=f"spec.nodeName={name}")
            names = [pod["metadata"]["name"] for pod in pods]
            upgraded.setdefault(name, (node["spec"].get("unschedulable"), names))
            state = "upgrade-failed" if name == "gpu-2" else "upgrade-done"
        else:
            continue
        await api.patch(f"{NODES}/{name}", {"metadata": {"labels": {STATE: state}}})


@pytest.mark.long
async def test_the_driver_roll_out_in_the_manual(plane, api, controllers, tmp_path):
    desk, upgraded = Desk(plane, api, tmp_path), {}
    await desk.add_nodes("gpu-1", "gpu-2", "gpu-3", **{"nvidia.com/gpu.present": "true"})
    await api.create(pods_path("default"), quick_pod("train", "gpu-1", **{"nvidia.com/gpu": 1}))
    await api.create(pods_path("default"), quick_pod("web", "gpu-1"))
    config = {"apiVersion": API_VERSION, "kind": "MaintenanceOperatorConfig"}
    spec = {"maxParallelOperations": 0}
    await api.create(CONFIGS, config | {"metadata": {"name": "default"}, "spec": spec})
    settings = ["--set", "maintenance.enabled=true", "--set", "maintenance.namespace=default"]
    controller = await controllers("--kubeconfig", plane.kubeconfig, *settings).start().watching()
    recipe = (ROOT / "docs/rollout.md").read_text().partition("## A GPU driver roll-out")[2]
    prepare, roll = re.findall(r"```sh\n(.*?)```", recipe, re.DOTALL)
    ask = f"--state {controller.state}"

    operator = asyncio.create_task(play_operator(api, upgraded))
    try:
        await desk.run(re.sub(r"kubectl patch clusterpolicy .*", "", prepare))
        async with desk.running(f"VERSION=580.95.05\n{roll}") as run:
            await heard(run, "waiting: Waiting for a slot: maxParallelOperations is 0")
            # Or the order would depend on the second in which each was filed.
            for node, urgency in (("gpu-1", "2"), ("gpu-2", "1")):
                change = {"metadata": {"annotations": {"podledger.io/urgency": urgency}}}
                await api.patch((await desk.requests("default"))[node].path, change)
            await until(lambda: has_points(desk, ask))
            await api.patch(f"{CONFIGS}/default", {"spec": {"maxParallelOperations": 1}})
            await heard(run, "gpu-2: RequestorFailed: The driver upgrade failed")
            assert upgraded == {"gpu-1": (True, ["web"]), "gpu-2": (True, [])}
            assert await desk.cordoned() == {"gpu-2"}
            await desk.run("podledger request gpu-2 --requestor gpu-driver --withdraw --wait")
            await until(lambda: run.status is not None, 120)
    finally:
        operator.cancel()
    assert upgraded["gpu-3"] == (True, []) and not await desk.cordoned()
    assert "failed, or deleted before Ready: gpu-2" in run.err
    done = await api.list(NODES, labelSelector="example.com/gpu-driver=580.95.05")
    assert [node["metadata"]["name"] for node in done] == ["gpu-1", "gpu-3"]

    story = (await desk.run(f"podledger explain nodemaintenance/gpu-driver-gpu-1 {ask}")).out
    assert "Rank when it started" in story and "Evictions asked for: 1\n  train" in story
    replayed = await desk.run(f"podledger export {ask} | podledger replay - -o json")
    courses = {each["node"]: each for each in json.loads(replayed.out)["maintenance"]}
    assert (courses["gpu-1"]["evictions"], courses["gpu-2"]["failed"]) == (1, True)


@pytest.mark.long
async def test_after_a_release_in_mid_drain_the_next_controller_starts_afresh(
    plane, api, namespace, controllers, tmp_path
):
    desk, request = Desk(plane, api, tmp_path), f"podledger request stuck -n {namespace}"
    await desk.add_nodes("stuck")
    pod = quick_pod("bare", "stuck")
    del pod["metadata"]["ownerReferences"]
    await api.create(pods_path(namespace), pod)
    lease = f"{leases_path('kube-system')}/podledger"
    with suppress(ApiError):
        await api.delete(lease)  # of a controller that an earlier test killed
    flags = ["--kubeconfig", plane.kubeconfig, "--set", "maintenance.enabled=true"]
    controller = await controllers(*flags).start().watching()

    async with desk.running(f"{request} --wait") as run:
        await heard(run, f"{namespace}/bare")
        assert await controller.stop() == 0 and await desk.cordoned() == {"stuck"}
        await desk.run("podledger release --yes")
        await heard(run, "stuck: waiting: podledger release put this back in the queue")
        assert not await desk.cordoned()
        await api.delete(pods_path(namespace, "bare"))
        controller.start()
        await until(lambda: run.status is not None, 120)
    assert (run.status, run.out, await desk.cordoned()) == (0, "stuck\n", {"stuck"})
    assert "None of these nodes is cordoned" in (await desk.run(f"{request} --withdraw --wait")).err
    assert await controller.stop() == 0


async def has_points(desk, ask):
    listed = json.loads((await desk.run(f"podledger get maintenance -o json {ask}")).out)
    return [item["rankers"].get("urgency", 0) // 10**9 for item in listed["items"]] == [2, 1, 0]
