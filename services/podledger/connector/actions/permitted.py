"""Holds commands to `connector.permit`. The bus is not trusted to say whose a command is."""

from __future__ import annotations

from podledger.model.commands import Command
from podledger.model.connector_policy import ConnectorPolicy

COMMANDS_OF: dict[str, frozenset[str]] = {
    "jobs": frozenset({"create_pod", "change_pod", "write_job_status", "read_job"}),
    "kubeflow": frozenset({"suspend_training_job"}),
    "maintenance": frozenset(
        {
            "write_request_status",
            "edit_request",
            "record_initial_state",
            "delete_request",
            "mark_halted",
            "cordon",
            "uncordon",
            "set_pending_taint",
            "list_pods",
            "evict_pod",
        }
    ),
    "placement": frozenset({"bind_pod", "mark_unschedulable", "preempt_pod", "write_group_status"}),
    "health": frozenset({"set_suspect_taint", "file_repair", "delete_request"}),
}


def objection_to(command: Command, policy: ConnectorPolicy) -> str | None:
    """Why this connector must not carry out the command, if it must not."""
    if policy.permit is None:
        return None
    decider, kind = command.decider, command.action.type
    # This also keeps a command from passing the brake under another decider's name.
    if kind not in COMMANDS_OF.get(decider, ()):
        return f"{kind} is not a command of the decider that it names"
    if not policy.permits(decider):
        return f"the setting connector.permit lacks {decider}, so {kind} is not allowed here"
    return None
