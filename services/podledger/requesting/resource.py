"""NodeMaintenance objects as the API server holds them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from podledger.connector.kube.bulk import list_items
from podledger.connector.kube.client import Client, Params
from podledger.model.names import MAINTENANCE_GROUP, MAINTENANCE_VERSION

Json = dict[str, Any]

API_VERSION = f"{MAINTENANCE_GROUP}/{MAINTENANCE_VERSION}"
PLURAL = "nodemaintenances"
UNINITIALISED, PENDING, READY, FAILED = "Uninitialised", "Pending", "Ready", "RequestorFailed"


@dataclass(frozen=True, slots=True)
class Request:
    namespace: str
    name: str
    uid: str
    version: str
    node: str
    requestor: str
    phase: str
    message: str
    is_deleted: bool
    spec: Json
    labels: dict[str, str]
    annotations: dict[str, str]
    finalizers: list[str]
    conditions: dict[str, Json]

    @classmethod
    def of(cls, request: Json) -> Request:
        metadata, spec = request["metadata"], request.get("spec") or {}
        listed = (request.get("status") or {}).get("conditions") or ()
        conditions = {condition["type"]: condition for condition in listed}
        deciding = conditions.get(READY, {})
        phase = deciding.get("reason") or UNINITIALISED
        # The requestor's word counts at once, though no controller may be there to echo it.
        if phase in (READY, FAILED) and conditions.get(FAILED, {}).get("status") == "True":
            phase, deciding = FAILED, conditions[FAILED]
        return cls(
            namespace=metadata["namespace"],
            name=metadata["name"],
            uid=metadata["uid"],
            version=metadata["resourceVersion"],
            node=spec.get("nodeName", ""),
            requestor=spec.get("requestorID", ""),
            phase=phase,
            message=deciding.get("message") or "",
            is_deleted="deletionTimestamp" in metadata,
            spec=spec,
            labels=metadata.get("labels") or {},
            annotations=metadata.get("annotations") or {},
            finalizers=metadata.get("finalizers") or [],
            conditions=conditions,
        )

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def path(self) -> str:
        return f"{requests_path(self.namespace)}/{self.name}"

    @property
    def has_started(self) -> bool:
        return self.phase not in (UNINITIALISED, PENDING)

    @property
    def sharers(self) -> list[str]:
        """The other requestors, for whom a deleted request keeps its node."""
        return list(self.spec.get("additionalRequestors") or ())


def requests_path(namespace: str | None) -> str:
    within = f"/namespaces/{namespace}" if namespace else ""
    return f"/apis/{API_VERSION}{within}/{PLURAL}"


async def is_installed(client: Client) -> bool:
    """Asks discovery, which needs no rights: a list would be forbidden before it is not found."""
    response = await client.request("GET", f"/apis/{API_VERSION}")
    if not response.ok and response.status != 404:
        raise response.failure("look for the NodeMaintenance resource")
    return any(each.get("name") == PLURAL for each in response.body.get("resources") or ())


async def list_requests(
    client: Client, namespace: str | None, params: Params | None = None
) -> list[Request]:
    return [Request.of(item) async for item in list_items(client, requests_path(namespace), params)]
