"""Requests about a suspect node."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from podledger.connector.actions.nodes import change_node
from podledger.connector.actions.sender import NotSent, Sender
from podledger.connector.kinds import REQUEST
from podledger.model import names
from podledger.model.convert.metadata import Json
from podledger.model.events import Result
from podledger.model.health_actions import FileRepair, SetSuspectTaint
from podledger.model.health_names import CLEARED_AT, REQUESTOR, SUSPECT_TAINT, SUSPECTED_AT
from podledger.model.times import format_time
from podledger.model.views import Ref


async def set_suspect_taint(sender: Sender, taint: SetSuspectTaint) -> Result:
    return await change_node(sender, sender.command.subject, lambda node: taint_patch(node, taint))


async def file_repair(sender: Sender, repair: FileRepair) -> Result:
    may_write, node = sender.guard, sender.command.subject

    def guard() -> None:
        may_write()
        seen = sender.watcher.views.get(node.uid)
        taints = seen.taints if seen and seen.kind == "Node" else ()
        if not any(taint.key == SUSPECT_TAINT for taint in taints):
            raise NotSent("the node is not tainted")

    sender.guard = guard
    manifest = repair_manifest(node.name, repair)
    response = await sender.send("POST", REQUEST.path(repair.namespace), manifest)
    if response.status == 409:  # an earlier try got through
        return await sender.read(Ref(REQUEST.name, repair.namespace, repair.name, ""))
    return sender.done(REQUEST.name, response) if response.ok else sender.failed(response)


def taint_patch(node: Json, taint: SetSuspectTaint) -> Json | None:
    """A merge patch, or None if there is nothing to change."""
    old = node.get("spec", {}).get("taints") or []
    others = [each for each in old if each["key"] != SUSPECT_TAINT]
    mark = (node["metadata"].get("annotations") or {}).get(SUSPECTED_AT)
    time = None if taint.at_ms is None else format_time(taint.at_ms)
    if taint.present:
        if mark == time:
            return None
        taints = [*others, {"key": SUSPECT_TAINT, "effect": "NoSchedule"}]
        return {"metadata": {"annotations": {SUSPECTED_AT: time}}, "spec": {"taints": taints}}
    if mark is None and others == old:
        return None
    annotations = {SUSPECTED_AT: None, **({CLEARED_AT: time} if time else {})}
    return {"metadata": {"annotations": annotations}, "spec": {"taints": others or None}}


def repair_manifest(node: str, repair: FileRepair) -> Json:
    annotations = {names.URGENCY: str(repair.urgency), names.NEVER_COLLECT: "true"}
    spec: Json = {"requestorID": REQUESTOR, "nodeName": node, "cordon": True}
    if repair.drain:
        # A batch pod's scratch space is no reason to leave it on a faulty node.
        spec["drainSpec"] = {"deleteEmptyDir": True}
    return {
        "apiVersion": REQUEST.api_version,
        "kind": REQUEST.name,
        "metadata": {"name": repair.name, "annotations": annotations},
        "spec": spec,
    }


HEALTH_ACTIONS: dict[str, Callable[[Sender, Any], Awaitable[Result]]] = {
    "set_suspect_taint": set_suspect_taint,
    "file_repair": file_repair,
}
