"""What only a real API server can show about managed Jobs. The rules are in the transcripts."""

import subprocess
import time

import pytest

from podledger.model import names
from podledger.testing import builders
from podledger.testing.api import pod_path, pods_path
from podledger.testing.waits import until
from tests.e2e.jobs import conditions


@pytest.fixture
async def controller(controllers, scope):
    return await controllers(*scope).start().watching()


async def test_a_job_fails_backs_off_and_completes(controllers, scope, bus_flags, jobs, kubelet):
    controller = controllers(*scope, *bus_flags, "--set", "jobs.backoff.base=1s").start()
    await jobs.create("nightly", completions=2, parallelism=2, completionMode="Indexed")
    first, second = await jobs.live_pods("nightly", 2)
    await kubelet.finish(first, 0)
    await kubelet.finish(second, 3)

    [replacement] = await jobs.live_pods("nightly")
    await kubelet.finish(replacement, 0)

    status = (await jobs.reaches("nightly", "Complete"))["status"]
    assert (status["succeeded"], status["failed"], status["completedIndexes"]) == (2, 1, "0,1")
    assert replacement["spec"]["hostname"] == second["spec"]["hostname"] == "nightly-1"
    assert not any(pod["metadata"].get("finalizers") for pod in await jobs.pods())
    completed = await jobs.event("nightly", "Completed")
    assert (completed["message"], completed["source"]) == (
        "Job completed",
        {"component": "job-controller"},
    )
    created = {event["message"] for event in await jobs.events("nightly", "SuccessfulCreate")}
    assert created == {f"Created pod: {pod['metadata']['name']}" for pod in await jobs.pods()}
    assert await controller.stop() == 0


async def test_kubectl_describe_shows_the_next_attempt(controller, plane, jobs, kubelet):
    annotations = {names.BACKOFF_BASE: "5m", names.BACKOFF_CAP: "soon"}
    await jobs.create("slow", annotations=annotations)
    [pod] = await jobs.live_pods("slow")
    now = int(time.time())
    await kubelet.finish(pod, 7, finished_at=now)

    await jobs.when("slow", lambda job: names.NEXT_ATTEMPT in job["metadata"]["annotations"])
    await jobs.event("slow", "BackingOff")
    kubectl = [plane.bin / "kubectl", "--kubeconfig", plane.kubeconfig, "-n", jobs.namespace]
    shown = subprocess.check_output([*kubectl, "describe", "job", "slow"], text=True)

    due = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now + 300))
    assert shown.count(f"Next attempt at {due}") == 2
    assert "exited with code 7" in shown
    warning = await jobs.event("slow", "InvalidAnnotation")
    assert warning["type"] == "Warning"
    assert names.BACKOFF_CAP in warning["message"]


async def test_a_forgiven_eviction_uses_no_retry(controller, jobs, kubelet):
    annotations = {names.FORGIVE_DISRUPTIONS: "true", names.BACKOFF_BASE: "10m"}
    await jobs.create("train", annotations=annotations, backoffLimit=0)
    [pod] = await jobs.live_pods("train")
    await kubelet.evict(await kubelet.start(pod))
    await kubelet.reap(pod, 137)

    [replacement] = await jobs.live_pods("train")
    await kubelet.finish(replacement)

    assert "failed" not in (await jobs.reaches("train", "Complete"))["status"]


async def test_kueue_suspends_clears_the_start_time_and_moves_the_job(
    controller, api, jobs, kubelet
):
    await jobs.create("queued", pod={"nodeSelector": {"pool": "spot"}}, activeDeadlineSeconds=600)
    [pod] = await jobs.live_pods("queued")
    await kubelet.start(pod)
    started = await jobs.when("queued", lambda job: job["status"].get("ready") == 1)

    await api.patch(jobs.path("queued"), {"spec": {"suspend": True}})
    await jobs.when("queued", lambda job: job["status"].get("terminating") == 1)
    await api.patch(f"{jobs.path('queued')}/status", {"status": {"startTime": None}})
    await kubelet.reap(pod)
    idle = await jobs.when("queued", lambda job: job["status"]["terminating"] == 0)
    assert "startTime" not in idle["status"]
    template = {"spec": {"nodeSelector": {"pool": "reserved"}}}
    await api.patch(jobs.path("queued"), {"spec": {"template": template}})
    await api.patch(jobs.path("queued"), {"spec": {"suspend": False}})

    [moved] = await jobs.live_pods("queued")
    await kubelet.finish(moved)
    status = (await jobs.reaches("queued", "Complete"))["status"]
    assert moved["spec"]["nodeSelector"] == {"pool": "reserved"}
    assert status["startTime"] >= started["status"]["startTime"]
    assert "failed" not in status
    for reason in ("Suspended", "SuccessfulDelete", "Resumed"):
        assert (await jobs.event("queued", reason))["type"] == "Normal"


async def test_refused_creates_are_no_failures_and_are_tried_again(controller, api, jobs):
    # With no quota controller to fill in its status, this quota refuses every pod.
    quotas = f"/api/v1/namespaces/{jobs.namespace}/resourcequotas"
    await api.create(quotas, {"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}})
    await api.patch(f"{quotas}/none/status", {"status": {"hard": {"pods": "0"}}})
    await until(lambda: _is_refused(api, jobs.namespace), what="the quota to take effect")
    await jobs.create("wide", completions=30, parallelism=30, backoffLimit=0)

    refusal = await jobs.event("wide", "FailedCreate")
    waiting = await jobs.when("wide", lambda job: "annotations" in job["metadata"])
    assert refusal["message"].startswith("Error creating: ")
    assert "quota" in waiting["metadata"]["annotations"][names.NEXT_ATTEMPT]
    assert not conditions(waiting)

    await api.delete(f"{quotas}/none")
    await jobs.live_pods("wide", 30, timeout=90)
    await jobs.when("wide", lambda job: "annotations" not in job["metadata"])


async def _is_refused(api, namespace):
    pod = {"metadata": {"name": "probe"}, "spec": builders.job("x")["spec"]["template"]["spec"]}
    try:
        await api.create(f"{pods_path(namespace)}?dryRun=All", pod)
    except Exception as error:
        return "quota" in str(error)
    return False


async def test_a_matching_pod_is_adopted_and_one_that_stops_matching_is_let_go(
    controller, api, jobs, kubelet
):
    labels = {"job-name": "picky"}
    manifest = builders.job("picky", manualSelector=True, selector={"matchLabels": labels})
    manifest["spec"]["template"]["metadata"] = {"labels": labels}
    bare = {"metadata": {"name": "bare", "labels": labels, "finalizers": ["example.com/keep"]}}
    pod = await api.create(
        pods_path(jobs.namespace), bare | {"spec": manifest["spec"]["template"]["spec"]}
    )
    await controller.stop()
    job = await api.create(jobs.path(), manifest)
    controller.start()

    await jobs.when("picky", lambda job: job["status"].get("active") == 1)
    [adopted] = await jobs.pods()
    assert adopted["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"]
    assert names.TRACKING_FINALIZER in adopted["metadata"]["finalizers"]

    await api.patch(pod_path(pod), {"metadata": {"labels": {"job-name": "other"}}})
    [own] = await jobs.live_pods("picky")
    await kubelet.finish(own)
    assert "failed" not in (await jobs.reaches("picky", "Complete"))["status"]

    async def is_let_go():
        metadata = (await api.get(pod_path(pod)))["metadata"]
        return "ownerReferences" not in metadata and metadata["finalizers"] == ["example.com/keep"]

    await until(is_let_go)


async def test_a_job_that_is_not_ours_is_never_written_to(controller, api, jobs, kubelet):
    await jobs.create("theirs", managedBy="example.com/other")
    await jobs.create("stock", managed=False)
    await jobs.create("ours")
    for name in ("stock", "ours"):
        await kubelet.finish((await jobs.live_pods(name))[0])
        await jobs.reaches(name, "Complete")

    def writers(objects):
        return {entry["manager"] for each in objects for entry in each["metadata"]["managedFields"]}

    assert (await jobs.get("theirs"))["status"] == {}
    assert await jobs.pods("theirs") == []
    assert "podledger" not in writers([await jobs.get("stock"), *await jobs.pods("stock")])
    assert "podledger" in writers([await jobs.get("ours")])


async def test_no_secret_in_a_template_reaches_the_state_folder_or_the_log(
    controllers, scope, plane, jobs, kubelet
):
    controller = controllers(*scope, "--set", "log.level=debug").start()
    variables = [{"name": "KEY", "value": "env-hunter2"}]
    container = {"name": "main", "image": "busybox", "args": ["arg-hunter2"], "env": variables}
    await jobs.create("private", pod={"containers": [container]})
    [pod] = await jobs.live_pods("private")
    await kubelet.finish(pod)
    await jobs.reaches("private", "Complete")
    await controller.stop()

    files = [file for file in controller.state.rglob("*") if file.is_file()]
    kept = b"".join(file.read_bytes() for file in files) + controller.log.encode()
    assert pod["spec"]["containers"][0]["env"] == variables
    assert pod["metadata"]["name"].encode() in kept
    assert b"hunter2" not in kept
    assert plane.token.encode() not in kept
