"""The restart guard, optional kinds and live lint, on a real API server with no operator."""

import asyncio

import pytest

from podledger.model import names
from podledger.testing import builders
from podledger.testing.api import ApiError, jobs_path, pod_path, pods_path
from podledger.testing.waits import until

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
ACT = ["--set", "kubeflow.mode=act", "--set", "log.level=debug"]
FIELDS = {
    "TFJob": "tfReplicaSpecs",
    "PyTorchJob": "pytorchReplicaSpecs",
    "XGBoostJob": "xgbReplicaSpecs",
    "PaddleJob": "paddleReplicaSpecs",
    "MPIJob": "mpiReplicaSpecs",
    "JAXJob": "jaxReplicaSpecs",
}


async def succeeds(request):
    try:
        await request
    except ApiError:
        return False
    return True


class Training:
    def __init__(self, api, namespace):
        self.api, self.namespace, self.installed = api, namespace, set()

    def path(self, kind, name=""):
        plural = f"{kind.lower()}s"
        return f"/apis/kubeflow.org/v1/namespaces/{self.namespace}/{plural}/{name}".rstrip("/")

    async def install(self, kind):
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {"name": "v1", "served": True, "storage": True}
        spec = {
            "group": "kubeflow.org",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
        }
        await self.api.create(CRDS, {"metadata": {"name": _crd_name(kind)}, "spec": spec})
        self.installed.add(kind)
        await until(lambda: succeeds(self.api.list(self.path(kind))))

    async def uninstall(self, kind):
        self.installed.remove(kind)
        await self.api.delete(f"{CRDS}/{_crd_name(kind)}")

        async def is_gone():
            return not await succeeds(self.api.get(f"{CRDS}/{_crd_name(kind)}"))

        await until(is_gone)

    async def crash_loop(self, kind, name):
        """A job with a limit of 3, and a Pending pod whose init container has restarted 3 times."""
        head = {"apiVersion": "kubeflow.org/v1", "kind": kind}
        replicas = {"Worker": {"restartPolicy": "OnFailure"}}
        spec = {FIELDS[kind]: replicas, "runPolicy": {"backoffLimit": 3}}
        body = head | {"metadata": {"name": name}, "spec": spec}
        job = await self.api.create(self.path(kind), body)
        metadata = {
            "name": f"{name}-worker-0",
            "labels": {names.REPLICA_TYPE: "worker"},
            "ownerReferences": [
                head | {"name": name, "uid": job["metadata"]["uid"], "controller": True}
            ],
        }
        spec = {
            "restartPolicy": "OnFailure",
            "initContainers": [{"name": "setup", "image": "busybox"}],
            "containers": [{"name": "main", "image": "busybox"}],
        }
        pod = await self.api.create(pods_path(self.namespace), {"metadata": metadata, "spec": spec})
        status = {"initContainerStatuses": [{"name": "setup", "restartCount": 3}]}
        await self.api.patch(f"{pod_path(pod)}/status", {"status": status})

    async def is_suspended(self, kind, name):
        return (await self.api.get(self.path(kind, name)))["spec"]["runPolicy"].get("suspend")

    async def suspended(self, kind, name):
        await until(lambda: self.is_suspended(kind, name), 90)

    async def events(self, reason, count=1):
        async def enough():
            path = f"/api/v1/namespaces/{self.namespace}/events"
            events = await self.api.list(path, fieldSelector=f"reason={reason}")
            return len(events) >= count and events

        return await until(enough)


def _crd_name(kind):
    return f"{kind.lower()}s.kubeflow.org"


@pytest.fixture
async def training(api, namespace):
    training = Training(api, namespace)
    yield training
    await asyncio.gather(*map(training.uninstall, list(training.installed)))


@pytest.mark.long
async def test_every_kind_is_suspended_once_even_one_installed_later(controllers, scope, training):
    *early, late = FIELDS
    await asyncio.gather(*map(training.install, early))
    controller = await controllers(*scope, *ACT).start().watching()
    await training.install(late)
    for kind in FIELDS:
        await training.crash_loop(kind, kind.lower())
    for kind in FIELDS:
        await training.suspended(kind, kind.lower())
    events = await training.events("RestartLimitReached", 6)
    assert sorted(each["involvedObject"]["kind"] for each in events) == sorted(FIELDS)
    assert {each["type"] for each in events} == {"Warning"}

    await training.uninstall(late)
    await controller.logged("jaxjobs can no longer be watched")
    controller.kill(wipe=True)
    resume = {"spec": {"runPolicy": {"suspend": False}}}
    await training.api.patch(training.path("TFJob", "tfjob"), resume)
    await controller.start().logged("left to run")
    await training.crash_loop("TFJob", "later")
    await training.suspended("TFJob", "later")
    assert not await training.is_suspended("TFJob", "tfjob")


async def test_the_brake_holds_a_suspension_back(controllers, scope, training):
    lease = f"/apis/coordination.k8s.io/v1/namespaces/{training.namespace}/leases/podledger"
    await training.install("PyTorchJob")
    controller = await controllers(*scope, *ACT).start().watching()
    await training.api.patch(lease, {"metadata": {"annotations": {names.PAUSED: "kubeflow"}}})
    await controller.logged("brake")
    await training.crash_loop("PyTorchJob", "held")
    await controller.logged("RestartLimitReached")

    # Another decider's Event shows that the connector has got past the suspension.
    job = builders.job("old", pod={"nodeSelector": {"beta.kubernetes.io/arch": "amd64"}})
    await training.api.create(jobs_path(training.namespace), job)
    [warning] = await training.events("SpecWarning")
    assert "beta.kubernetes.io/arch" in warning["message"]
    assert not await training.is_suspended("PyTorchJob", "held")

    await training.api.patch(lease, {"metadata": {"annotations": {names.PAUSED: None}}})
    await training.suspended("PyTorchJob", "held")


async def test_a_narrow_role_is_named_once_and_stops_nothing(controllers, plane, training):
    api, user = training.api, training.namespace
    roles = f"{RBAC}/namespaces/{user}/roles"
    groups = ["", "batch", "coordination.k8s.io"]
    rules = [
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": ["kubeflow.org"], "resources": ["mpijobs"], "verbs": ["list"]},
        {"apiGroups": ["kubeflow.org"], "resources": ["tfjobs"], "verbs": ["get", "list", "watch"]},
    ]
    await api.create(roles, {"metadata": {"name": "narrow"}, "rules": rules})
    binding = {
        "metadata": {"name": "narrow"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "narrow"},
        "subjects": [{"kind": "User", "name": user}],
    }
    await api.create(f"{RBAC}/namespaces/{user}/rolebindings", binding)
    await asyncio.gather(training.install("TFJob"), training.install("MPIJob"))
    flags = ["--kubeconfig", plane.kubeconfig_for(user), "--namespace", user]
    controller = await controllers(*flags, *ACT).start().watching()
    await controller.logged("patch tfjobs (kubeflow.org)")
    await training.crash_loop("TFJob", "denied")
    [refusal] = await training.events("FailedSuspend")
    assert 'cannot patch resource "tfjobs"' in refusal["message"]

    rules[2]["verbs"].append("patch")
    await api.patch(f"{roles}/narrow", {"rules": rules})
    await training.suspended("TFJob", "denied")  # a retry, which only a tick can start
    assert controller.log.count('"watching"') == 1

    rules[1]["verbs"].append("watch")
    await api.patch(f"{roles}/narrow", {"rules": rules})
    await controller.logged('"watching"', 2)
    [named] = [line for line in controller.log.splitlines() if "doing without" in line]
    assert "Node, PyTorchJob" in named and "MPIJob" in named and "TFJob" not in named
