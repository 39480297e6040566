"""Requests that bind pods, say why they wait, and make room for them."""

from __future__ import annotations

from podledger.connector.actions.nodes import send_eviction
from podledger.connector.actions.pods import STRATEGIC_PATCH
from podledger.connector.actions.sender import Sender
from podledger.connector.kinds import path_of
from podledger.connector.kube.client import MERGE_PATCH
from podledger.model.convert.metadata import Json
from podledger.model.events import Result
from podledger.model.placement_actions import (
    BindPod,
    MarkUnschedulable,
    PreemptPod,
    WriteGroupStatus,
)
from podledger.model.times import format_time


async def bind(sender: Sender, bind: BindPod) -> Result:
    pod = sender.command.subject
    binding = {
        "metadata": {"name": pod.name, "uid": pod.uid, "resourceVersion": str(bind.version)},
        "target": {"kind": "Node", "name": bind.node},
    }
    return await sender.conclude(await sender.send("POST", f"{path_of(pod)}/binding", binding), pod)


async def mark_unschedulable(sender: Sender, mark: MarkUnschedulable) -> Result:
    pod, now = sender.command.subject, _now(sender)
    condition = {
        "type": "PodScheduled",
        "status": "False",
        "reason": "Unschedulable",
        "message": mark.message,
        "lastProbeTime": now,  # so that even the same message gives the pod a new version
    }
    known = sender.watcher.views.get(pod.uid)
    if not (known and known.kind == "Pod" and known.conditions.get("PodScheduled") == "False"):
        condition["lastTransitionTime"] = now
    patch = {
        "metadata": {"uid": pod.uid, "resourceVersion": str(mark.version)},
        "status": {"conditions": [condition], "nominatedNodeName": mark.nominated_node},
    }
    response = await sender.send("PATCH", f"{path_of(pod)}/status", patch, STRATEGIC_PATCH)
    return await sender.conclude(response, pod)


async def preempt(sender: Sender, preempt: PreemptPod) -> Result:
    pod = sender.command.subject
    if preempt.has_budget:
        return await send_eviction(sender, pod)
    condition = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "PreemptionByScheduler",
        "message": preempt.message,
        "lastTransitionTime": _now(sender),
    }
    patch = {"metadata": {"uid": pod.uid}, "status": {"conditions": [condition]}}
    response = await sender.send("PATCH", f"{path_of(pod)}/status", patch, STRATEGIC_PATCH)
    if response.ok:
        response = await sender.send("DELETE", path_of(pod), {"preconditions": {"uid": pod.uid}})
    return await sender.conclude(response, pod)


async def write_group_status(sender: Sender, write: WriteGroupStatus) -> Result:
    group, new = sender.command.subject, write.status
    current = await sender.send("GET", path_of(group))
    if not current.ok:
        return sender.failed(current)
    old = current.body.get("status") or {}
    status: Json = {"phase": new.phase, "running": new.running}
    status |= {"succeeded": new.succeeded, "failed": new.failed}
    if new.phase != "Pending" and not old.get("scheduleStartTime"):
        status["scheduleStartTime"] = _now(sender)
    if group.kind == "GodelPodGroup" and new.phase != old.get("phase"):
        others = [each for each in old.get("conditions") or () if each.get("phase") != new.phase]
        entered = {"phase": new.phase, "status": "True", "lastTransitionTime": _now(sender)}
        status["conditions"] = [*others, entered]
    patch = {
        "metadata": {"uid": group.uid, "resourceVersion": str(write.version)},
        "status": status,
    }
    response = await sender.send("PATCH", f"{path_of(group)}/status", patch, MERGE_PATCH)
    if not response.ok:
        return await sender.conclude(response, group)
    view = sender.watcher.take_answer(group.kind, response.body)
    return Result(command=sender.command.id, outcome="done", view=view)


def _now(sender: Sender) -> str:
    return format_time(sender.client.clock.now_ms())
