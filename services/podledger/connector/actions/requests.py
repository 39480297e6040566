"""Requests about NodeMaintenance objects and their configuration."""

from __future__ import annotations

from podledger.connector.actions.sender import Sender
from podledger.connector.kinds import KINDS, path_of
from podledger.connector.kube.client import MERGE_PATCH
from podledger.model import names
from podledger.model.convert.metadata import Json
from podledger.model.events import Result
from podledger.model.maintenance_actions import (
    DeleteRequest,
    EditRequest,
    MarkHalted,
    RecordInitialState,
    WriteRequestStatus,
)
from podledger.model.maintenance_views import RequestCondition, RequestStatus
from podledger.model.times import format_time


async def write_status(sender: Sender, write: WriteRequestStatus) -> Result:
    patch = {"status": status_patch(write.status)}
    return await _patch(sender, write.version, {}, patch, "/status")


async def edit(sender: Sender, edit: EditRequest) -> Result:
    metadata: Json = {"annotations": edit.annotations} if edit.annotations else {}
    if edit.finalizers is not None:
        metadata["finalizers"] = edit.finalizers
    if edit.owner:
        # A merge patch replaces the whole list, and the view does not hold it.
        current = await sender.send("GET", path_of(sender.command.subject))
        if not current.ok:
            return sender.failed(current)
        node = {"apiVersion": "v1", "kind": "Node", "name": edit.owner.name, "uid": edit.owner.uid}
        metadata["ownerReferences"] = [*current.body["metadata"].get("ownerReferences", ()), node]
    return await _patch(sender, edit.version, metadata, {})


async def record_initial_state(sender: Sender, record: RecordInitialState) -> Result:
    node = await sender.send("GET", path_of(record.node))
    if not node.ok:
        return sender.failed(node)
    # A cordon of ours that outlived its request is not the node's own state.
    is_ours = names.CORDONED_FOR in (node.body["metadata"].get("annotations") or {})
    was_cordoned = bool(node.body.get("spec", {}).get("unschedulable")) and not is_ours
    annotations = {names.INITIAL_STATE: str(was_cordoned).lower()}
    return await _patch(sender, record.version, {"annotations": annotations}, {})


async def delete(sender: Sender, delete: DeleteRequest) -> Result:
    request = sender.command.subject
    preconditions = {"uid": request.uid, "resourceVersion": str(delete.version)}
    response = await sender.send("DELETE", path_of(request), {"preconditions": preconditions})
    return await sender.conclude(response, request)


async def mark_halted(sender: Sender, halt: MarkHalted) -> Result:
    config = sender.command.subject
    metadata = {"name": config.name, "annotations": {names.HALTED: halt.why}}
    kind = KINDS["MaintenanceOperatorConfig"]
    path = kind.path(config.namespace)
    response = await sender.send(
        "PATCH", f"{path}/{config.name}", {"metadata": metadata}, MERGE_PATCH
    )
    if response.status == 404:
        spec = {
            "maxParallelOperations": halt.max_parallel,
            "maxUnavailable": halt.max_unavailable,
            "maxNodeMaintenanceTimeSeconds": halt.lifetime_ms // 1000,
        }
        head = {"apiVersion": kind.api_version, "kind": kind.name}
        response = await sender.send("POST", path, head | {"metadata": metadata, "spec": spec})
    return sender.done(kind.name, response) if response.ok else sender.failed(response)


def status_patch(status: RequestStatus) -> Json:
    drain = status.drain and {
        "totalPods": status.drain.total_pods,
        "evictionPods": status.drain.eviction_pods,
        "drainProgress": status.drain.progress,
        "waitForEviction": status.drain.waiting_for or None,
    }
    return {
        "conditions": [_condition(each) for each in status.conditions],
        "waitForCompletion": status.waiting_for or None,
        "drain": drain,
    }


def _condition(condition: RequestCondition) -> Json:
    changed_at_ms = condition.changed_at_ms
    fields = {
        "type": condition.type,
        "status": condition.status,
        "reason": condition.reason,
        "message": condition.message,
        "lastTransitionTime": None if changed_at_ms is None else format_time(changed_at_ms),
        "observedGeneration": condition.generation,
    }
    return {key: value for key, value in fields.items() if value is not None}


async def _patch(
    sender: Sender, version: int, metadata: Json, rest: Json, subresource: str = ""
) -> Result:
    """A patch never restates the spec, so `cordon: false` and a timeout of 0 stay as they are."""
    request = sender.command.subject
    patch = {"metadata": {"uid": request.uid, "resourceVersion": str(version), **metadata}, **rest}
    response = await sender.send("PATCH", path_of(request) + subresource, patch, MERGE_PATCH)
    return await sender.conclude(response, request)
