"""A stand-in for scheduler and kubelet. It runs nothing: it writes what they would write."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from functools import partial
from http import HTTPStatus
from typing import TypeVar

import aiohttp

from podledger.testing import pod_status
from podledger.testing.api import NODES, Api, ApiError, Json, pod_path, pods_path

T = TypeVar("T")
Behaviour = Callable[[Json], tuple[float, int] | None]
"""For a pod: the seconds that it runs and its exit code, or None to leave it running."""

NODE_NAMES = ("node-a", "node-b", "node-c")
NODE_CAPACITY = {"cpu": "64", "memory": "256Gi", "pods": "110"}
SIGTERM_EXIT_CODE = 143
RETRY_PAUSE_S = 0.2
CRASH_LOOP_PAUSE_S = 1.0


class Kubelet:
    """Moves pods by hand, or with `run` all pods of `namespace` (by default, of the cluster).

    Each step reads its pod afresh, so an old copy will do, and returns it as it then is. A pod
    that is gone, or whose name has passed to another, gives ApiError 404; one that has ended
    stays as it is. Times are seconds since the epoch, and default to now. Without `binds`, `run`
    leaves each pod alone until a real scheduler has bound it.
    """

    def __init__(
        self,
        api: Api,
        namespace: str | None = None,
        nodes: Sequence[str] = NODE_NAMES,
        *,
        binds: bool = True,
    ) -> None:
        self._binds = binds
        self.nodes = tuple(nodes)
        self._api = api
        self._namespace = namespace
        self._turns = itertools.cycle(self.nodes)

    async def register_nodes(self, capacity: Mapping[str, str] = NODE_CAPACITY) -> None:
        """Create, as Ready, those of the nodes that do not exist."""
        now = pod_status.stamp(time.time())
        ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
        status = {
            "conditions": [{**ready, "lastTransitionTime": now}],
            "capacity": dict(capacity),
            "allocatable": dict(capacity),
        }
        for name in self.nodes:
            metadata = {"name": name, "labels": {"kubernetes.io/hostname": name}}
            try:
                await self._api.create(NODES, {"metadata": metadata, "status": status})
            except ApiError as error:
                if error.status != HTTPStatus.CONFLICT:
                    raise

    async def bind(self, pod: Json, node: str | None = None) -> Json:
        """Put an unbound pod on `node`, or on the next in turn whatever its selectors say."""
        pod = await self._read(pod)
        if pod["spec"].get("nodeName") or pod_status.has_ended(pod):
            return pod
        target = {"kind": "Node", "name": node or next(self._turns)}
        binding = {"metadata": _identity(pod), "target": target}
        await self._api.create(f"{pod_path(pod)}/binding", binding)
        return await self._read(pod)

    async def start(self, pod: Json, started_at: float | None = None) -> Json:
        """Make a pod Running and Ready, binding it first if need be."""
        pod = await self.bind(pod)
        return await self._report(pod, pod_status.running(pod, started_at or time.time()))

    async def finish(
        self, pod: Json, exit_code: int | Mapping[str, int] = 0, finished_at: float | None = None
    ) -> Json:
        """End a pod, started or not: one code for its main containers, or codes by name."""
        pod = await self.bind(pod)
        if isinstance(exit_code, int):
            exit_code = {container["name"]: exit_code for container in pod["spec"]["containers"]}
        return await self._report(pod, pod_status.ended(pod, exit_code, finished_at or time.time()))

    async def crash(self, pod: Json, restarts: int = 1, exit_code: int = 1) -> Json:
        """Put the first container in CrashLoopBackOff, with `restarts` restarts in all."""
        pod = await self.bind(pod)
        status = pod_status.crash_looping(pod, restarts, exit_code, time.time())
        return await self._report(pod, status)

    async def evict(self, pod: Json) -> None:
        """Call the Eviction API, as a drain does. The pod is then terminating until `reap`."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod["metadata"]["name"]},
            "deleteOptions": {"preconditions": {"uid": pod["metadata"]["uid"]}},
        }
        await self._api.create(f"{pod_path(pod)}/eviction", eviction)

    async def reap(
        self, pod: Json, exit_code: int = SIGTERM_EXIT_CODE, finished_at: float | None = None
    ) -> None:
        """Complete a deletion: report the pod's end, then let it go once its finalizers do."""
        pod = await self._read(pod)
        if pod["status"]["phase"] == "Pending":
            await self._report(pod, {"phase": "Failed"})  # Nothing ran, so nothing exits.
        else:
            await self.finish(pod, exit_code, finished_at)
        same_pod = {"uid": pod["metadata"]["uid"]}
        try:
            await self._api.delete(pod_path(pod), gracePeriodSeconds=0, preconditions=same_pod)
        except ApiError as error:
            if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise

    async def run(self, behaviour: Behaviour) -> None:
        """Until cancelled: play every unfinished pod by `behaviour`, and reap deleted ones.

        It waits out an API server that is down. Under `restartPolicy: OnFailure`, a failure
        restarts the container in place and `behaviour` is asked again.
        """
        await _persist(self.register_nodes)
        async with asyncio.TaskGroup() as group:
            plays: dict[str, asyncio.Task[None]] = {}
            reaped: set[str] = set()
            async for event in self._events():
                pod, uid = event["object"], event["object"]["metadata"]["uid"]
                gone = event["type"] == "DELETED"
                if gone or "deletionTimestamp" in pod["metadata"]:
                    if play := plays.pop(uid, None):
                        play.cancel()
                    if gone:
                        reaped.discard(uid)
                    elif uid not in reaped:
                        reaped.add(uid)
                        group.create_task(_persist(partial(self.reap, pod)))
                elif uid not in plays and _may_start(pod, self._binds):
                    plays[uid] = group.create_task(self._play(pod, behaviour))

    @contextlib.asynccontextmanager
    async def playing(self, behaviour: Behaviour) -> AsyncIterator[None]:
        """`run` in the background of an `async with` block, which it interrupts if it fails."""
        try:
            async with asyncio.TaskGroup() as group:
                task = group.create_task(self.run(behaviour))
                yield
                task.cancel()
        except ExceptionGroup as errors:
            first: Exception = errors
            while isinstance(first, ExceptionGroup):
                first = first.exceptions[0]
            raise first from first.__cause__

    async def _events(self) -> AsyncIterator[Json]:
        while True:
            try:
                async for event in self._api.watch(pods_path(self._namespace)):
                    yield event
            except Exception as error:
                if not _is_passing(error):
                    raise
            await asyncio.sleep(RETRY_PAUSE_S)

    async def _play(self, pod: Json, behaviour: Behaviour) -> None:
        while started := await _persist(partial(self.start, pod)):
            if pod_status.has_ended(started) or (outcome := behaviour(started)) is None:
                return
            seconds, exit_code = outcome
            await asyncio.sleep(seconds)
            if exit_code == 0 or pod["spec"]["restartPolicy"] == "Never":
                await _persist(partial(self.finish, pod, exit_code, time.time()))
                return
            restarts = pod_status.restart_count(started) + 1
            await _persist(partial(self.crash, pod, restarts, exit_code))
            await asyncio.sleep(CRASH_LOOP_PAUSE_S)

    async def _read(self, pod: Json) -> Json:
        current = await self._api.get(pod_path(pod))
        if current["metadata"]["uid"] != pod["metadata"]["uid"]:
            raise ApiError(HTTPStatus.NOT_FOUND, f"{pod_path(pod)} is another pod now")
        return current

    async def _report(self, pod: Json, status: Json) -> Json:
        """Write the status, unless the pod has ended. A controller's edits do not conflict."""
        while not pod_status.has_ended(pod):
            version = {"resourceVersion": pod["metadata"]["resourceVersion"]}
            patch = {"metadata": version, "status": status}
            try:
                return await self._api.patch(f"{pod_path(pod)}/status", patch, "strategic")
            except ApiError as error:
                if error.status != HTTPStatus.CONFLICT:
                    raise
            pod = await self._read(pod)
        return pod


def _identity(pod: Json) -> Json:
    return {"name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}


def _may_start(pod: Json, binds: bool) -> bool:
    """Gated pods, and those of another scheduler, wait as they would in a real cluster."""
    spec = pod["spec"]
    ours = spec["schedulerName"] == "default-scheduler" and not spec.get("schedulingGates")
    return not pod_status.has_ended(pod) and ((binds and ours) or "nodeName" in spec)


def _is_passing(error: Exception) -> bool:
    if isinstance(error, ApiError):
        passing = (HTTPStatus.CONFLICT, HTTPStatus.GONE, HTTPStatus.TOO_MANY_REQUESTS)
        return error.status in passing or error.status >= HTTPStatus.INTERNAL_SERVER_ERROR
    return isinstance(error, aiohttp.ClientError | TimeoutError)


async def _persist(step: Callable[[], Awaitable[T]]) -> T | None:
    """Repeat a step until the API server takes it. None if its pod has vanished."""
    while True:
        try:
            return await step()
        except Exception as error:
            if isinstance(error, ApiError) and error.status == HTTPStatus.NOT_FOUND:
                return None
            if not _is_passing(error):
                raise
        await asyncio.sleep(RETRY_PAUSE_S)
