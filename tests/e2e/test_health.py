"""A node that eats pods, under the stock Job controller and the real kube-scheduler."""

import json

import pytest

from podledger.model.health_names import REQUESTOR, SUSPECT_TAINT
from podledger.testing.api import NODES
from podledger.testing.kubelet import Kubelet
from podledger.testing.waits import until
from tests.e2e.desk import Desk, plane_with_crds

NAMES, BAD = [f"node-{number}" for number in range(12)], "node-7"
POD = {"containers": [{"name": "main", "image": "x", "resources": {"requests": {"cpu": "8"}}}]}


@pytest.fixture(scope="module")
def plane():
    """Its own, since nodes belong to no namespace."""
    with plane_with_crds() as plane:
        plane.start_controller_manager()
        plane.start_scheduler()
        yield plane


def behaviour(pod):
    fails = pod["spec"]["nodeName"] == BAD or pod["metadata"]["labels"]["job-name"] == "broken"
    return (1, 1) if fails else (3, 0)


async def touched(api):
    return {
        node["metadata"]["name"]: node["spec"]
        for node in await api.list(NODES)
        if node["spec"] or node["metadata"].get("annotations")
    }


async def test_the_node_that_eats_pods_is_taken_out_and_no_other(
    plane, api, namespace, jobs, controllers, tmp_path
):
    desk, kubelet = Desk(plane, api, tmp_path), Kubelet(api, namespace, NAMES, binds=False)
    await kubelet.register_nodes()
    settings = ("health.mode=act", "maintenance.enabled=true", f"maintenance.namespace={namespace}")
    flags = [f"--set={each}" for each in settings]
    controller = await controllers("--kubeconfig", plane.kubeconfig, *flags).start().watching()

    async def is_ready_for_repair():
        return [each for each in (await desk.requests(namespace)).values() if each.phase == "Ready"]

    async with kubelet.playing(behaviour):
        await jobs.create(
            "broken", managed=False, pod=POD, completions=6, parallelism=6, backoffLimit=5
        )
        for number in range(20):
            await jobs.create(
                f"fine-{number}", managed=False, pod=POD, completions=6, parallelism=2
            )
        [request] = await until(is_ready_for_repair, 180)
        await jobs.reaches("broken", "Failed", 180)
        for number in range(20):
            await jobs.reaches(f"fine-{number}", "Complete", 180)

    eaten = [pod for pod in await jobs.pods() if pod["spec"].get("nodeName") == BAD]
    print(f"{BAD} ate {len(eaten)} pods")
    assert 3 <= len(eaten) < 12
    assert (request.node, request.requestor) == (BAD, REQUESTOR) and "drainSpec" not in request.spec
    assert len(await desk.requests(namespace)) == 1
    taint = {"key": SUSPECT_TAINT, "effect": "NoSchedule"}
    assert await touched(api) == {BAD: {"taints": [taint], "unschedulable": True}}

    story = await desk.run(f"podledger explain node/{BAD} -o json --state {controller.state}")
    suspect = json.loads(story.out)["suspect"]
    assert (suspect["state"], suspect["request"]["name"]) == ("Tainted", request.name)
    assert len(suspect["evidence"]) >= 3

    controller.kill(wipe=True)
    await controller.start().watching()
    await api.delete(request.path)

    async def is_back_at_work():
        return await touched(api) == {BAD: {}} and not await desk.requests(namespace)

    await until(is_back_at_work)
    await controller.stop()
    await desk.run("podledger release --yes")
    assert await touched(api) == {}
