"""The chart, installed by Helm on a real API server, with its pods run as it describes them."""

import asyncio
import json
from collections import defaultdict
from contextlib import suppress

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from podledger.model import names
from podledger.testing.api import NAMESPACES, NODES, pods_path
from podledger.testing.broker import Broker
from podledger.testing.certificates import Authority
from podledger.testing.control_plane import ControlPlane
from podledger.testing.kubelet import Kubelet
from podledger.testing.processes import LOOPBACK, free_port
from podledger.testing.waits import until
from tests.deploy.chart import INFRA, Release
from tests.deploy.hooks import playing_hooks
from tests.deploy.queries import unserved
from tests.e2e.test_maintenance import Cluster

RESTRICTED = {"pod-security.kubernetes.io/warn": "restricted"}
PASSWORD = "correct-horse"


@pytest.fixture(scope="module")
def plane():
    """Its own, since the chart is cluster-wide, and as strict as OpenShift's about owners."""
    strict = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement"
    with ControlPlane(extra_flags=[strict]) as plane:
        plane.start_controller_manager()
        yield plane


@pytest.fixture
async def release(plane, api, tmp_path):
    metadata = {"generateName": "podledger-", "labels": RESTRICTED}
    home = (await api.create(NAMESPACES, {"metadata": metadata}))["metadata"]["name"]
    release = Release(plane, home, tmp_path)
    yield release
    release.helm("uninstall", "--no-hooks", "--ignore-not-found")
    release.kubectl("delete", "lease", names.LEASE_NAME, "-n", "kube-system", "--ignore-not-found")


@pytest.fixture
async def cluster(api, namespace):
    cluster = Cluster(api, namespace, None)
    await cluster.kubelet.register_nodes()
    yield cluster
    await api.delete(cluster.jobs.path())
    await api.delete(pods_path(namespace), gracePeriodSeconds=0)
    await api.delete(NODES)


async def fetch(pod, path, *, with_token=True):
    headers = {"Authorization": f"Bearer {pod.token}"} if with_token else {}
    async with aiohttp.request("GET", pod.url + path, headers=headers) as response:
        return response.status, await response.text()


async def ready(pod):
    async def passes_probes():
        assert pod.server.alive, pod.log
        with suppress(aiohttp.ClientError):
            answers = [await fetch(pod, path, with_token=False) for path in pod.probes]
            return {status for status, _ in answers} == {200}
        return False

    await until(passes_probes, 120)
    return pod


def was_never_refused(*pods):
    for pod in pods:
        for complaint in ("RBAC", "forbidden", "connector.permit", "cannot tell"):
            assert complaint not in pod.log


async def run_a_job(cluster, name):
    await cluster.jobs.create(name, annotations={names.BACKOFF_BASE: "1s"})
    await cluster.kubelet.finish((await cluster.jobs.live_pods(name))[0], 1)
    await cluster.kubelet.finish((await cluster.jobs.live_pods(name))[0])
    status = (await cluster.jobs.reaches(name, "Complete"))["status"]
    assert (status["failed"], status["succeeded"]) == (1, 1)
    await cluster.jobs.event(name, "Completed")


async def place_a_job(cluster, name):
    """Returns its pod, running."""

    async def bound():
        return [pod for pod in await cluster.jobs.pods(name) if pod["spec"].get("nodeName")]

    on_a = {"schedulerName": "podledger", "nodeSelector": {"kubernetes.io/hostname": cluster.a}}
    await cluster.jobs.create(name, pod=on_a)
    [pod] = await until(bound)
    return await cluster.kubelet.start(pod)


async def drain(cluster, pod, served):
    await cluster.request(cluster.a, drainSpec={})
    await cluster.jobs.when(
        pod["metadata"]["labels"]["job-name"], lambda job: job["status"].get("terminating")
    )
    await served()
    await cluster.kubelet.reap(pod)
    await cluster.reaches(cluster.a, "Ready")
    assert (await cluster.node(cluster.a))["unschedulable"]
    await cluster.withdraw_all()
    assert await cluster.node(cluster.a) == {}


async def find_a_bad_node(cluster):
    """Health taints it and asks for its repair, and clears it when the request is deleted."""

    async def attempt(name, node, exit_code):
        [pod] = await cluster.jobs.live_pods(name)
        await cluster.kubelet.finish(await cluster.kubelet.bind(pod, node), exit_code)

    async def is_free():
        return await cluster.node(cluster.b) == {} and not await cluster.api.list(cluster.requests)

    for name in (f"witness-{number}" for number in range(30)):
        await cluster.jobs.create(name)
        await attempt(name, cluster.b, 1)
        await attempt(name, cluster.a, 0)
        if "taints" in await cluster.node(cluster.b):
            break
    [request] = await until(lambda: cluster.api.list(cluster.requests))
    await cluster.reaches(request["metadata"]["name"], "Ready")
    await cluster.api.delete(f"{cluster.requests}/{request['metadata']['name']}")
    await until(is_free)


async def test_embedded_with_a_standby_and_every_decider(release, cluster, controllers):
    settings = {
        "maintenance": {"enabled": True, "namespace": cluster.namespace},
        "placement": {"enabled": True},
        "health": {"mode": "act", "threshold": 10},
        "jobs": {"backoff": {"base": "0s"}},
    }
    assert "PodSecurity" not in release.install({"settings": settings}).stderr
    release.kubectl("wait", "--for=condition=Established", "crd", "--all")
    leader = await ready(release.pod(controllers, "embedded"))
    standby = release.pod(controllers, "embedded")
    labels = defaultdict(set)

    async def note_metrics():
        for family in text_string_to_metric_families((await fetch(leader, "/metrics"))[1]):
            for sample in family.samples:
                labels[sample.name].update(sample.labels)

    await run_a_job(cluster, "first")
    await drain(cluster, await place_a_job(cluster, "placed"), note_metrics)
    await find_a_bad_node(cluster)
    await note_metrics()
    assert unserved(labels) == set()
    assert (await fetch(leader, "/metrics", with_token=False))[0] == 401

    await ready(standby)
    assert "1 synced" in (await fetch(leader, "/readyz"))[1]  # as the chart's notes look for
    assert "1 synced" not in (await fetch(standby, "/readyz"))[1]
    assert await leader.stop() == 0
    await run_a_job(cluster, "second")
    was_never_refused(leader, standby)


async def test_read_only_records_and_may_write_nothing(release, cluster, controllers):
    release.install({"readOnly": True})
    pod = await ready(release.pod(controllers, "embedded"))
    await cluster.jobs.create("stock", managed=False)
    await cluster.kubelet.finish((await cluster.jobs.live_pods("stock"))[0])

    async def has_recorded():
        return '"Complete"' in (await fetch(pod, "/api/v1/jobs"))[1]

    await until(has_recorded)
    was_never_refused(pod)
    account = f"--as=system:serviceaccount:{release.namespace}:podledger"
    rights = release.kubectl("auth", "can-i", "--list", account, "-n", "kube-system").splitlines()
    writes = [line for line in rights[1:] if not line.endswith(("[get]", "[list watch]"))]
    assert all(line.startswith("selfsubject") for line in writes)


async def test_a_connector_that_is_not_permitted_jobs_says_so(release, cluster, controllers):
    release.install({"cluster": "east", "settings": {"connector": {"permit": []}}})
    pod = await ready(release.pod(controllers, "embedded"))
    await cluster.jobs.create("unwanted")
    await pod.logged("connector.permit lacks jobs")
    await cluster.jobs.event("unwanted", "FailedCreate")
    assert await cluster.jobs.pods() == []
    assert 'podledger_jobs_without_status{cluster="east"} 1' in (await fetch(pod, "/metrics"))[1]


@pytest.fixture
def secure_broker(release, tmp_path):
    """TLS and SCRAM. Returns the values that reach it, through Secrets."""
    authority, address = Authority(), f"{LOOPBACK}:{free_port()}"
    cert, key = authority.server_certificate()
    (tmp_path / "broker.pem").write_text(key + cert)
    login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    settings = {
        "listeners": f"SASL_SSL://{address}",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": tmp_path / "broker.pem",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": login,
    }
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "kafka"}}
    secret["stringData"] = {"ca.crt": authority.cert_pem, "password": PASSWORD}
    release.kubectl("create", "-f", "-", given=json.dumps(secret))
    user = f"--add-scram=SCRAM-SHA-512=[name=alice,password={PASSWORD}]"
    with Broker(settings, storage_flags=[user]):
        yield {
            "kafka": {"brokers": [address], "caSecret": "kafka", "passwordSecret": "kafka"},
            "settings": {"kafka": {"sasl": {"mechanism": "SCRAM-SHA-512", "username": "alice"}}},
        }


async def test_roles_apart_on_kafka_over_tls_with_scram(
    release, cluster, secure_broker, controllers
):
    assert "PodSecurity" not in release.install(secure_broker | {"cluster": "east"}).stderr
    pods = [release.pod(controllers, role) for role in ("processor", "connector", "viewer")]
    await asyncio.gather(*map(ready, pods))
    await run_a_job(cluster, "remote")

    async def is_shown():
        answer = (await fetch(pods[-1], "/api/v1/jobs?cluster=east"))[1]
        return '"remote"' in answer and '"Complete"' in answer

    await until(is_shown)
    was_never_refused(*pods)
    assert not any(PASSWORD in pod.log for pod in pods)


async def test_an_upgrade_keeps_the_token_and_the_right_to_give_nodes_back(release):
    def token():
        return release.objects()["Secret", "podledger-token"]["data"]["token"]

    release.install({"settings": {"maintenance": {"enabled": True}}})
    first = token()
    assert "maintenance would lose its rights" in release.install({}, status=1).stderr
    release.install({"settings": {"connector": {"permit": ["jobs", "maintenance"]}}})
    release.install({"settings": {"connector": {"permit": ["jobs"]}}})
    assert token() == first
    assert len(release.kubectl("get", "crd", "-o", "name").split()) == 2


async def test_crds_that_another_installed_are_left_alone(release):
    release.kubectl("delete", "crd", "--all")
    release.kubectl("create", "-f", INFRA / "crds")
    release.install({"settings": {"maintenance": {"enabled": True}}})
    assert "helm" not in release.kubectl("get", "crd", "-o", "jsonpath={..metadata}").lower()


async def test_uninstalling_warns_of_what_is_not_released(release, cluster, api, controllers):
    release.install({"settings": {"maintenance": {"enabled": True}}})
    release.kubectl("wait", "--for=condition=Established", "crd", "--all")
    pod = release.pod(controllers, "embedded")
    container = {"name": "main", "image": "busybox", "env": [{"name": "KEY", "value": PASSWORD}]}
    await cluster.jobs.create("unfinished", pod={"containers": [container]})
    await cluster.jobs.live_pods("unfinished")
    await cluster.request(cluster.b)
    await cluster.reaches(cluster.b, "Ready")
    await pod.stop()

    async with playing_hooks(release, Kubelet(api, release.namespace, ["hooks"]), api):
        done = await asyncio.to_thread(release.helm, "uninstall")
    said = done.stdout + done.stderr
    for warning in (f"{cluster.namespace}/unfinished", cluster.b, "uninstalling releases none"):
        assert warning in said
    for unwanted in (PASSWORD, "check failed", "may not read", "PodSecurity"):
        assert unwanted not in said
    left = release.kubectl("get", "clusterroles,roles,serviceaccounts", "-A", "-o", "json")
    assert release.namespace not in left
    assert await api.list(cluster.requests)
    await api.patch(f"{cluster.requests}/{cluster.b}", {"metadata": {"finalizers": None}})
    await cluster.withdraw_all()
