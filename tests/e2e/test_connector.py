"""Clusters, Leases, the brake and start-up, with real processes on real servers."""

import asyncio
import json

import pytest

from podledger.model import names
from podledger.testing.api import Api
from podledger.testing.control_plane import ControlPlane
from podledger.testing.kubelet import Kubelet
from podledger.testing.waits import until
from tests.e2e.jobs import Jobs

RBAC = "/apis/rbac.authorization.k8s.io/v1"


@pytest.fixture(scope="module")
def other_plane():
    """A second cluster, with no stock controllers."""
    with ControlPlane("other") as plane:
        yield plane


def lease_path(namespace):
    return f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/podledger"


async def run_to_completion(jobs, name):
    await jobs.create(name)
    [pod] = await jobs.live_pods(name, timeout=90)
    await Kubelet(jobs.api).finish(pod)
    await jobs.reaches(name, "Complete")


@pytest.mark.long
async def test_one_process_serves_two_clusters_and_outlives_one(
    controllers, plane, other_plane, jobs, kafka_flags
):
    both = {"KUBECONFIG": f"{plane.kubeconfig}:{other_plane.kubeconfig}"}
    flags = ["--context", plane.name, "--context", "other", "--namespace", jobs.namespace]
    async with Api(other_plane) as other_api:
        await other_api.create("/api/v1/namespaces", {"metadata": {"name": jobs.namespace}})
        others = Jobs(other_api, jobs.namespace)
        await controllers(*flags, *kafka_flags, env=both).start().watching(clusters=2)
        await others.create("same-name", completions=2, parallelism=2)
        await run_to_completion(jobs, "same-name")
        waiting = await others.live_pods("same-name", 2)

        other_plane.stop_apiserver()
        await run_to_completion(jobs, "meanwhile")
        await asyncio.to_thread(other_plane.start_apiserver)

    async with Api(other_plane) as other_api:
        others = Jobs(other_api, jobs.namespace)
        for pod in waiting:
            await Kubelet(other_api).finish(pod)
        assert (await others.reaches("same-name", "Complete"))["status"]["succeeded"] == 2
        assert len(await others.pods()) == 2


async def test_a_second_cluster_under_one_name_is_refused(
    controllers, tmp_path, scope, other_plane
):
    first = await controllers(*scope, "--cluster", "prod").start().watching()
    await asyncio.sleep(0.2)
    await first.stop()

    second = controllers("--kubeconfig", other_plane.kubeconfig, "--cluster", "prod")
    second.state.symlink_to(first.state)

    assert await second.start().exited() == 1
    assert "the name belongs to another cluster" in second.log


async def test_roles_run_apart_on_kafka(controllers, scope, kafka_flags, jobs):
    controllers("--role", "connector", *scope, *kafka_flags).start()
    controllers("--role", "processor", *kafka_flags).start()

    await run_to_completion(jobs, "apart")


@pytest.mark.long
async def test_a_restart_takes_its_lease_back_and_a_standby_waits(controllers, scope, jobs):
    leader = await controllers(*scope).start().watching()
    twin = controllers(*scope)
    twin.state.symlink_to(leader.state)
    assert await twin.start().exited() == 1
    assert f"in use by process {leader.server.process.pid}" in twin.log

    leader.kill()
    await leader.start().watching()
    assert "waiting for the Lease" not in leader.log

    standby = await controllers(*scope).start().logged("waiting for the Lease")
    assert '"watching"' not in standby.log
    await leader.stop()
    await standby.watching()
    await run_to_completion(jobs, "handed-over")


async def test_the_brake_stops_commands_until_it_is_lifted(controllers, scope, api, jobs):
    controller = await controllers(*scope).start().watching()
    brake = {"metadata": {"annotations": {names.PAUSED: "jobs"}}}
    await api.patch(lease_path(jobs.namespace), brake)
    await controller.logged("brake")

    await jobs.create("held")
    await asyncio.sleep(2)
    assert await jobs.pods() == []
    assert (await jobs.get("held"))["status"] == {}

    await api.patch(lease_path(jobs.namespace), {"metadata": {"annotations": {names.PAUSED: None}}})
    await jobs.live_pods("held")


async def test_a_namespace_limits_what_is_served(controllers, scope, api, jobs):
    await controllers(*scope).start().watching()
    elsewhere = await api.create("/api/v1/namespaces", {"metadata": {"generateName": "other-"}})
    others = Jobs(api, elsewhere["metadata"]["name"])
    await others.create("outside")

    await run_to_completion(jobs, "inside")

    assert await others.pods() == []
    await api.delete(others.path("outside"))


async def test_pods_of_a_job_deleted_while_we_were_down_are_released(controllers, other_plane):
    controller = controllers("--kubeconfig", other_plane.kubeconfig, "-n", "default").start()
    async with Api(other_plane) as api:
        jobs = Jobs(api, "default")
        await jobs.create("doomed", completions=2, parallelism=2)
        pods = await jobs.live_pods("doomed", 2)
        assert all(pod["metadata"]["finalizers"] for pod in pods)
        await controller.stop()
        controller.kill(wipe=True)
        await api.delete(jobs.path("doomed"))

        controller.start()

        await jobs.no_finalizers()
    await controller.stop()


async def test_missing_rbac_is_named_and_a_role_in_one_namespace_is_enough(
    controllers, plane, api, jobs
):
    namespace, user = jobs.namespace, f"user-{jobs.namespace}"
    rules = [
        ("batch", "jobs", "get list watch"),
        ("", "pods", "get list watch create patch"),
        ("", "events", "create"),
        ("coordination.k8s.io", "leases", "get watch create patch"),
    ]

    def role(rules):
        entries = [{"apiGroups": [g], "resources": [r], "verbs": v.split()} for g, r, v in rules]
        return {"metadata": {"name": "podledger"}, "rules": entries}

    roles = f"{RBAC}/namespaces/{namespace}/roles"
    await api.create(roles, role(rules))
    binding = {
        "metadata": {"name": "podledger"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "podledger"},
        "subjects": [{"kind": "User", "name": user}],
    }
    await api.create(f"{RBAC}/namespaces/{namespace}/rolebindings", binding)
    controller = controllers("--kubeconfig", plane.kubeconfig_for(user), "-n", namespace)

    assert await controller.start().exited() == 1
    assert "patch jobs/status (batch)" in controller.log
    assert f"delete pods in namespace {namespace}" in controller.log
    assert "create pods" not in controller.log

    rules += [("batch", "jobs/status", "patch"), ("", "pods", "delete")]
    await api.patch(f"{roles}/podledger", role(rules))
    controller.start()
    await run_to_completion(jobs, "least-privilege")


async def test_read_only_writes_nothing(controllers, tmp_path):
    audit_log = tmp_path / "audit.jsonl"
    with ControlPlane(audit_log=audit_log) as plane:
        plane.start_controller_manager()
        controller = controllers("--kubeconfig", plane.kubeconfig, "--read-only").start()
        await controller.watching()
        async with Api(plane) as api:
            jobs = Jobs(api, "default")
            await jobs.create("ours")
            await jobs.create("stock", managed=False)
            await Kubelet(api).finish((await jobs.live_pods("stock"))[0])
            await controller.logged("CompletionsReached")
            await until(lambda: "kube-controller-manager" in audit_log.read_text())
            assert await jobs.pods("ours") == []
        await controller.stop()

    agents = {json.loads(line).get("userAgent", "") for line in audit_log.read_text().splitlines()}
    assert not any(agent.startswith("podledger") for agent in agents)
