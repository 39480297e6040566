"""Requests about a node under maintenance, and the pods on it."""

from __future__ import annotations

from collections.abc import Callable

from podledger.connector.actions.sender import NotSent, Sender
from podledger.connector.kinds import POD, path_of
from podledger.connector.kube.client import MERGE_PATCH
from podledger.model import names
from podledger.model.convert.metadata import Json
from podledger.model.events import Result
from podledger.model.maintenance_actions import (
    Cordon,
    EvictPod,
    ListPods,
    SetPendingTaint,
    Uncordon,
)
from podledger.model.views import Ref


async def cordon(sender: Sender, cordon: Cordon) -> Result:
    def change(node: Json) -> Json | None:
        if _is_cordoned(node) and _mark(node) == cordon.mark:
            return None
        return _cordon_patch(True, cordon.mark)

    return await change_node(sender, cordon.node, change)


async def uncordon(sender: Sender, uncordon: Uncordon) -> Result:
    def change(node: Json) -> Json | None:
        is_unmarked = _mark(node) is None and _is_cordoned(node)
        if _mark(node) == uncordon.mark or (is_unmarked and uncordon.even_unmarked):
            return _cordon_patch(None, None)
        return None

    return await change_node(sender, uncordon.node, change)


async def set_pending_taint(sender: Sender, taint: SetPendingTaint) -> Result:
    def change(node: Json) -> Json | None:
        old = node.get("spec", {}).get("taints") or []
        new = [each for each in old if each["key"] != names.PENDING_TAINT]
        if taint.present:
            new.append({"key": names.PENDING_TAINT, "effect": "PreferNoSchedule"})
        return None if new == old else {"metadata": {}, "spec": {"taints": new}}

    return await change_node(sender, taint.node, change)


async def list_pods(sender: Sender, listing: ListPods) -> Result:
    query = {"fieldSelector": f"spec.nodeName={listing.node.name}"}
    response = await sender.client.request("GET", POD.path(None), params=query, guard=sender.guard)
    if not response.ok:
        return sender.failed(response)
    sender.watcher.take_early(POD, response.body["items"] or ())
    return sender.done("Pod", response)


async def evict(sender: Sender, evict: EvictPod) -> Result:
    may_write = sender.guard

    def guard() -> None:
        may_write()
        request = sender.watcher.views.get(sender.command.subject.uid)
        if request is None or request.deleted_at_ms is not None:
            raise NotSent("the request is gone")
        node = evict.cordoned and sender.watcher.views.get(evict.cordoned.uid)
        if evict.cordoned and not (node and node.kind == "Node" and node.unschedulable):
            raise NotSent("the node is not cordoned")

    sender.guard = guard
    return await send_eviction(sender, evict.pod)


async def send_eviction(sender: Sender, pod: Ref) -> Result:
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    }
    response = await sender.send("POST", f"{path_of(pod)}/eviction", eviction, waits_out_429=False)
    if response.ok:
        return sender.done("Pod", response)
    if response.status == 429:
        causes = (response.body.get("details") or {}).get("causes") or ()
        budgets = [each["message"] for each in causes if each.get("reason") == "DisruptionBudget"]
        return sender.refused("Denied" if budgets else "NotSent", " ".join(budgets))
    return sender.failed(response)


async def change_node(sender: Sender, ref: Ref, change: Callable[[Json], Json | None]) -> Result:
    """Decides on the node as it is now, and writes only if it is still so."""
    current = await sender.send("GET", path_of(ref))
    if not current.ok:
        return sender.failed(current)
    metadata = current.body["metadata"]
    if metadata["uid"] != ref.uid:
        return sender.refused("NotFound", "the name now belongs to another node")
    patch = change(current.body)
    if patch is None:
        return sender.done("Node", current)
    patch["metadata"]["resourceVersion"] = metadata["resourceVersion"]
    return await sender.conclude(await sender.send("PATCH", path_of(ref), patch, MERGE_PATCH), ref)


def _cordon_patch(unschedulable: bool | None, mark: str | None) -> Json:
    annotations = {names.CORDONED_FOR: mark}
    return {"metadata": {"annotations": annotations}, "spec": {"unschedulable": unschedulable}}


def _is_cordoned(node: Json) -> bool:
    return bool(node.get("spec", {}).get("unschedulable"))


def _mark(node: Json) -> str | None:
    mark: str | None = (node["metadata"].get("annotations") or {}).get(names.CORDONED_FOR)
    return mark
