"""podledger, read-only, beside a controller that misbehaves on purpose and beside the stock one."""

import asyncio
import time

from podledger.model.names import TRACKING_FINALIZER
from podledger.testing import builders
from podledger.testing.api import pod_path, pods_path
from podledger.testing.pod_status import stamp
from podledger.testing.waits import until
from tests.e2e.shadowing import decisions_of


class Rogue:
    """The controller of one Job. It runs pods to their end, and does no thinking."""

    def __init__(self, jobs, kubelet, name):
        self._jobs, self._api, self._kubelet, self._name = jobs, jobs.api, kubelet, name

    async def begin(self, **spec):
        manifest = builders.job(self._name, managedBy="example.com/rogue", **spec)
        self._job = await self._api.create(self._jobs.path(), manifest)
        await self._write(startTime=stamp(time.time()))

    async def create_pod(self):
        template, uid = self._job["spec"]["template"], self._job["metadata"]["uid"]
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": self._name, "uid": uid}
        metadata = template["metadata"] | {
            "generateName": f"{self._name}-",
            "ownerReferences": [owner | {"controller": True}],
            "finalizers": [TRACKING_FINALIZER],
        }
        pod = await self._api.create(
            pods_path(self._jobs.namespace), template | {"metadata": metadata}
        )
        return await self._kubelet.start(pod)

    async def end(self, pod, exit_code, finished_at=None):
        await self._kubelet.finish(pod, exit_code, finished_at)
        await self._api.patch(pod_path(pod), {"metadata": {"finalizers": None}})

    async def complete(self, **counts):
        now = stamp(time.time())
        said = {"status": "True", "reason": "CompletionsReached", "lastTransitionTime": now}
        conditions = [said | {"type": kind} for kind in ("SuccessCriteriaMet", "Complete")]
        await self._write(conditions=conditions, completionTime=now, **counts)

    async def _write(self, **status):
        await self._api.patch(f"{self._jobs.path(self._name)}/status", {"status": status})


async def behaves(rogue):
    await rogue.end(await rogue.create_pod(), 1, time.time() - 10)
    await rogue.end(await rogue.create_pod(), 0)
    await rogue.complete(succeeded=1, failed=1)


async def replaces_early(rogue):
    # A finish time ahead of the clock keeps the replacement early however slow the machine is.
    await rogue.end(await rogue.create_pod(), 1, time.time() + 60)
    await rogue.end(await rogue.create_pod(), 0)
    await rogue.complete(succeeded=1, failed=1)


async def adds_a_pod(rogue):
    for pod in (await rogue.create_pod(), await rogue.create_pod()):
        await rogue.end(pod, 0)
    await rogue.complete(succeeded=2)


async def miscounts(rogue):
    await rogue.end(await rogue.create_pod(), 0)
    await rogue.complete(succeeded=1, failed=3)


async def misjudges(rogue):
    await rogue.end(await rogue.create_pod(), 1)
    await rogue.complete(failed=1)


EXPECTED = {
    behaves: [],
    replaces_early: ["PodEarly"],
    adds_a_pod: ["TooManyPods"],
    miscounts: ["CountsDiffer"],
    misjudges: ["VerdictDiffers"],
}


async def test_each_misdeed_is_reported_as_unexplained(controllers, scope, jobs, kubelet):
    controller = await controllers(*scope, "--read-only").start().watching()
    expected = {play.__name__.replace("_", "-"): found for play, found in EXPECTED.items()}
    rogues = [Rogue(jobs, kubelet, name) for name in expected]
    await asyncio.gather(*(rogue.begin() for rogue in rogues))
    await jobs.create("stock", managed=False)
    expected["stock"] = []
    # A pod that podledger hears of before its Job is taken as found, and not judged.
    await until(lambda: _tracked(controller, len(expected)), what="podledger to see every Job")
    await asyncio.gather(*(play(rogue) for play, rogue in zip(EXPECTED, rogues, strict=True)))
    await kubelet.finish(await kubelet.start((await jobs.live_pods("stock"))[0]))

    async def all_compared():
        decisions = await decisions_of(controller)
        return sum(each.action != "differ" for each in decisions) == len(expected) and decisions

    decisions = await until(all_compared, 120)
    differences = [each for each in decisions if each.action == "differ"]
    assert {
        name: [each.reason for each in differences if each.subject.name == name]
        for name in expected
    } == expected
    assert {each.facts["explained_by"] for each in differences} == {None}
    assert {each.subject.name: each.reason for each in decisions if each.action != "differ"} == {
        name: "Differs" if found else "Agrees" for name, found in expected.items()
    }


async def _tracked(controller, count):
    decisions = await decisions_of(controller, "jobs")
    return sum(each.action == "track" for each in decisions) == count
