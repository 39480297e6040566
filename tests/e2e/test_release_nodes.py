"""`podledger release` and the kubectl recipe, on what node maintenance leaves behind."""

import re

import pytest

from podledger.connector.kube.claims import leases_path
from podledger.connector.lease import Lease
from podledger.errors import Failure
from podledger.model.health_names import REQUESTOR, SUSPECT_TAINT, SUSPECTED_AT
from podledger.model.names import (
    CORDONED_FOR,
    INITIAL_STATE,
    MAINTENANCE_FINALIZER,
    PAUSED,
    PENDING_TAINT,
    TAKEN,
)
from podledger.release.nodes import marked_nodes
from podledger.requesting.resource import API_VERSION, Request, requests_path
from podledger.testing.api import NODES
from podledger.testing.control_plane import ControlPlane
from tests.e2e.desk import ROOT, Desk, install_crds
from tests.unit.kube.support import client_of

NAMESPACE = "default"
OTHER = "example.com/keep"
OUR_TAINT = {"key": PENDING_TAINT, "effect": "PreferNoSchedule"}
OTHER_TAINT = {"key": OTHER, "effect": "NoSchedule"}


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
async def desk(plane, api, tmp_path):
    desk = Desk(plane, api, tmp_path)
    await desk.run("kubectl delete crd --all && kubectl delete nodes --all")
    yield desk
    if await api.list("/apis/apiextensions.k8s.io/v1/customresourcedefinitions"):
        for request in (await desk.requests(NAMESPACE)).values():
            await api.patch(request.path, {"metadata": {"finalizers": None}})


async def add_node(desk, name, cordoned_for=None, **spec):
    annotations = {CORDONED_FOR: cordoned_for} if cordoned_for else {}
    metadata = {"name": name, "annotations": annotations}
    await desk.api.create(NODES, {"metadata": metadata, "spec": spec})


async def hold(desk, node, phase, *, taken=True, marked=True, before="false", failed=False, **spec):
    """A cordoned node and its request, as a controller that stopped in `phase` leaves them."""
    metadata = {
        "name": node,
        "finalizers": [MAINTENANCE_FINALIZER] + [OTHER] * (node == "draining"),
        "annotations": {INITIAL_STATE: before} | ({TAKEN: "true"} if taken else {}),
    }
    body = {"apiVersion": API_VERSION, "kind": "NodeMaintenance", "metadata": metadata}
    body["spec"] = {"nodeName": node, "requestorID": "ops", **spec}
    request = Request.of(await desk.api.create(requests_path(NAMESPACE), body))
    await desk.set_phase(request, phase, failed=failed)
    await add_node(desk, node, request.uid if marked else None, unschedulable=True)
    return request


async def marks(desk):
    nodes = await desk.api.list(NODES)
    return {
        node["metadata"]["name"]
        for node in nodes
        if CORDONED_FOR in node["metadata"].get("annotations", {})
        or OUR_TAINT in node["spec"].get("taints", [])
    }


async def test_nodes_are_given_back_unless_under_repair(desk, api):
    install_crds(desk.plane)
    await hold(desk, "draining", "Draining", before="true")  # the older cordon was lifted
    await hold(desk, "taken-over", "Draining", marked=False)
    await hold(desk, "was-cordoned", "Draining", marked=False, before="true")
    await hold(desk, "theirs", "Draining", taken=False, marked=False)
    await hold(desk, "ready", "Ready")
    await api.delete((await hold(desk, "failed", "Ready", failed=True)).path)
    await api.delete((await hold(desk, "shared", "Ready", additionalRequestors=["nic"])).path)
    await api.delete((await hold(desk, "done", "Ready")).path)
    await add_node(desk, "orphan", "gone", unschedulable=True)
    await add_node(desk, "tainted", taints=[OUR_TAINT, OTHER_TAINT])
    before = await desk.requests(NAMESPACE), await api.list(NODES)

    run = await desk.run("podledger release --dry-run")
    assert "Would remove 4 cordons, 4 request finalizers and 1 taint." in run.err
    run = await desk.run(f"podledger release --yes -n {NAMESPACE}")
    assert "in this namespace: 7" in run.err and "without -n" in run.err
    assert (await desk.requests(NAMESPACE), await api.list(NODES)) == before

    run = await desk.run("podledger release --yes")
    assert await desk.cordoned() == {"was-cordoned", "theirs", "ready", "failed", "shared"}
    assert await marks(desk) == {"ready", "failed", "shared"}
    assert OTHER_TAINT in (await api.get(f"{NODES}/tainted"))["spec"]["taints"]
    after = await desk.requests(NAMESPACE)
    draining = after["draining"]
    assert (draining.phase, draining.finalizers, draining.annotations) == ("Pending", [OTHER], {})
    assert "done" not in after
    assert all(after[node] == before[0][node] for node in ("theirs", "ready", "failed", "shared"))

    assert "failed: default/failed of ops is RequestorFailed" in run.err
    await desk.run("\n".join(re.findall(r"^ +(kubectl .*)", run.err, re.MULTILINE)))
    assert await desk.cordoned() == {"was-cordoned", "theirs"}
    assert not {"ready", "failed", "shared"} & (await desk.requests(NAMESPACE)).keys()
    assert "There is nothing to remove." in (await desk.run("podledger release")).err


async def test_suspect_nodes_go_back_to_work_unless_another_requestor_has_joined(desk, api):
    install_crds(desk.plane)
    await hold(desk, "suspect", "Ready", requestorID=REQUESTOR)
    await hold(desk, "joined", "Ready", requestorID=REQUESTOR, additionalRequestors=["nic"])
    for node in ("suspect", "joined"):
        taints = [OTHER_TAINT, {"key": SUSPECT_TAINT, "effect": "NoSchedule"}]
        metadata = {"annotations": {SUSPECTED_AT: "2026-01-01T00:00:00Z"}}
        await api.patch(f"{NODES}/{node}", {"metadata": metadata, "spec": {"taints": taints}})

    run = await desk.run("podledger release --yes")
    assert "Removed 1 cordon, 1 taint, 1 request finalizer and 1 repair request." in run.err
    assert await desk.cordoned() == (await desk.requests(NAMESPACE)).keys() == {"joined"}
    await desk.run("\n".join(re.findall(r"^ +(kubectl .*)", run.err, re.MULTILINE)))
    for node in await api.list(NODES):
        assert node["spec"] == {"taints": [OTHER_TAINT]} and "annotations" not in node["metadata"]
    assert not await desk.requests(NAMESPACE)


async def test_a_node_that_turns_ready_while_the_question_waits_is_left(desk):
    install_crds(desk.plane)
    request = await hold(desk, "late", "Draining")
    async with client_of(desk.plane.kubeconfig) as client:
        [stale] = await marked_nodes(client)
        await desk.set_phase(request, "Ready")
        with pytest.raises(Failure, match="has turned Ready"):
            await stale.apply(client)
    assert await desk.cordoned() == {"late"}


async def test_without_the_crds_and_the_brake_must_cover_maintenance(desk, api):
    await add_node(desk, "orphan", "gone", unschedulable=True)
    assert "install the CRDs first" in (await desk.run("podledger request orphan", status=1)).err
    path = f"{leases_path('kube-system')}/podledger"
    async with client_of(desk.plane.kubeconfig) as client:
        await Lease(client, "kube-system", "busy", scope=None).acquire()
    try:
        await api.patch(path, {"spec": {"leaseDurationSeconds": 600}})
        for brake, status, cordoned in (("jobs", 1, {"orphan"}), ("maintenance", 0, set())):
            await api.patch(path, {"metadata": {"annotations": {PAUSED: brake}}})
            await desk.run("podledger release --yes", status)
            assert await desk.cordoned() == cordoned
    finally:
        await api.delete(path)


async def test_the_kubectl_recipe_in_the_manual(desk):
    install_crds(desk.plane)
    recipe = (ROOT / "docs/leaving.md").read_text().partition("### Nodes, with kubectl")[2]
    listing, give_back, untaint = re.findall(r"```sh\n(.*?)```", recipe, re.DOTALL)
    await hold(desk, "ours", "Draining")
    await hold(desk, "was-cordoned", "Draining", marked=False, before="true")
    await hold(desk, "theirs", "Draining", taken=False, marked=False)
    await add_node(desk, "tainted", taints=[OUR_TAINT])

    async def listed():
        return [line.split()[:2] for line in (await desk.run(listing)).out.splitlines()]

    assert await listed() == [["default", "ours"], ["default", "was-cordoned"], ["node", "ours"]]
    for name in ("ours", "was-cordoned"):
        await desk.run(f"NS={NAMESPACE} REQUEST={name}\n{give_back}")
    await desk.run(untaint)
    assert await listed() == [] and await marks(desk) == set()
    assert await desk.cordoned() == {"was-cordoned", "theirs"}
    assert list(await desk.requests(NAMESPACE)) == ["theirs"]
