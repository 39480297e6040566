"""Finds what maintenance and health have left on nodes and requests, and takes it off again."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace

from podledger.connector.kube.bulk import list_items
from podledger.connector.kube.client import MERGE_PATCH, Client, Refused
from podledger.errors import Failure
from podledger.model.health_names import CLEARED_AT, REQUESTOR, SUSPECT_TAINT, SUSPECTED_AT
from podledger.model.names import (
    CORDONED_FOR,
    INITIAL_STATE,
    MAINTENANCE_FINALIZER,
    PENDING_TAINT,
    READY_TIME,
    TAKEN,
    WAIT_STARTED,
)
from podledger.model.times import format_time
from podledger.release.finalizers import MOST_TRIES
from podledger.requesting.nodes import NODES
from podledger.requesting.resource import (
    FAILED,
    PENDING,
    READY,
    Json,
    Request,
    is_installed,
    list_requests,
)

RECORDS = (TAKEN, INITIAL_STATE, WAIT_STARTED, READY_TIME)
NODE_NOTES = (CORDONED_FOR, SUSPECTED_AT, CLEARED_AT)
TAINTS = (PENDING_TAINT, SUSPECT_TAINT)
PUT_BACK = "podledger release put this back in the queue"


@dataclass(frozen=True, slots=True)
class Node:
    version: str
    is_cordoned: bool
    cordoned_for: str | None
    taints: list[Json]
    notes: list[str]  # the keys of our annotations

    @classmethod
    def of(cls, node: Json) -> Node:
        metadata, spec = node["metadata"], node.get("spec") or {}
        annotations = metadata.get("annotations") or {}
        return cls(
            version=metadata["resourceVersion"],
            is_cordoned=bool(spec.get("unschedulable")),
            cordoned_for=annotations.get(CORDONED_FOR),
            taints=spec.get("taints") or [],
            notes=[key for key in NODE_NOTES if key in annotations],
        )


@dataclass(frozen=True)
class GiveBack:
    """All of podledger's marks on one node, and on the requests for it."""

    name: str
    node: Node | None
    requests: list[Request]  # anyone's

    def __str__(self) -> str:
        return f"node {self.name}"

    @property
    def deciders(self) -> set[str]:
        notes = self.node.notes if self.node else []
        by_health = self.filed or SUSPECT_TAINT in self.taints or set(notes) - {CORDONED_FOR}
        by_maintenance = self.taken or PENDING_TAINT in self.taints or CORDONED_FOR in notes
        return {
            name
            for name, is_so in (("health", by_health), ("maintenance", by_maintenance))
            if is_so
        }

    @property
    def filed(self) -> list[Request]:
        """Those that podledger itself filed, for a suspect node."""
        return [
            each for each in self.requests if each.requestor == REQUESTOR and not each.is_deleted
        ]

    @property
    def taken(self) -> list[Request]:
        return [request for request in self.requests if TAKEN in request.annotations]

    @property
    def repairs(self) -> list[Request]:
        """Those under which someone may have their hands on the node."""
        return [each for each in self.requests if self.node and _is_under_repair(each)]

    @property
    def has_cordon(self) -> bool:
        """A request taken over from NVIDIA's operator may be all that tells of its cordon."""
        if self.node is None or not self.node.is_cordoned:
            return False
        states = {request.annotations.get(INITIAL_STATE) for request in self.taken}
        return self.node.cordoned_for is not None or "false" in states

    @property
    def taints(self) -> list[str]:
        keys = {each["key"] for each in self.node.taints} if self.node else ()
        return [key for key in TAINTS if key in keys]

    @property
    def marks(self) -> list[str]:
        marks = []
        if self.has_cordon:
            marks.append("cordon")
        elif self.node and self.node.notes and SUSPECT_TAINT not in self.taints:
            marks.append("node annotation")
        marks += ["taint"] * len(self.taints) + ["request finalizer"] * len(self.taken)
        return marks + ["repair request"] * len(self.filed)

    async def apply(self, client: Client) -> None:
        for _ in range(MOST_TRIES):
            now = await self._read_again(client)
            if now.repairs:
                raise Failure(f"left as it is: {now.repairs[0]} has turned {now.repairs[0].phase}")
            try:
                return await now._undo(client)
            except Refused as refused:
                if refused.status not in (404, 409):
                    raise
        raise Failure("cannot give it back: it keeps changing")

    async def _read_again(self, client: Client) -> GiveBack:
        node = await _get(client, f"{NODES}/{self.name}") if self.node else None
        found = [await _get(client, request.path) for request in self.requests]
        requests = [Request.of(each) for each in found if each]
        requests = [request for request in requests if request.node == self.name]
        return replace(self, node=Node.of(node) if node else None, requests=requests)

    async def _undo(self, client: Client) -> None:
        """In an order that is safe to cut short: no request says Draining of a node that is
        open, and the record of a cordon outlives the cordon."""
        taken = [await _requeue(client, request) for request in self.taken]
        node = self.node
        if node and (self.has_cordon or self.taints or node.notes):
            others = [taint for taint in node.taints if taint["key"] not in TAINTS]
            spec = {"taints": others} | ({"unschedulable": None} if self.has_cordon else {})
            metadata = {"resourceVersion": node.version, "annotations": dict.fromkeys(NODE_NOTES)}
            change = {"metadata": metadata, "spec": spec}
            await _patch(client, f"{NODES}/{self.name}", change, "give it back")
        for request in taken:
            change = {"metadata": freed(request) | {"resourceVersion": request.version}}
            await _patch(client, request.path, change, f"free {request}")
        for request in self.filed:
            same = {"preconditions": {"uid": request.uid}}
            response = await client.request("DELETE", request.path, same)
            if not response.ok:
                raise response.failure(f"delete {request}")


def freed(request: Request) -> Json:
    """The merge patch for its metadata that leaves no finalizer or record of ours."""
    return {
        "finalizers": [name for name in request.finalizers if name != MAINTENANCE_FINALIZER],
        "annotations": {name: None for name in RECORDS if name in request.annotations},
    }


async def marked_nodes(client: Client) -> list[GiveBack]:
    """Raises `Refused` unless it can see all, as then no node is known not to be under repair."""
    has_crd = await is_installed(client)
    try:
        # Nodes first: a request is older than its cordon, so one that is missed is truly gone.
        nodes = {
            each["metadata"]["name"]: Node.of(each) async for each in list_items(client, NODES)
        }
    except Refused:
        if has_crd:
            raise
        return []  # someone who only ever ran Jobs needs no rights on nodes
    requests = defaultdict(list)
    for request in await list_requests(client, None) if has_crd else ():
        requests[request.node].append(request)
    names = sorted(nodes.keys() | requests)
    every = (GiveBack(name, nodes.get(name), requests[name]) for name in names)
    return [each for each in every if each.marks]


async def count_taken(client: Client, namespace: str) -> int:
    """0 too if there is no such resource, or no right to look."""
    try:
        return sum(TAKEN in each.annotations for each in await list_requests(client, namespace))
    except Refused:
        return 0


def _is_under_repair(request: Request) -> bool:
    """podledger may hand back a request of its own, unless another requestor has joined it."""
    is_handed_back = (request.is_deleted or request.requestor == REQUESTOR) and not request.sharers
    return request.phase == FAILED or (request.phase == READY and not is_handed_back)


async def _requeue(client: Client, request: Request) -> Request:
    """Or the next controller would carry on from that phase, and drain an uncordoned node."""
    if not request.has_started or request.is_deleted:
        return request
    ready = request.conditions[READY] | {
        "status": "False",
        "reason": PENDING,
        "message": PUT_BACK,
        "lastTransitionTime": format_time(client.clock.earliest_ms()),
    }
    conditions = list((request.conditions | {READY: ready}).values())
    status = {"conditions": conditions, "drain": None, "waitForCompletion": None}
    change = {"metadata": {"resourceVersion": request.version}, "status": status}
    return Request.of(await _patch(client, f"{request.path}/status", change, f"requeue {request}"))


async def _get(client: Client, path: str) -> Json | None:
    response = await client.request("GET", path)
    if not response.ok and response.status != 404:
        raise response.failure(f"read {path}")
    return response.body if response.ok else None


async def _patch(client: Client, path: str, change: Json, doing: str) -> Json:
    response = await client.request("PATCH", path, change, content_type=MERGE_PATCH)
    if not response.ok:
        raise response.failure(doing)
    return response.body
