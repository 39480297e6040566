"""What the cluster's users do meanwhile: run Jobs and gangs, and ask for nodes."""

import asyncio
import itertools
import random
import time
from contextlib import suppress

import aiohttp

from podledger.testing.api import ApiError, pod_path, pods_path
from podledger.testing.kubelet import Kubelet
from tests.chaos import manifests
from tests.chaos.judge.audit import NOTES, has

POLL_S = 0.7
POD_LIFE_S = (1.0, 4.0)
INDEXED = {"completionMode": "Indexed", "podReplacementPolicy": "Failed"}


class SkewedKubelet(Kubelet):
    """Keeps the time that the proxy tells podledger, so that backoffs still take time."""

    def __init__(self, api, proxy):
        super().__init__(api, nodes=(), binds=False)
        self._proxy = proxy

    async def finish(self, pod, exit_code=0, finished_at=None):
        return await super().finish(pod, exit_code, time.time() + self._proxy.ahead_s)


async def persist(call, *arguments, **options):
    """Waits out the API server. None if the object is gone, or was created by an earlier try."""
    while True:
        try:
            return await call(*arguments, **options)
        except ApiError as error:
            if error.status in (404, 409):
                return None
            if error.status < 500 and error.status not in (403, 429):
                raise
        except (aiohttp.ClientError, TimeoutError):
            pass
        await asyncio.sleep(POLL_S)


class Workloads:
    """Each lane does its deeds in turn, at least once each, until told to wind down."""

    def __init__(self, api, seed):
        self.is_winding_down = False
        self._api, self._seed = api, seed
        self._fates = random.Random(f"{seed} pods")

    def behaviour(self, pod):
        rate = pod["metadata"].get("annotations", {}).get(NOTES + "failure-rate")
        if rate is None:
            return None
        return self._fates.uniform(*POD_LIFE_S), int(self._fates.random() < float(rate))

    async def run(self):
        lanes = [
            [self._indexed, self._deleted],
            [self._plain, self._doomed],
            [self._suspended, self._per_index],
            [self._gang, self._placed],
            [self._gang],
            [self._drain],
            [self._drain],
            [self._drain, self._withdrawn],
        ]
        async with asyncio.TaskGroup() as group:
            collecting = group.create_task(self._collect_pods())
            await asyncio.gather(*itertools.starmap(self._lane, enumerate(lanes)))
            collecting.cancel()

    async def create(self, manifest):
        """Returns its path."""
        collection = manifests.path_of(manifest)
        path = f"{collection}/{manifest['metadata']['name']}"
        # A custom resource can be unknown for a moment after the API server starts.
        while not (
            await persist(self._api.create, collection, manifest)
            or await persist(self._api.get, path)
        ):
            await asyncio.sleep(POLL_S)
        return path

    async def _lane(self, lane, deeds):
        chance = random.Random(f"{self._seed} lane {lane}")
        for turn, deed in enumerate(itertools.cycle(deeds)):
            if self.is_winding_down and turn >= len(deeds):
                return
            await deed(f"{deed.__name__.strip('_').replace('_', '-')}-{lane}-{turn}", chance)

    async def _indexed(self, name, chance):
        size = {"completions": chance.randint(4, 9), "parallelism": 3}
        await self._see_through(manifests.job(name, "Complete", 0.2, **size, **INDEXED))

    async def _per_index(self, name, chance):
        size = {"completions": chance.randint(2, 4), "parallelism": 2, "backoffLimitPerIndex": 100}
        job = manifests.job(name, "Complete", 0.3, completionMode="Indexed", **size)
        await self._see_through(job)

    async def _plain(self, name, chance):
        size = {"completions": chance.randint(3, 6), "parallelism": 2}
        await self._see_through(manifests.job(name, "Complete", 0.2, **size))

    async def _placed(self, name, chance):
        size = {"completions": chance.randint(2, 3), "parallelism": 2}
        pod = manifests.pod_spec(gpus=1, priority="high")
        await self._see_through(manifests.job(name, "Complete", 0.1, pod, **size, **INDEXED))

    async def _doomed(self, name, chance):
        size = {"completions": 2, "parallelism": 2, "backoffLimit": chance.randint(1, 3)}
        await self._see_through(manifests.job(name, "Failed", 1, **size))

    async def _suspended(self, name, chance):
        job = manifests.job(name, "Complete", 0.1, completions=4, parallelism=2, **INDEXED)
        path = await self.create(job)
        for suspend in (True, False):
            await asyncio.sleep(chance.uniform(1, 4))
            await persist(self._api.patch, path, {"spec": {"suspend": suspend}})
        await self._see_through(job)

    async def _deleted(self, name, chance):
        job = manifests.job(name, None, 0.2, completions=100, parallelism=2, **INDEXED)
        path = await self.create(job)
        await self._until(path, lambda job: job["status"].get("active"))
        await asyncio.sleep(chance.uniform(0, 3))
        await self._remove(path, propagationPolicy=chance.choice(["Background", "Foreground"]))

    async def _see_through(self, job):
        path = await self.create(job)
        await self._until(path, lambda job: has(job, "Complete") or has(job, "Failed"))
        await self._remove(path)

    async def _gang(self, name, chance):
        """Like real training, no member ends until all have a node."""
        *early, last = manifests.gang(name, size=2)
        group, *pods = [await self.create(each) for each in early]
        await asyncio.sleep(chance.uniform(0, 2))
        pods.append(await self.create(last))
        for pod in pods:
            await self._until(pod, lambda pod: pod["spec"].get("nodeName"))
        await asyncio.sleep(chance.uniform(*POD_LIFE_S))
        await asyncio.gather(*map(self._remove, pods))
        await self._remove(group)
        await self._linger(chance.uniform(2, 8))  # for the fillers to come back

    async def _drain(self, name, chance):
        path = await self.create(manifests.request(name, chance.choice(manifests.NODES), "Ready"))
        await self._until(path, lambda request: has(request, "Ready"))
        await self._linger(chance.uniform(3, 10))
        await self._remove(path)

    async def _withdrawn(self, name, chance):
        path = await self.create(manifests.request(name, chance.choice(manifests.NODES), None))
        await self._until(path, lambda request: request["metadata"].get("finalizers"))
        await self._remove(path)

    async def _collect_pods(self):
        """As the cluster's own collector may: a pod that is gone no longer guards its name."""
        while True:
            await asyncio.sleep(3)
            query = {"fieldSelector": "status.phase=Succeeded"}
            for pod in await persist(self._api.list, pods_path(), **query) or ():
                if not pod["metadata"].get("finalizers"):
                    with suppress(ApiError, aiohttp.ClientError):
                        await self._api.delete(pod_path(pod))

    async def _linger(self, seconds):
        if not self.is_winding_down:
            await asyncio.sleep(seconds)

    async def _remove(self, path, **options):
        while await persist(self._api.delete, path, **options) is None:
            await asyncio.sleep(POLL_S)
            if await persist(self._api.get, path) is None:
                return
        await self._until(path, lambda _: False)

    async def _until(self, path, holds):
        """Or until it is gone."""
        while (found := await persist(self._api.get, path)) and not holds(found):
            await asyncio.sleep(POLL_S)
