"""A Job ends with exact counts, whatever fails around podledger while it runs."""

import resource
import signal
import sys
from contextlib import aclosing

import pytest
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from podledger.bus.kafka.settings import KafkaSettings
from podledger.bus.kafka.wire import MAX_MESSAGE_BYTES
from podledger.model import names
from podledger.testing.api import ApiError, pod_path, pods_path
from podledger.testing.waits import until

POLICIES = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies"
BINDINGS = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings"


async def finish_and_check(jobs, kubelet, count):
    async with kubelet.playing(lambda _: (0, 0)):
        job = await jobs.reaches("steady", "Complete")
    await jobs.no_finalizers()
    indexes = [int(pod["metadata"]["labels"][names.COMPLETION_INDEX]) for pod in await jobs.pods()]
    assert (job["status"]["succeeded"], sorted(indexes)) == (count, list(range(count)))


async def test_a_holder_that_was_paused_past_its_lease_writes_nothing_more(
    controllers, scope, jobs, kubelet
):
    sleeper = await controllers(*scope).start().watching()
    standby = controllers(*scope).start()
    await jobs.create("steady", completions=6, parallelism=2, completionMode="Indexed")
    pods = await jobs.live_pods("steady", 2)

    sleeper.server.process.send_signal(signal.SIGSTOP)
    for pod in pods:
        await kubelet.finish(pod)
    await standby.watching()
    await jobs.live_pods("steady", 2)
    sleeper.server.process.send_signal(signal.SIGCONT)
    await sleeper.logged("waiting for the Lease")
    await standby.stop()

    await finish_and_check(jobs, kubelet, 6)


async def test_a_lost_changelog_runs_no_index_again(
    controllers, scope, kafka_flags, broker, api, jobs, kubelet
):
    connector = controllers(*scope, *kafka_flags, "--role", "connector").start()
    processor = controllers(*kafka_flags, "--role", "processor").start()
    await processor.logged("partitions assigned")
    await jobs.create("steady", completions=2, parallelism=1, completionMode="Indexed")
    [first] = await jobs.live_pods("steady")
    await kubelet.finish(first)
    await api.delete(pod_path(first))  # so that its name no longer guards against a repeat

    async def only_the_second_is_left():
        left = [pod["metadata"]["name"] for pod in await jobs.pods()]
        return left and first["metadata"]["name"] not in left

    await until(only_the_second_is_left)
    since = (await api.get(pods_path(jobs.namespace)))["metadata"]["resourceVersion"]
    processor.kill()
    await empty_changelog(broker, kafka_flags[-1].partition("=")[2])
    processor.start()

    await connector.logged("commands came again")
    await connector.logged('"watching"', 2)
    async with kubelet.playing(lambda _: (0, 0)):
        assert (await jobs.reaches("steady", "Complete"))["status"]["succeeded"] == 2
    async with aclosing(api.watch(pods_path(jobs.namespace), resourceVersion=since)) as changes:
        async for change in changes:
            assert change["type"] != "ADDED"
            if change["object"]["status"]["phase"] == "Succeeded":
                break


async def empty_changelog(broker, prefix):
    """It is back so soon that the connector never misses it."""
    name = f"{prefix}-rows-changelog"
    config = {"cleanup.policy": "compact", "max.message.bytes": str(MAX_MESSAGE_BYTES)}
    admin = AIOKafkaAdminClient(bootstrap_servers=broker.address)
    await admin.start()
    try:
        await admin.delete_topics([name])
        await admin.create_topics([NewTopic(name, KafkaSettings().partitions, 1, None, config)])
    finally:
        await admin.close()


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.long
async def test_a_disk_that_fills_up_stops_it_cleanly(controllers, scope, jobs, kubelet):
    controller = await controllers(*scope).start().watching()
    await jobs.create("steady", completions=6, parallelism=2, completionMode="Indexed")
    pods = await jobs.live_pods("steady", 2)

    room_bytes = (controller.state / "ledger.db-wal").stat().st_size
    resource.prlimit(controller.server.process.pid, resource.RLIMIT_FSIZE, (room_bytes,) * 2)
    for pod in pods:
        await kubelet.finish(pod)

    assert await controller.exited() == 1
    assert "free space" in controller.log.splitlines()[-1]
    assert "Traceback" not in controller.log
    controller.start()
    await finish_and_check(jobs, kubelet, 6)


async def test_a_finalizer_that_may_not_be_removed_is_reported(
    controllers, scope, api, jobs, kubelet
):
    controller = controllers(*scope).start()
    await jobs.create("steady", completions=1, completionMode="Indexed")
    [pod] = await jobs.live_pods("steady")
    await forbid_pod_updates(api, pod)

    await kubelet.finish(pod)

    assert "pods are frozen" in (await jobs.event("steady", "FailedPodUpdate"))["message"]
    await controller.logged("pods are frozen")
    await api.delete(f"{BINDINGS}/{jobs.namespace}")
    await finish_and_check(jobs, kubelet, 1)


async def forbid_pod_updates(api, pod):
    """In the pod's namespace. Returns once the policy is in force."""
    name = pod["metadata"]["namespace"]
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"]}
    policy = {
        "matchConstraints": {
            "resourceRules": [rule | {"resources": ["pods"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
        },
        "validations": [{"expression": "false", "message": "pods are frozen"}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    await api.create(POLICIES, {"metadata": {"name": name}, "spec": policy})
    await api.create(BINDINGS, {"metadata": {"name": name}, "spec": binding})

    async def is_in_force():
        try:
            await api.patch(pod_path(pod), {})
        except ApiError as error:
            return "pods are frozen" in str(error)

    await until(is_in_force)
