"""One cluster on real servers, with podledger at work on it in one of its two shapes."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import yaml

from podledger.bus.tasks import cancel
from podledger.testing.api import Api, pods_path
from podledger.testing.broker import Broker
from podledger.testing.control_plane import ControlPlane
from podledger.testing.waits import until
from tests.chaos import manifests
from tests.chaos.fleet import CLUSTER, Fleet
from tests.chaos.judge.audit import CENSUS_USER, has
from tests.chaos.judge.writers import WRITTEN
from tests.chaos.proxy import Proxy, session_as
from tests.chaos.workloads import POLL_S, SkewedKubelet, Workloads, persist

PATIENCE_S = 240
CRDS = Path(__file__).parents[2] / "infra" / "crds"
ROLES = {
    "embedded": ("instance", "instance"),
    "kafka": ("connector", "connector", "processor", "processor", "viewer"),
}
CENSUS_PATHS = (
    "/api/v1/pods",
    "/api/v1/nodes",
    "/apis/batch/v1/jobs",
    f"/apis/{manifests.MAINTENANCE}/nodemaintenances",
)
JUDGED = (*WRITTEN, "maintenanceoperatorconfigs", "poddisruptionbudgets")
GROUPS = ("", "batch", "policy", "maintenance.nvidia.com", manifests.GANGS.partition("/")[0])
WRITES = {"level": "RequestResponse", "verbs": ["create", "update", "patch", "delete"]}
LEASE = {"group": "coordination.k8s.io", "resources": ["leases"]}
PARTS = [f"{resource}{part}" for resource in JUDGED for part in ("", "/*")]
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitManagedFields": True,
    "rules": [
        {"level": "RequestResponse", "users": [CENSUS_USER], "verbs": ["list"]},
        WRITES | {"resources": [LEASE | {"resourceNames": ["podledger"]}]},
        WRITES | {"resources": [{"group": group, "resources": PARTS} for group in GROUPS]},
    ],
}


class Stage:
    """`folder` keeps the audit log, and each process's state and logs."""

    def __init__(self, bus, folder, seed, settings=manifests.SETTINGS):
        self.bus, self.folder = bus, folder
        self.audit_log = folder / "audit.jsonl"
        self.broker = None
        self._seed, self._settings = seed, settings

    @asynccontextmanager
    async def running(self):
        """The servers, an empty cluster with its kubelet, and no podledger yet."""
        async with AsyncExitStack() as stack:
            await self._start_servers(stack)
            self.api = await stack.enter_async_context(Api(self.plane))
            self.proxy = await stack.enter_async_context(Proxy(self.plane))
            self.workloads = Workloads(self.api, self._seed)
            await self._define_resources()
            kubelet = SkewedKubelet(self.api, self.proxy)
            await stack.enter_async_context(kubelet.playing(self.workloads.behaviour))
            self.fleet = Fleet(self.folder, self.proxy, self.broker, self._settings)
            stack.push_async_callback(cancel, asyncio.create_task(self.fleet.supervise()))
            yield self

    async def populate(self):
        controllers = "--controllers=garbagecollector,replicaset,disruption"
        await asyncio.to_thread(self.plane.start_controller_manager, controllers)
        await asyncio.to_thread(self.plane.start_scheduler)
        for manifest in manifests.furniture():
            await self.workloads.create(manifest)
        for role in ROLES[self.bus]:
            await self.fleet.add(role)

    async def services_are_up(self):
        async def are_up():
            sets = await self.api.list(
                f"/apis/apps/v1/namespaces/{manifests.NAMESPACE}/replicasets"
            )
            return all(s["status"].get("readyReplicas") == s["spec"]["replicas"] for s in sets)

        await until(are_up, PATIENCE_S, "the services to run")

    async def leader(self):
        """The member that renews the Lease next."""
        call = await self.proxy.next(lambda call: call[1:] == ("PATCH", "leases"))
        return self.fleet.members[call.member]

    async def owner(self):
        """The processor that folds the cluster, once the group agrees on one."""

        def only_owner():
            processors = self.fleet.of("processor")
            owners = [each for each in processors if each.folds_the_cluster]
            have_joined = all(each.partitions is not None for each in processors)
            return have_joined and len(owners) == 1 and owners[0]

        return await until(only_owner, PATIENCE_S, "one processor to own the cluster")

    async def pod_created(self):
        await self.proxy.next(lambda call: call[1:] == ("POST", "pods"))

    async def take_census(self):
        """Lists what is left, into the audit log, once the deleted Jobs' pods have had time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_S / 2):
                while await persist(self.api.list, pods_path(), labelSelector="job-name"):
                    await asyncio.sleep(POLL_S)
        async with session_as(self.plane, CENSUS_USER) as session:
            # The last answer only makes sure that those before it are in the log.
            for path in (*CENSUS_PATHS, "/version"):
                async with session.get(self.plane.url + path, raise_for_status=True) as answer:
                    await answer.read()

    async def _start_servers(self, stack):
        self.folder.mkdir(parents=True)
        policy = self.folder / "audit-policy.json"
        policy.write_text(json.dumps(AUDIT_POLICY))
        self.plane = ControlPlane(CLUSTER, self.audit_log, [f"--audit-policy-file={policy}"])
        self.broker = Broker() if self.bus == "kafka" else None
        servers = filter(None, (self.plane, self.broker))
        await asyncio.gather(*(asyncio.to_thread(stack.enter_context, each) for each in servers))

    async def _define_resources(self):
        definitions = [yaml.safe_load(file.read_text()) for file in sorted(CRDS.glob("*.yaml"))]
        for definition in (*definitions, manifests.pod_group_definition()):
            path = await self.workloads.create(definition)
            while not has(await self.api.get(path), "Established"):
                await asyncio.sleep(0.1)
