"""The cluster of a campaign, and the objects that its workloads create."""

from tests.chaos.judge.audit import NOTES
from tests.chaos.judge.nodes import GANG, POOL

NAMESPACE = "default"
GPU = "nvidia.com/gpu"
MAINTENANCE = "maintenance.nvidia.com/v1alpha1"
GANGS = "scheduling.godel.kubewharf.io/v1alpha1"
LONGER_THAN_ANY_CAMPAIGN_S = 10**8  # even one whose clock leaps by the hour

# kube-scheduler has the pools `east` and `west`, and podledger has `gpu`: two schedulers on one
# node could overfill it through no fault of either.
NODES = [f"{pool}-{number}" for pool in ("east", "west", "gpu") for number in (1, 2, 3)]
CORDONED_BY_HAND = "west-3"
SETTINGS = (
    "jobs.backoff.base=1s",
    "jobs.backoff.cap=2s",
    "maintenance.enabled=true",
    f"maintenance.namespace={NAMESPACE}",
    f"maintenance.pools=[{{name: pools, by_label: {POOL}, max_parallel: 1}}]",
    "placement.enabled=true",
)


def _object(version, kind, name, notes=None, **rest):
    annotations = {NOTES + key: value for key, value in (notes or {}).items() if value}
    metadata = {"name": name, "annotations": annotations}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **rest}


def path_of(manifest):
    """The collection that it belongs to."""
    version, kind = manifest["apiVersion"], manifest["kind"].lower()
    root = "/api/v1" if version == "v1" else f"/apis/{version}"
    if kind not in ("node", "priorityclass", "customresourcedefinition"):
        root += f"/namespaces/{NAMESPACE}"
    return f"{root}/{kind}{'es' if kind.endswith('s') else 's'}"


def pod_group_definition():
    group, version = GANGS.split("/")
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {"name": version, "served": True, "storage": True, "subresources": {"status": {}}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "PodGroup", "plural": "podgroups"},
        "versions": [served | {"schema": {"openAPIV3Schema": schema}}],
    }
    kind = "CustomResourceDefinition"
    return _object("apiextensions.k8s.io/v1", kind, f"podgroups.{group}", spec=spec)


def furniture():
    """All that is there from the start. Low priority fills every GPU, so gangs preempt."""
    limits = {
        "maxParallelOperations": 2,
        "maxUnavailable": 3,
        "maxNodeMaintenanceTimeSeconds": LONGER_THAN_ANY_CAMPAIGN_S,
    }
    notes = {"most-in-a-pool": "1"}
    return [
        *map(_node, NODES),
        _object(MAINTENANCE, "MaintenanceOperatorConfig", "default", notes, spec=limits),
        _object("scheduling.k8s.io/v1", "PriorityClass", "low", value=1),
        _object("scheduling.k8s.io/v1", "PriorityClass", "high", value=1000),
        *_service("web", pod_spec(), replicas=4, least=3),
        *_service("filler", pod_spec(gpus=2, priority="low"), replicas=4, least=2),
        *_service("unguarded", pod_spec(gpus=2, priority="low"), replicas=2, least=None),
    ]


def _node(name):
    pool = name.partition("-")[0]
    room = {"cpu": "64", "pods": "110"} | ({GPU: "4"} if pool == "gpu" else {})
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
    status = {"capacity": room, "allocatable": room, "conditions": [ready]}
    spec = {"unschedulable": name == CORDONED_BY_HAND}
    node = _object("v1", "Node", name, spec=spec, status=status)
    node["metadata"]["labels"] = {POOL: pool, "gpus": str(pool == "gpu").lower()}
    return node


def _service(name, spec, replicas, least):
    selector = {"matchLabels": {"app": name}}
    preemptible = {"godel.bytedance.com/can-be-preempted": "true"}
    metadata = {"labels": {"app": name}, "annotations": preemptible}
    template = {"metadata": metadata, "spec": spec | {"restartPolicy": "Always"}}
    pods = {"replicas": replicas, "selector": selector, "template": template}
    yield _object("apps/v1", "ReplicaSet", name, spec=pods)
    if least:
        budget = {"selector": selector, "minAvailable": least}
        yield _object("policy/v1", "PodDisruptionBudget", name, spec=budget)


def pod_spec(gpus=0, priority=None):
    limits = {"cpu": "1"} | ({GPU: str(gpus)} if gpus else {})
    return {
        "restartPolicy": "Never",
        "schedulerName": "podledger" if gpus else "default-scheduler",
        "priorityClassName": priority,
        "nodeSelector": {"gpus": str(bool(gpus)).lower()},
        "containers": [{"name": "main", "image": "busybox", "resources": {"limits": limits}}],
    }


def job(name, ends, failure_rate, pod=None, **spec):
    """`ends` is the condition that it must reach, if any."""
    metadata = {"annotations": {NOTES + "failure-rate": str(failure_rate)}}
    template = {"metadata": metadata, "spec": pod or pod_spec()}
    spec = {"managedBy": "podledger.io/job-controller", "backoffLimit": 1000, **spec}
    return _object("batch/v1", "Job", name, {"ends": ends}, spec=spec | {"template": template})


def request(name, node, ends):
    spec = {"requestorID": "chaos", "nodeName": node, "drainSpec": {"force": True}}
    return _object(MAINTENANCE, "NodeMaintenance", name, {"ends": ends}, spec=spec)


def gang(name, size):
    """Its PodGroup, then its pods."""
    spec = {"minMember": size, "scheduleTimeoutSeconds": LONGER_THAN_ANY_CAMPAIGN_S}
    pods = [
        _object("v1", "Pod", f"{name}-{number}", spec=pod_spec(gpus=2, priority="high"))
        for number in range(size)
    ]
    for pod in pods:
        pod["metadata"]["annotations"][GANG] = name
    return [_object(GANGS, "PodGroup", name, spec=spec), *pods]
