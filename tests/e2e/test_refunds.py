"""Refunds from the real evidence to the real API server."""

import itertools
import subprocess

import pytest

from podledger.model import names
from podledger.model.health_names import SUSPECT_TAINT
from podledger.testing.api import NODES
from podledger.testing.control_plane import ControlPlane
from podledger.testing.waits import until
from tests.e2e.controller import PODLEDGER

BAD, GOOD = "node-a", "node-b"
SETTINGS = ("health.mode=act", "health.threshold=10", "jobs.backoff.base=0")


@pytest.fixture(scope="module")
def plane():
    """Its own, since a node is tainted."""
    with ControlPlane() as plane:
        yield plane


async def test_a_job_outlives_its_limit_and_its_ledger(controllers, plane, api, jobs, kubelet):
    async def attempt(name, node, exit_code):
        [pod] = await jobs.live_pods(name)
        return await kubelet.finish(await kubelet.bind(pod, node), exit_code)

    async def is_tainted():
        taints = (await api.get(f"{NODES}/{BAD}"))["spec"].get("taints", ())
        return any(taint["key"] == SUSPECT_TAINT for taint in taints)

    def explain():
        command = [*PODLEDGER, "explain", "job/victim", "--state", controller.state]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    flags = [word for each in SETTINGS for word in ("--set", each)]
    controller = await controllers("--kubeconfig", plane.kubeconfig, *flags).start().watching()
    await jobs.create("victim", backoffLimit=1, annotations={names.MAX_REFUNDS: "3"})
    burnt = await attempt("victim", BAD, 1)
    for number in itertools.count():
        assert number < 30, "the node was never found suspect"
        await jobs.create(f"witness-{number}")
        await attempt(f"witness-{number}", BAD, 1)
        await attempt(f"witness-{number}", GOOD, 0)
        if await is_tainted():
            break

    job = await jobs.when("victim", lambda job: names.REFUNDS in job["metadata"]["annotations"])
    refunds = job["metadata"]["annotations"][names.REFUNDS]
    assert burnt["metadata"]["uid"] in refunds
    told = f"Pod {burnt['metadata']['name']} failed on suspect node {BAD}"
    await until(lambda: told in explain(), 90, "explain to tell of the refund")

    assert await controller.stop() == 0
    controller.kill(wipe=True)
    await controller.start().watching()
    await attempt("victim", GOOD, 1)
    await attempt("victim", GOOD, 0)

    job = await jobs.reaches("victim", "Complete")
    assert (job["status"]["failed"], job["spec"]["backoffLimit"]) == (2, 1)
    assert job["metadata"]["annotations"][names.REFUNDS] == refunds
