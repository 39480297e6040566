"""The demo's second scene: a node that eats pods is found, tainted and queued for repair."""

from __future__ import annotations

import asyncio
from itertools import count

from podledger.connector.kinds import CONFIG, REQUEST, Kind
from podledger.demo.stage import Stage
from podledger.errors import Failure
from podledger.model import names
from podledger.model.health_names import SUSPECT_TAINT
from podledger.testing import builders
from podledger.testing.api import NODES, Json, jobs_path
from podledger.testing.kubelet import NODE_NAMES, Kubelet
from podledger.testing.waits import until

NAMESPACE, BAD_NODE = "training", "node-d"
SETTINGS = ("health.mode=act", "maintenance.enabled=true", "jobs.avoid_failed_nodes=true")
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
POD = {
    "containers": [{"name": "main", "image": "busybox", "resources": {"requests": {"cpu": "4"}}}]
}
WORKS_FOR_S, DIES_AFTER_S, JOB_EVERY_S, PATIENCE_S = 2.0, 0.1, 0.5, 120


class BadNode:
    def __init__(self, stage: Stage) -> None:
        self._stage, self._api = stage, stage.api
        self._eaten = 0

    async def run(self) -> None:
        stage = self._stage
        print(f"\nNow {BAD_NODE} joins. It stays Ready, and fails every pod that it gets.\n")
        await self._prepare()
        controller = stage.start_controller(*SETTINGS)
        stage.say("you", f"podledger run --set {' --set '.join(SETTINGS)}")
        kubelet = Kubelet(self._api, NAMESPACE, (*NODE_NAMES, BAD_NODE), binds=False)
        try:
            await asyncio.to_thread(stage.plane.start_scheduler)
            async with kubelet.playing(self._play):
                await self._submit_until_tainted()
                await self._repair()
        except TimeoutError as error:
            raise Failure(f"{error}. {controller.failure('was running')}") from None
        finally:
            controller.kill()

    async def _prepare(self) -> None:
        for name in (NAMESPACE, "podledger"):
            await self._api.create("/api/v1/namespaces", {"metadata": {"name": name}})
        for kind in (REQUEST, CONFIG):
            await self._api.create(DEFINITIONS, _definition(kind))
        await until(self._are_established, PATIENCE_S, "the CRDs")

    async def _are_established(self) -> bool:
        statuses = [each["status"] for each in await self._api.list(DEFINITIONS)]
        return all(_is_true(status, "Established") for status in statuses)

    def _play(self, pod: Json) -> tuple[float, int]:
        if pod["spec"]["nodeName"] != BAD_NODE:
            return WORKS_FOR_S, 0
        self._eaten += 1
        self._stage.say(BAD_NODE, f"gets pod {pod['metadata']['name']}, and fails it")
        return DIES_AFTER_S, 1

    async def _submit_until_tainted(self) -> None:
        self._stage.say("you", "submit healthy Jobs, which the real kube-scheduler places")
        submitting = asyncio.create_task(self._submit())
        try:
            await until(self._is_tainted, PATIENCE_S, f"{BAD_NODE} to be tainted")
        finally:
            submitting.cancel()
        self._stage.say(BAD_NODE, f"is tainted {SUSPECT_TAINT}, after {self._eaten} pods")

    async def _submit(self) -> None:
        """Each Job waits for the last to be taken up, so a slow machine tells the same story."""
        for serial in count(1):
            job = builders.job(f"train-{serial}", pod=POD, annotations={names.BACKOFF_BASE: "1s"})
            await self._api.create(jobs_path(NAMESPACE), job)
            path = jobs_path(NAMESPACE, f"train-{serial}")
            await asyncio.sleep(JOB_EVERY_S)
            while not (await self._api.get(path))["status"]:
                await asyncio.sleep(JOB_EVERY_S)

    async def _repair(self) -> None:
        stage = self._stage
        metadata = (await until(self._ready_request, PATIENCE_S, "a repair request"))["metadata"]
        stage.say(BAD_NODE, f"is cordoned, and its NodeMaintenance {metadata['name']} is Ready")
        await asyncio.to_thread(stage.podledger, "explain", f"node/{BAD_NODE}")
        print()
        await self._api.delete(f"{REQUEST.path(metadata['namespace'])}/{metadata['name']}")
        stage.say("you", "mend the node, and delete the request")
        await until(self._is_back, PATIENCE_S, f"{BAD_NODE} to be given back")
        stage.say(BAD_NODE, "is back in service")

    async def _ready_request(self) -> Json | None:
        requests = await self._api.list(REQUEST.path(None))
        return next((each for each in requests if _is_true(each.get("status"), "Ready")), None)

    async def _is_tainted(self) -> bool:
        specs = {node["metadata"]["name"]: node["spec"] for node in await self._api.list(NODES)}
        taints = specs.get(BAD_NODE, {}).get("taints", ())
        return any(taint["key"] == SUSPECT_TAINT for taint in taints)

    async def _is_back(self) -> bool:
        spec = (await self._api.get(f"{NODES}/{BAD_NODE}"))["spec"]
        return not (spec.get("taints") or spec.get("unschedulable"))


def _is_true(status: Json | None, kind: str) -> bool:
    conditions = (status or {}).get("conditions") or ()
    return any((each["type"], each["status"]) == (kind, "True") for each in conditions)


def _definition(kind: Kind) -> Json:
    """Without a schema: the real ones are under infra/, which an installed package lacks."""
    version = {
        "name": kind.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        },
    }
    return {
        "metadata": {"name": f"{kind.resource}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": {"kind": kind.name, "plural": kind.resource},
            "versions": [version],
        },
    }
