"""The kinds of object that a connector watches, and where the API server keeps them."""

from __future__ import annotations

from dataclasses import dataclass

from podledger.connector.access import Need
from podledger.model.policy import Policy
from podledger.model.views import Ref


@dataclass(frozen=True)
class Kind:
    name: str
    group: str
    version: str
    resource: str

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def path(self, namespace: str | None) -> str:
        root = "/apis" if self.group else "/api"
        within = f"/namespaces/{namespace}" if namespace else ""
        return f"{root}/{self.api_version}{within}/{self.resource}"

    def needs(self, verbs: str, namespace: str | None, subresource: str = "") -> list[Need]:
        return [
            Need(verb, self.group, self.resource, subresource, namespace) for verb in verbs.split()
        ]


JOB = Kind("Job", "batch", "v1", "jobs")
POD = Kind("Pod", "", "v1", "pods")
EVENT = Kind("Event", "", "v1", "events")
KINDS = {kind.name: kind for kind in (JOB, POD)}


def path_of(ref: Ref) -> str:
    return f"{KINDS[ref.kind].path(ref.namespace)}/{ref.name}"


def watched_kinds(policy: Policy) -> list[Kind]:
    return [JOB, POD]


def needs_for(policy: Policy, namespace: str | None) -> list[Need]:
    """What a writing connector must be allowed, besides its Lease."""
    return [
        *(need for kind in watched_kinds(policy) for need in kind.needs("list watch", namespace)),
        *JOB.needs("get", namespace),
        *JOB.needs("patch", namespace, "status"),
        *POD.needs("get create patch delete", namespace),
        *EVENT.needs("create", namespace),
    ]
