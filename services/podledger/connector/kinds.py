"""The kinds of object that a connector watches, and where the API server keeps them."""

from __future__ import annotations

from dataclasses import dataclass, replace

from podledger.connector.access import Need
from podledger.model import names
from podledger.model.maintenance_policy import MaintenancePolicy
from podledger.model.policy import Policy
from podledger.model.views import TRAINING_KINDS, Ref


@dataclass(frozen=True)
class Kind:
    name: str
    group: str
    version: str
    resource: str
    namespaced: bool = True
    optional: bool = False  # it may be absent or forbidden, and then all else goes on without it
    only: str | None = None  # the one name of interest

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def query(self) -> dict[str, str]:
        return {"fieldSelector": f"metadata.name={self.only}"} if self.only else {}

    def path(self, namespace: str | None) -> str:
        root = "/apis" if self.group else "/api"
        within = f"/namespaces/{namespace}" if namespace and self.namespaced else ""
        return f"{root}/{self.api_version}{within}/{self.resource}"

    def needs(self, verbs: str, namespace: str | None, subresource: str = "") -> list[Need]:
        within = namespace if self.namespaced else None
        return [
            Need(verb, self.group, self.resource, subresource, within, self.only)
            for verb in verbs.split()
        ]


JOB = Kind("Job", "batch", "v1", "jobs")
POD = Kind("Pod", "", "v1", "pods")
EVENT = Kind("Event", "", "v1", "events")
NODE = Kind("Node", "", "v1", "nodes", namespaced=False, optional=True)
TRAINING = [
    Kind(name, "kubeflow.org", "v1", f"{name.lower()}s", optional=True) for name in TRAINING_KINDS
]
_MAINTENANCE_API = names.MAINTENANCE_GROUP, names.MAINTENANCE_VERSION
REQUEST = Kind("NodeMaintenance", *_MAINTENANCE_API, "nodemaintenances", optional=True)
CONFIG = Kind(
    "MaintenanceOperatorConfig", *_MAINTENANCE_API, "maintenanceoperatorconfigs", optional=True
)
BUDGET = Kind("PodDisruptionBudget", "policy", "v1", "poddisruptionbudgets", optional=True)
MAINTENANCE = [
    REQUEST,
    CONFIG,
    Kind("DaemonSet", "apps", "v1", "daemonsets"),
    BUDGET,
    Kind("Lease", "coordination.k8s.io", "v1", "leases", optional=True, only=names.OPERATOR_LEASE),
]
POD_GROUPS = [
    Kind(name, group, "v1alpha1", "podgroups", optional=True)
    for name, group in (
        ("GodelPodGroup", "scheduling.godel.kubewharf.io"),
        ("PodGroup", "scheduling.x-k8s.io"),
    )
]
FITTING = [
    Kind("Namespace", "", "v1", "namespaces", namespaced=False),
    Kind("PersistentVolume", "", "v1", "persistentvolumes", namespaced=False),
    Kind("PersistentVolumeClaim", "", "v1", "persistentvolumeclaims"),
    *POD_GROUPS,
]
PRIORITY = Kind("PriorityClass", "scheduling.k8s.io", "v1", "priorityclasses", namespaced=False)
KINDS = {kind.name: kind for kind in (JOB, POD, NODE, *TRAINING, *MAINTENANCE, *FITTING, PRIORITY)}


def path_of(ref: Ref) -> str:
    return f"{KINDS[ref.kind].path(ref.namespace)}/{ref.name}"


def watched_kinds(policy: Policy, namespace: str | None) -> list[Kind]:
    training = TRAINING if policy.kubeflow.mode != "off" else []
    if namespace:
        # With one namespace's requests in view, the cordons of all others would seem stray.
        return [JOB, POD, NODE, *training]
    kinds = [JOB, POD, NODE, *training, *(MAINTENANCE if policy.maintenance.enabled else [REQUEST])]
    if policy.maintenance.enabled or policy.placement.enabled or policy.health.mode == "act":
        kinds.append(replace(NODE, optional=False))
    if policy.fits_pods:
        kinds += FITTING
    if policy.placement.enabled:
        kinds += [PRIORITY, replace(BUDGET, optional=False)]
    return list({kind.name: kind for kind in kinds}.values())


def needs_for(policy: Policy, namespace: str | None) -> list[Need]:
    """What a writing connector must be allowed, besides its Lease."""
    required = [kind for kind in watched_kinds(policy, namespace) if not kind.optional]
    return [
        *(need for kind in required for need in kind.needs("list watch", namespace)),
        *(_jobs_needs(namespace) if policy.connector.permits("jobs") else ()),
        *EVENT.needs("create", namespace),
        *(_maintenance_needs(policy.maintenance) if policy.maintenance.enabled else ()),
        *(_placement_needs() if policy.placement.enabled else ()),
        *(_health_needs(policy) if policy.health.mode == "act" else ()),
    ]


def _jobs_needs(namespace: str | None) -> list[Need]:
    return [
        *JOB.needs("get", namespace),
        *JOB.needs("patch", namespace, "status"),
        *POD.needs("get create patch delete", namespace),
    ]


def _placement_needs() -> list[Need]:
    return [
        *POD.needs("get delete", None),
        *POD.needs("create", None, "binding"),
        *POD.needs("create", None, "eviction"),
        *POD.needs("patch", None, "status"),
    ]


def _health_needs(policy: Policy) -> list[Need]:
    on_requests = "get create delete" if policy.maintenance.enabled else ""
    return [
        *NODE.needs("get patch", None),
        *REQUEST.needs(on_requests, policy.maintenance.namespace),
    ]


def _maintenance_needs(policy: MaintenancePolicy) -> list[Need]:
    return [
        *(need for kind in MAINTENANCE for need in kind.needs("list watch", None)),
        *NODE.needs("get patch", None),
        *POD.needs("create", None, "eviction"),
        *REQUEST.needs("get patch delete", None),
        *REQUEST.needs("patch", None, "status"),
        *CONFIG.needs("create patch" if policy.halt_after else "", policy.namespace),
    ]


def optional_needs(policy: Policy, namespace: str | None, listed: list[Kind]) -> list[Need]:
    """What acting on the optional kinds takes. A connector starts without it."""
    suspendable = [kind for kind in listed if kind in TRAINING and policy.kubeflow.mode == "act"]
    groups = [kind for kind in listed if kind in POD_GROUPS and policy.placement.enabled]
    return [
        *(need for kind in suspendable for need in kind.needs("get patch", namespace)),
        *(need for kind in groups for need in kind.needs("get", None)),
        *(need for kind in groups for need in kind.needs("patch", None, "status")),
    ]
