"""kill -9, judged by what a watch on the API server saw."""

import asyncio
import random
import time
from collections import Counter, defaultdict
from datetime import datetime

import pytest

from podledger.model import names
from podledger.testing.api import NAMESPACES, pods_path
from podledger.testing.waits import until
from tests.e2e.jobs import Jobs

WAYS = ["embedded", "embedded-wiped", "kafka"]
JOBS, INDEXES, WIDTH = 4, 40, 6


async def test_a_backoff_of_40_s_survives_kill_9(controllers, plane, api, kubelet, kafka_flags):
    """The three ways run side by side, since all that they do is wait."""

    async def delay_of_fourth_pod(way):
        created = await api.create(NAMESPACES, {"metadata": {"generateName": "backoff-"}})
        jobs = Jobs(api, created["metadata"]["name"])
        scope = ["--kubeconfig", plane.kubeconfig, "--namespace", jobs.namespace]
        controller = controllers(*scope, *(kafka_flags if way == "kafka" else [])).start()
        await jobs.create("patient")
        for ago_s in (3000, 2000, 0):
            [pod] = await jobs.live_pods("patient")
            failed_at = int(time.time()) - ago_s
            await kubelet.finish(pod, 1, finished_at=failed_at)
        await jobs.when("patient", lambda job: job["status"].get("failed") == 3)
        controller.kill(wipe=way == "embedded-wiped")
        controller.start()
        [pod] = await jobs.live_pods("patient", timeout=90)
        return datetime.fromisoformat(pod["metadata"]["creationTimestamp"]).timestamp() - failed_at

    delays = await asyncio.gather(*map(delay_of_fourth_pod, WAYS))

    # The next step of the backoff would be 80 s, and a forgotten one 0 s or 10 s.
    assert all(40 <= delay < 50 for delay in delays), dict(zip(WAYS, delays, strict=True))


class Witness:
    """Follows every pod, and notes each breach as it happens."""

    def __init__(self):
        self.breaches, self.seen, self.ended = [], set(), set()
        self.failed, self.succeeded = Counter(), Counter()
        self._live, self._done = defaultdict(set), set()

    async def follow(self, api, namespace):
        async for event in api.watch(pods_path(namespace)):
            self._see(event["object"])

    def _see(self, pod):
        metadata, phase = pod["metadata"], pod["status"]["phase"]
        uid, job = metadata["uid"], metadata["labels"]["job-name"]
        index = metadata["labels"].get(names.COMPLETION_INDEX)
        live = self._live[job, index]
        if uid not in self.seen:
            self.seen.add(uid)
            if (job, index) in self._done or self.succeeded[job] + len(live) >= INDEXES:
                self.breaches.append(f"{metadata['name']} came after its success")
            live.add(uid)
            if len(live) > (WIDTH if index is None else 1):
                self.breaches.append(f"{metadata['name']} is one live pod too many")
        if phase in ("Succeeded", "Failed") and uid not in self.ended:
            self.ended.add(uid)
            live.remove(uid)
            (self.failed if phase == "Failed" else self.succeeded)[job] += 1
            if phase == "Succeeded" and index is not None:
                self._done.add((job, index))


@pytest.mark.parametrize("way", WAYS)
async def test_repeated_kill_9_loses_and_doubles_nothing(
    way, request, controllers, scope, api, jobs, kubelet
):
    flags = request.getfixturevalue("kafka_flags") if way == "kafka" else []
    controller = controllers(*scope, *flags, "--set", "jobs.backoff.cap=0s").start()
    chance, witness = random.Random(way), Witness()
    following = asyncio.create_task(witness.follow(api, jobs.namespace))
    size = {"completions": INDEXES, "parallelism": WIDTH, "backoffLimit": 10_000}
    await jobs.create("plain", **size)
    await jobs.create("per-index", **size, completionMode="Indexed", backoffLimitPerIndex=100)
    for number in range(JOBS - 2):
        await jobs.create(f"indexed-{number}", **size, completionMode="Indexed")

    async with kubelet.playing(lambda _: (chance.uniform(0, 0.3), int(chance.random() < 0.45))):
        for _ in range(6):
            enough = len(witness.seen) + chance.randint(10, 35)
            await until(lambda: len(witness.seen) >= enough, 90)  # noqa: B023
            controller.kill(wipe=way == "embedded-wiped")
            if way == "embedded-wiped":
                await _expire_lease(api, jobs.namespace)
            controller.start()
        for job in await api.list(jobs.path()):
            await jobs.reaches(job["metadata"]["name"], "Complete", 120)

    pods = await jobs.pods()
    await until(lambda: following.done() or len(witness.ended) == len(pods))
    assert not following.done(), following.exception()
    following.cancel()
    assert witness.breaches == []
    assert len(pods) > 200
    assert not any(pod["metadata"].get("finalizers") for pod in pods)
    for job in await api.list(jobs.path()):
        name, status = job["metadata"]["name"], job["status"]
        assert status["succeeded"] == witness.succeeded[name] == INDEXES
        assert status["failed"] == witness.failed[name]


async def _expire_lease(api, namespace):
    """Spares the 15 s that a controller with a new identity would wait."""
    await api.delete(f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/podledger")
