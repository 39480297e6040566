"""The CRDs and `podledger request`, with the test in the controller's place."""

import asyncio
import re
import shlex

import pytest
import yaml

from podledger.cli.main import app
from podledger.errors import BadInput
from podledger.model.names import MAINTENANCE_FINALIZER, NEVER_COLLECT, URGENCY
from podledger.requesting.resource import API_VERSION, requests_path
from podledger.testing.api import NODES, ApiError
from podledger.testing.waits import until
from tests.e2e.desk import Desk, heard, plane_with_crds

LONG_NAME = ".".join(["n" * 60] * 4) + ".example"


@pytest.fixture(scope="module")
def plane():
    with plane_with_crds() as plane:
        yield plane


@pytest.fixture
async def desk(plane, api, tmp_path):
    desk = Desk(plane, api, tmp_path)
    await desk.add_nodes("n1", "n2", "n3", pool="a")
    yield desk
    await api.delete(NODES)


@pytest.fixture
def request_(namespace):
    return f"podledger request -n {namespace}"


async def test_the_definitions_default_validate_and_print(desk, api, namespace):
    async def create(name, **spec):
        body = {"apiVersion": API_VERSION, "kind": "NodeMaintenance", "metadata": {"name": name}}
        spec = {"nodeName": "n1", "requestorID": "Team-1.example.com"} | spec
        return await api.create(requests_path(namespace), body | {"spec": spec})

    spec = (await create("a", drainSpec={}, waitForPodCompletion={}))["spec"]
    assert spec["cordon"] is True and spec["waitForPodCompletion"] == {"timeoutSeconds": 0}
    assert spec["drainSpec"] == {"force": False, "deleteEmptyDir": False, "timeoutSeconds": 300}
    # The original's schema lets these through, so they are for the controller to report.
    odd = {"podSelector": "!!", "podEvictionFilters": [{}, {"byResourceNameRegex": "("}]}
    await create("b", nodeName="Not A Node", drainSpec=odd, additionalRequestors=["?"])
    for bad in (
        *({"requestorID": each} for each in ("a", "a" * 64, "a-", "a..b", "a_b", None)),
        {"additionalRequestors": ["x", "x"]},
        {"drainSpec": {"timeoutSeconds": -1}},
    ):
        with pytest.raises(ApiError, match="422"):
            await create("bad", **bad)
    request = (await desk.requests(namespace))["n1"]
    for field in ("nodeName", "requestorID"):
        with pytest.raises(ApiError, match=f"{field} is immutable"):
            await api.patch(request.path, {"spec": {field: "other"}})

    await desk.set_phase(request, "RequestorFailed", "no slot", failed=True)
    selector = "spec.nodeName=n1,spec.requestorID=Team-1.example.com"
    shown = await desk.run(
        f"kubectl -n {namespace} get nodemaintenances --field-selector {selector}"
    )
    [row] = [line.split() for line in shown.out.splitlines()[1:]]
    assert row[:6] == ["a", "n1", "Team-1.example.com", "False", "RequestorFailed", "True"]
    assert row[7:] == ["no", "slot"]

    metadata = {"name": "default", "annotations": {"podledger.io/halted": "failures"}}
    config = {"apiVersion": API_VERSION, "kind": "MaintenanceOperatorConfig", "metadata": metadata}
    path = f"/apis/{API_VERSION}/namespaces/{namespace}/maintenanceoperatorconfigs"
    assert (await api.create(path, config | {"spec": {"maxUnavailable": "5%"}}))["spec"][
        "logLevel"
    ] == "info"
    shown = await desk.run(f"kubectl -n {namespace} get maintenanceoperatorconfigs --no-headers")
    name, parallel, unavailable, lifetime, _, halted = shown.out.split()
    assert [name, parallel, unavailable, lifetime] == ["default", "1", "5%", "3600"]
    assert halted == "failures"


async def test_it_files_what_a_dry_run_prints_and_only_once(desk, namespace, request_):
    await desk.add_nodes("y", "1e3", LONG_NAME)
    command = (
        f"{request_} node/y 1e3 n1 {LONG_NAME} -l pool=a --requestor Ops.example.com --force "
        "--resource nvidia.com/gpu --wait-for 'app in (a)' --wait-for-timeout 2h"
    )
    printed = (await desk.run(f"{command} --dry-run")).out
    assert len(list(yaml.safe_load_all(printed))) == 6 and not await desk.requests(namespace)

    assert "Filed 6 requests" in (await desk.run(command)).err
    filed = await desk.requests(namespace)
    (desk.folder / "printed.yaml").write_text(printed)
    await desk.run("kubectl apply -f printed.yaml")
    assert {node: each.spec for node, each in (await desk.requests(namespace)).items()} == {
        node: each.spec for node, each in filed.items()
    }
    assert filed["y"].annotations == {NEVER_COLLECT: "true"}
    assert filed["y"].spec["waitForPodCompletion"]["timeoutSeconds"] == 7200
    assert filed["y"].spec["drainSpec"]["force"] is True

    assert "Filed 0 requests" in (await desk.run(f"{command} --urgency 7")).err
    assert (await desk.requests(namespace))["y"].annotations[URGENCY] == "7"
    await desk.add_nodes("n4", pool="a")
    refused = await desk.run(f"{request_} -l pool=a --requestor Ops.example.com", status=2)
    assert "nothing was filed" in refused.err and "waitForPodCompletion" in refused.err
    assert (await desk.requests(namespace)).keys() == filed.keys()


async def test_bad_input_files_nothing(desk, namespace, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(desk.plane.kubeconfig))
    monkeypatch.setattr("podledger.logs.configure_logs", lambda _: None)
    for flags, complaint in {
        "": "name at least one node",
        "n1 n22": "has no node n22 (did you mean n2?)",
        "n1,n2": "is not a node's name",
        "n1 -l pool=b": "no node matches 'pool=b'",
        "-l ''": "--selector: the selector is empty",
        "n1 --wait-for 'a in'": "--wait-for: 'a in' is not a label selector",
        "n1 --wait-for a --wait-for-timeout 5": "--wait-for-timeout: '5' is not a duration",
        "n1 --resource '(?=x)'": "is not an RE2 expression",
        "n1 --requestor x_y": "--requestor: 'x_y' is not",
        "n1 --no-drain --force": "--force makes no sense with --no-drain",
        "n1 --withdraw --urgency 0": "--urgency makes no sense with --withdraw",
        "n1 -n nowhere": "has no 'nowhere'",
        "n22 --withdraw": "has no node n22",
    }.items():
        arguments = ["request", "-n", namespace, *shlex.split(flags)]
        with pytest.raises(BadInput, match=re.escape(complaint)):
            await asyncio.to_thread(app, arguments, standalone_mode=False)
    assert not await desk.requests(namespace)


async def test_waiting_hands_over_each_node_once_it_is_ready(desk, api, namespace, request_):
    async with desk.running(f"{request_} -l pool=a --wait") as run:
        await heard(run, "n1, n2, n3: waiting: no controller has answered yet")
        n1, n2, n3 = (await desk.requests(namespace)).values()
        await desk.set_phase(n2, "Pending", "no slot\x1b[2J")
        await heard(run, "n2: waiting: no slot\\x1b[2J")
        await desk.set_phase(n1, "Draining", "a budget holds etl/db-0")
        await heard(run, "n1: Draining: a budget holds etl/db-0")
        assert run.out == ""
        await desk.set_phase(n1, "Ready")
        await heard(run, "keeps its slot until its request is withdrawn")
        await api.delete(n1.path)
        await api.delete(n2.path)
        await heard(run, "n2: its request was deleted")
        desk.plane.stop_apiserver()
        desk.plane.start_apiserver()
        await desk.run("until kubectl get nodemaintenances; do sleep 0.2; done")
        await desk.set_phase(n3, "Ready")
        await until(lambda: run.status is not None)
    assert (run.status, run.out) == (1, "n1\nn3\n")
    assert run.err.endswith("failed, or deleted before Ready: n2\n")


async def test_it_withdraws_only_its_own_and_a_failed_node_only_by_name(
    desk, api, namespace, request_
):
    await desk.run(f"{request_} n1 n2 && {request_} n3 --requestor other")
    n3, n1, n2 = (await desk.requests(namespace)).values()
    await desk.set_phase(n2, "Ready", failed=True)
    await api.patch(n1.path, {"metadata": {"finalizers": [MAINTENANCE_FINALIZER]}})
    assert (await desk.run(f"{request_} -l pool=a --withdraw --dry-run")).out == "n1\n"

    async with desk.running(f"{request_} -l pool=a --withdraw --wait") as run:
        await heard(run, "Waiting for the controller")
        assert "still being withdrawn" in (await desk.run(f"{request_} n1", status=2)).err
        assert run.status is None
        await api.patch(n1.path, {"metadata": {"finalizers": None}})
        await until(lambda: run.status is not None)
    assert run.status == 0 and "name them to withdraw: n2" in run.err
    assert f"n3 still has the request {n3} of requestor other" in run.err
    assert list(await desk.requests(namespace)) == ["n3", "n2"]

    await api.delete(f"{NODES}/n2")
    await desk.run(f"{request_} n2 --withdraw")
    assert list(await desk.requests(namespace)) == ["n3"]


@pytest.mark.long
async def test_600_nodes_and_the_one_that_has_started_is_withdrawn_last(
    desk, api, namespace, request_
):
    await desk.add_nodes(*(f"gpu-{number}" for number in range(600)), pool="big")
    async with desk.running(f"{request_} -l pool=big --wait") as run:
        await heard(run, "and 595 more: waiting")
    assert len(run.err.splitlines()) == 3
    await desk.set_phase((await desk.requests(namespace))["gpu-0"], "Ready")
    version = (await api.get(requests_path(namespace), limit="1"))["metadata"]["resourceVersion"]
    await desk.run(f"{request_} -l pool=big --withdraw --wait")
    deleted = []
    changes = api.watch(requests_path(namespace), resourceVersion=version)
    while len(deleted) < 600:
        deleted.append((await anext(changes))["object"]["spec"]["nodeName"])
    await changes.aclose()
    assert deleted[-1] == "gpu-0" and not await desk.requests(namespace)
