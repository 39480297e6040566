"""Asks a cluster which of the permissions that podledger needs it lacks."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from podledger.connector.kube.client import Client, Unreachable
from podledger.model.names import LEASE_NAME

REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


@dataclass(frozen=True)
class Need:
    verb: str
    group: str
    resource: str
    subresource: str = ""
    namespace: str | None = None
    name: str | None = None

    def __str__(self) -> str:
        words = [
            self.verb,
            f"{self.resource}/{self.subresource}" if self.subresource else self.resource,
            f"({self.group})" if self.group else "",
            f"named {self.name}" if self.name else "",
            f"in namespace {self.namespace}" if self.namespace else "in all namespaces",
        ]
        return " ".join(filter(None, words))


def lease_needs(namespace: str) -> list[Need]:
    # RBAC cannot limit a create to one name.
    names = {"get": LEASE_NAME, "watch": LEASE_NAME, "patch": LEASE_NAME, "create": None}
    return [
        Need(verb, "coordination.k8s.io", "leases", namespace=namespace, name=name)
        for verb, name in names.items()
    ]


async def missing_access(client: Client, needs: Iterable[Need]) -> list[Need]:
    """The needs that are denied, in order. Raises `Unreachable` or `Refused` if it cannot tell.

    A review stores nothing, but it is a POST, which a read-only client does not send.
    """
    asked = list(dict.fromkeys(needs))
    answers = await asyncio.gather(
        *(_is_allowed(client, need) for need in asked), return_exceptions=True
    )
    for answer in answers:
        if isinstance(answer, BaseException):
            raise answer
    return [need for need, is_allowed in zip(asked, answers, strict=True) if not is_allowed]


async def _is_allowed(client: Client, need: Need) -> bool:
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": asdict(need)},
    }
    response = await client.request("POST", REVIEWS, review)
    if not response.ok:
        raise response.failure(f"check permissions at {client.target.server}")
    if response.body.get("kind") != review["kind"]:
        raise Unreachable(f"{client.target.server} does not answer like a Kubernetes API server")
    return bool(response.body.get("status", {}).get("allowed"))
