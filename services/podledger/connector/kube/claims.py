"""What podledger's Leases in a cluster say: who acts, on which namespaces, and is the brake set."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from podledger.connector.kube.client import Client
from podledger.model.names import LEASE_NAME, LEASE_NAMESPACE, PAUSED

SCOPE = "podledger.io/scope"  # on the Lease: the namespace that its holder acts on
EVERY_NAMESPACE = "*"
ALL = "all"
BY_NAME = {"fieldSelector": f"metadata.name={LEASE_NAME}"}


def leases_path(namespace: str | None) -> str:
    within = f"/namespaces/{namespace}" if namespace else ""
    return f"/apis/coordination.k8s.io/v1{within}/leases"


@dataclass(frozen=True)
class Claim:
    namespace: str
    version: str
    holder: str
    renew_time: str
    duration_ms: int
    transitions: int
    scope: str | None
    brake: frozenset[str]

    @classmethod
    def of(cls, lease: dict[str, Any]) -> Claim:
        metadata, spec = lease["metadata"], lease.get("spec") or {}
        annotations = metadata.get("annotations") or {}
        namespace = metadata["namespace"]
        usual_scope = EVERY_NAMESPACE if namespace == LEASE_NAMESPACE else namespace
        scope = annotations.get(SCOPE) or usual_scope
        return cls(
            namespace=namespace,
            version=metadata["resourceVersion"],
            holder=spec.get("holderIdentity") or "",
            renew_time=spec.get("renewTime") or "",
            duration_ms=(spec.get("leaseDurationSeconds") or 0) * 1000,
            transitions=spec.get("leaseTransitions") or 0,
            scope=None if scope == EVERY_NAMESPACE else scope,
            brake=frozenset(annotations.get(PAUSED, "").lower().replace(",", " ").split()),
        )

    @property
    def ends_at_ms(self) -> float:
        if not (self.holder and self.renew_time):
            return -math.inf
        return datetime.fromisoformat(self.renew_time).timestamp() * 1000 + self.duration_ms

    def is_live(self, now_ms: int) -> bool:
        return now_ms < self.ends_at_ms

    def overlaps(self, scope: str | None) -> bool:
        return scope is None or self.scope is None or scope == self.scope

    def paused(self, deciders: Collection[str]) -> frozenset[str]:
        """The deciders that are stopped, with "all" if all are.

        Whoever mistypes a name meant to stop something, so an unknown word stops everything.
        """
        return self.brake if self.brake.issubset(deciders) else frozenset({ALL, *deciders})


async def overlapping_claims(client: Client, scope: str | None) -> tuple[list[Claim], bool]:
    """The Leases, live or not, that bear on `scope`, and whether RBAC let us look everywhere."""
    listed = await client.request("GET", leases_path(None), params=BY_NAME, urgent=True)
    if listed.ok:
        leases, is_complete = listed.body["items"], True
    elif listed.status == 403:
        leases, is_complete = [], scope is not None
        for namespace in dict.fromkeys([LEASE_NAMESPACE, scope or LEASE_NAMESPACE]):
            one = await client.request("GET", f"{leases_path(namespace)}/{LEASE_NAME}", urgent=True)
            if one.ok:
                leases.append(one.body)
            elif one.status == 403:
                is_complete = False
            elif one.status != 404:
                raise one.failure(f"read the Lease in {namespace}")
    else:
        raise listed.failure("list Leases")
    return [claim for claim in map(Claim.of, leases) if claim.overlaps(scope)], is_complete
