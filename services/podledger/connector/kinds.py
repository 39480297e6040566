"""The kinds of object that a connector watches, and where the API server keeps them."""

from __future__ import annotations

from dataclasses import dataclass

from podledger.connector.access import Need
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

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def path(self, namespace: str | None) -> str:
        root = "/apis" if self.group else "/api"
        within = f"/namespaces/{namespace}" if namespace and self.namespaced else ""
        return f"{root}/{self.api_version}{within}/{self.resource}"

    def needs(self, verbs: str, namespace: str | None, subresource: str = "") -> list[Need]:
        within = namespace if self.namespaced else None
        return [
            Need(verb, self.group, self.resource, subresource, within) for verb in verbs.split()
        ]


JOB = Kind("Job", "batch", "v1", "jobs")
POD = Kind("Pod", "", "v1", "pods")
EVENT = Kind("Event", "", "v1", "events")
NODE = Kind("Node", "", "v1", "nodes", namespaced=False, optional=True)
TRAINING = [
    Kind(name, "kubeflow.org", "v1", f"{name.lower()}s", optional=True) for name in TRAINING_KINDS
]
KINDS = {kind.name: kind for kind in (JOB, POD, NODE, *TRAINING)}


def path_of(ref: Ref) -> str:
    return f"{KINDS[ref.kind].path(ref.namespace)}/{ref.name}"


def watched_kinds(policy: Policy) -> list[Kind]:
    return [JOB, POD, NODE, *(TRAINING if policy.kubeflow.mode != "off" else ())]


def needs_for(policy: Policy, namespace: str | None) -> list[Need]:
    """What a writing connector must be allowed, besides its Lease."""
    required = [kind for kind in watched_kinds(policy) if not kind.optional]
    return [
        *(need for kind in required for need in kind.needs("list watch", namespace)),
        *JOB.needs("get", namespace),
        *JOB.needs("patch", namespace, "status"),
        *POD.needs("get create patch delete", namespace),
        *EVENT.needs("create", namespace),
    ]


def optional_needs(policy: Policy, namespace: str | None, listed: list[Kind]) -> list[Need]:
    """What acting on the optional kinds takes. A connector starts without it."""
    suspendable = [kind for kind in listed if kind in TRAINING and policy.kubeflow.mode == "act"]
    return [need for kind in suspendable for need in kind.needs("get patch", namespace)]
