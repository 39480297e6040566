"""The requests behind each kind of command."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from podledger.connector.actions import health, jobs, kubeflow, nodes, placement, pods, requests
from podledger.connector.actions.permitted import objection_to
from podledger.connector.actions.sender import NotSent, Sender
from podledger.connector.kube.client import Unreachable
from podledger.model.convert import MalformedObject
from podledger.model.events import Result

ACTIONS: dict[str, Callable[[Sender, Any], Awaitable[Result]]] = {
    "create_pod": pods.create,
    "change_pod": pods.change,
    "write_job_status": jobs.write_status,
    "read_job": jobs.read,
    "suspend_training_job": kubeflow.suspend,
    "write_request_status": requests.write_status,
    "edit_request": requests.edit,
    "record_initial_state": requests.record_initial_state,
    "delete_request": requests.delete,
    "mark_halted": requests.mark_halted,
    "cordon": nodes.cordon,
    "uncordon": nodes.uncordon,
    "set_pending_taint": nodes.set_pending_taint,
    "list_pods": nodes.list_pods,
    "evict_pod": nodes.evict,
    "bind_pod": placement.bind,
    "mark_unschedulable": placement.mark_unschedulable,
    "preempt_pod": placement.preempt,
    "write_group_status": placement.write_group_status,
    **health.HEALTH_ACTIONS,
}


async def perform(sender: Sender) -> Result:
    command = sender.command
    if objection := objection_to(command, sender.watcher.policy.connector):
        return sender.refused("Denied", objection)
    try:
        sender.guard()
        return await ACTIONS[command.action.type](sender, command.action)
    except (NotSent, Unreachable, MalformedObject) as error:
        if sender.may_have_written:
            return sender.unknown(str(error))
        return NotSent(str(error)).result(command)
