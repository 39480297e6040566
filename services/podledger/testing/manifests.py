"""What tests of scheduling put in a cluster: pods, nodes, and Gödel's annotations."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from podledger.model import godel
from podledger.testing.api import Json
from podledger.testing.pod_status import stamp

SYSTEM_PRIORITY_PREFIX = "system-"
SYSTEM_CLUSTER_CRITICAL = "system-cluster-critical"
SYSTEM_NODE_CRITICAL = "system-node-critical"
SYSTEM_PRIORITIES: Mapping[str, int] = MappingProxyType(
    {SYSTEM_CLUSTER_CRITICAL: 2_000_000_000, SYSTEM_NODE_CRITICAL: 2_000_001_000}
)

GROUP_APIS = ("scheduling.godel.kubewharf.io", "scheduling.x-k8s.io")
NODE_CAPACITY = {"cpu": "4", "memory": "16Gi", "ephemeral-storage": "100Gi", "pods": "110"}


class Resources(NamedTuple):
    """CPU and memory as numbers, for tests that do sums. It goes wherever quantities do."""

    milli_cpu: int
    memory_bytes: int


Amounts = Resources | Mapping[str, str | int]
Constraints = str | Iterable[str]


def godel_annotations(
    *,
    resource_type: str = "guaranteed",
    launcher: str = "kubelet",
    hard_constraints: Constraints | None = None,
    soft_constraints: Constraints | None = None,
    pod_group: str | None = None,
    preemptible: bool | None = None,
    nominated_node: str | None = None,
    victims: Sequence[Json] = (),
) -> dict[str, str]:
    """A new dict of a pod's annotations. Values are not checked, so a test can give bad ones.

    A constraint is "Plugin" or "Plugin:weight". `victims` are pods on `nominated_node`.
    """
    if victims and nominated_node is None:
        raise ValueError("victims need a nominated_node")
    annotations = {
        godel.RESOURCE_TYPE: resource_type,
        godel.LAUNCHER: launcher,
        godel.HARD_CONSTRAINTS: _joined(hard_constraints),
        godel.SOFT_CONSTRAINTS: _joined(soft_constraints),
        godel.GROUP: pod_group,
        godel.PREEMPTIBLE: None if preemptible is None else str(preemptible).lower(),
    }
    if nominated_node is not None:
        keys = ("name", "namespace", "uid")
        named = [{key: pod["metadata"][key] for key in keys} for pod in victims]
        annotations |= {
            godel.NOMINATED_NODE: json.dumps({"node": nominated_node, "victims": named}),
            f"{godel.PREFIX}pod-state": "assumed",
            f"{godel.PREFIX}selected-scheduler": "godel-scheduler",
        }
    return {key: value for key, value in annotations.items() if value is not None}


def _joined(constraints: Constraints | None) -> str | None:
    if constraints is None or isinstance(constraints, str):
        return constraints
    return ",".join(constraints)


def _quantities(amounts: Amounts | None) -> dict[str, str]:
    if isinstance(amounts, Resources):
        return {"cpu": f"{amounts.milli_cpu}m", "memory": str(amounts.memory_bytes)}
    return {name: str(amount) for name, amount in (amounts or {}).items()}


def head(api_version: str, kind: str, name: str, **metadata: object) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}}


def pause_spec(scheduler: str, requests: Amounts | None, host_port: int | None) -> Json:
    amounts = _quantities(requests)
    # What cannot be overcommitted must have a limit equal to its request.
    limits = {name: n for name, n in amounts.items() if "/" in name or name.startswith("hugepages")}
    container = {
        "name": "pause",
        "image": "pause",
        "resources": {"requests": amounts, "limits": limits},
        "ports": [{"containerPort": host_port, "hostPort": host_port}] if host_port else [],
    }
    return {"schedulerName": scheduler, "containers": [container]}


def node(name: str, capacity: Amounts | None, labels: Mapping[str, str] | None) -> Json:
    amounts = NODE_CAPACITY | _quantities(capacity)
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
    return head("v1", "Node", name, labels={"kubernetes.io/hostname": name, **(labels or {})}) | {
        "status": {
            "conditions": [{**ready, "lastTransitionTime": stamp(time.time())}],
            "capacity": amounts,
            "allocatable": amounts,
        }
    }


def pod_group_crd(group: str) -> Json:
    """It checks no field, and so serves any release of either project."""
    version = {
        "name": "v1alpha1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        },
    }
    return head("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"podgroups.{group}") | {
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "PodGroup", "plural": "podgroups"},
            "versions": [version],
        }
    }
