"""The kit itself, judged by the stock Job controller and by real clients."""

import asyncio
import contextlib
import os
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from podledger.errors import BadInput, Failure
from podledger.testing import tools
from podledger.testing.api import Api, ApiError, jobs_path, pod_path, pods_path
from podledger.testing.broker import Broker
from podledger.testing.builders import job
from podledger.testing.certificates import Authority
from podledger.testing.control_plane import ControlPlane
from podledger.testing.kubelet import Kubelet
from podledger.testing.processes import free_port
from podledger.testing.waits import until


async def status_once(api, namespace, name, condition):
    async def reached():
        status = (await api.get(jobs_path(namespace, name)))["status"]
        return any(c["type"] == condition for c in status.get("conditions", [])) and status

    return await until(reached)


@contextlib.asynccontextmanager
async def kafka_admin(**options):
    admin = AIOKafkaAdminClient(**options)
    try:
        await admin.start()
        yield admin
    finally:
        await admin.close()


def bare_pod(name, **spec):
    return {"metadata": {"name": name}, "spec": job(name, pod=spec)["spec"]["template"]["spec"]}


async def test_stock_controller_completes_a_job(api, kubelet, namespace):
    await api.create(jobs_path(namespace), job("a", managed=False, completions=3, parallelism=2))
    async with kubelet.playing(lambda pod: (0.1, 0)):
        status = await status_once(api, namespace, "a", "Complete")
    assert status["succeeded"] == 3


async def test_the_real_scheduler_places_pods_of_its_name(plane, api, namespace):
    kubelet = Kubelet(api, namespace, binds=False)
    await kubelet.register_nodes()
    pinned = {"schedulerName": namespace, "nodeSelector": {"kubernetes.io/hostname": "node-c"}}
    await api.create(pods_path(namespace), bare_pod("unclaimed"))
    await api.create(pods_path(namespace), bare_pod("claimed", **pinned))
    scheduler = await asyncio.to_thread(plane.start_scheduler, name=namespace)
    try:
        async with kubelet.playing(lambda pod: None):
            await until(
                lambda: api.list(pods_path(namespace), fieldSelector="status.phase=Running")
            )
    finally:
        scheduler.kill()
    nodes = [pod["spec"].get("nodeName") for pod in await api.list(pods_path(namespace))]
    assert nodes == ["node-c", None]


async def test_restarts_in_place_reach_the_backoff_limit(api, kubelet, namespace):
    manifest = job("a", managed=False, backoffLimit=2, pod={"restartPolicy": "OnFailure"})
    await api.create(jobs_path(namespace), manifest)
    async with kubelet.playing(lambda pod: (0, 1)):
        status = await status_once(api, namespace, "a", "Failed")
    assert (status["failed"], status["conditions"][-1]["reason"]) == (1, "BackoffLimitExceeded")


async def test_eviction_is_a_disruption(api, kubelet, namespace):
    rule = {"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget"}]}
    manifest = job("a", managed=False, podFailurePolicy={"rules": [rule]})
    await api.create(jobs_path(namespace), manifest)
    [pod] = await until(lambda: api.list(pods_path(namespace)))
    await kubelet.start(pod)
    await kubelet.evict(pod)
    await kubelet.reap(pod)
    status = await status_once(api, namespace, "a", "Failed")
    assert status["conditions"][-1]["reason"] == "PodFailurePolicy"


async def test_finish_reports_codes_and_time_and_is_final(api, kubelet, namespace):
    init = [
        {"name": "setup", "image": "a"},
        {"name": "log", "image": "a", "restartPolicy": "Always"},
    ]
    pod = await api.create(pods_path(namespace), bare_pod("a", initContainers=init))
    await kubelet.start(pod)
    await kubelet.finish(pod, {"main": 3, "log": 143}, finished_at=2_000_000_000)
    status = (await kubelet.start(pod))["status"]
    entries = status["initContainerStatuses"] + status["containerStatuses"]
    ends = [entry["state"]["terminated"] for entry in entries]
    assert status["phase"] == "Failed"
    assert [end["exitCode"] for end in ends] == [0, 143, 3]
    assert [end["finishedAt"] == "2033-05-18T03:33:20Z" for end in ends] == [False, True, True]


async def test_a_watch_begins_though_its_kind_is_quiet(api, namespace):
    await api.create(pods_path(namespace), bare_pod("a"))
    await api.create(f"/api/v1/namespaces/{namespace}/configmaps", {"metadata": {"name": "later"}})
    async with contextlib.aclosing(api.watch(pods_path(namespace))) as events:
        first = await anext(events)
        await api.delete(pod_path(first["object"]))
        second = await anext(events)
    assert first["type"] == "ADDED"
    assert "deletionTimestamp" in second["object"]["metadata"]


async def test_a_namesake_is_not_the_same_pod(api, kubelet, namespace):
    pod = await api.create(pods_path(namespace), bare_pod("a"))
    await api.delete(pod_path(pod))
    await api.create(pods_path(namespace), bare_pod("a"))
    with pytest.raises(ApiError) as refusal:
        await kubelet.finish(pod)
    assert refusal.value.status == 404


async def test_kubelet_outlasts_a_restart_and_a_vanished_pod():
    pods = pods_path("default")
    with ControlPlane() as plane:
        async with Api(plane) as api:

            async def phases_are(**wanted):
                listed = await api.list(pods)
                return {p["metadata"]["name"]: p["status"]["phase"] for p in listed} == wanted

            async with Kubelet(api).playing(
                lambda p: (0, 0) if p["metadata"]["name"] == "after" else None
            ):
                for name in ("vanishes", "reaped"):
                    await api.create(pods, bare_pod(name))
                await until(lambda: phases_are(vanishes="Running", reaped="Running"))
                await api.delete(f"{pods}/vanishes", gracePeriodSeconds=0)
                plane.stop_apiserver()
                await asyncio.to_thread(plane.start_apiserver)
                await api.delete(f"{pods}/reaped")
                await api.create(pods, bare_pod("after"))
                await until(lambda: phases_are(after="Succeeded"))


def test_a_new_user_is_known_and_may_do_nothing(plane):
    command = [plane.bin / "kubectl", "--kubeconfig", plane.kubeconfig_for("bob"), "get", "pods"]
    answer = subprocess.run([*command, "--cache-dir", plane.dir], capture_output=True, text=True)
    assert 'User "bob" cannot list resource "pods"' in answer.stderr


@pytest.mark.long
async def test_broker_takes_tls_and_scram_and_keeps_its_data(tmp_path):
    authority = Authority()
    cert, key = authority.server_certificate()
    (tmp_path / "broker.pem").write_text(key + cert)
    secure = f"127.0.0.1:{free_port()}"
    settings = {
        "listeners": f"SASL_SSL://{secure}",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(tmp_path / "broker.pem"),
        "sasl.enabled.mechanisms": "SCRAM-SHA-256",
        "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
    }
    alice = ["--add-scram", "SCRAM-SHA-256=[name=alice,password=secret]"]
    with Broker(settings, storage_flags=alice) as broker:
        async with kafka_admin(
            bootstrap_servers=secure,
            security_protocol="SASL_SSL",
            ssl_context=ssl.create_default_context(cadata=authority.cert_pem),
            sasl_mechanism="SCRAM-SHA-256",
            sasl_plain_username="alice",
            sasl_plain_password="secret",
        ) as admin:
            await admin.create_topics([NewTopic("kept", 1, 1)])
        broker.kill()
        broker.start()
        async with kafka_admin(bootstrap_servers=broker.address) as admin:
            assert await until(admin.list_topics) == ["kept"]


async def test_a_server_dies_with_its_killed_parent(tmp_path):
    port = free_port()
    parent_code = f"""
import pathlib, sys
from podledger.testing.processes import Server
command = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", "{port}"]
Server(command, pathlib.Path("server.log")).process.wait()
"""

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, "-c", parent_code], cwd=tmp_path) as parent:
        try:
            await until(listening)
        finally:
            parent.kill()
    await until(lambda: not listening())


async def test_a_failed_wait_names_the_predicate_and_its_value():
    def no_pods():
        return []

    with pytest.raises(TimeoutError, match=r"no_pods \(.*kit.py:\d+\): its last value was \[\]"):
        await until(no_pods, 0.1)


def test_a_fetch_is_redone_if_it_broke_and_otherwise_runs_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    fetches = []

    def breaks(folder):
        (folder / "half").touch()
        raise OSError("disk full")

    def works(folder):
        fetches.append(list(folder.iterdir()))
        time.sleep(0.1)

    with pytest.raises(Failure, match=r"cannot fetch a tool .* disk full"):
        tools._cached("tool", "a tool", breaks)
    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda _: tools._cached("tool", "a tool", works), range(4)))
    assert (folders, fetches) == ({tmp_path / "podledger" / "tool"}, [[]])


def test_programs_on_path_are_used_where_they_lie(tmp_path, monkeypatch):
    for name in tools.KUBERNETES_PROGRAMS:
        (tmp_path / name).mkdir()
        (tmp_path / name / name).touch(0o755)
    folders = [str(tmp_path / name) for name in tools.KUBERNETES_PROGRAMS]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("LAB_BIN", raising=False)
    assert (tools.kubernetes_bin() / "etcd").samefile(tmp_path / "etcd" / "etcd")


def test_a_wrong_folder_of_programs_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_BIN", str(tmp_path))
    with pytest.raises(BadInput, match=r"\$LAB_BIN is .*, which lacks etcd"):
        tools.kubernetes_bin()
