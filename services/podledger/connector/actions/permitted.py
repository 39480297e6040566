"""Holds commands to `connector.permit`, and each to the kinds of object that it is meant for.

The bus is not trusted to say whose a command is, nor with what goes into a request's path.
"""

from __future__ import annotations

from collections.abc import Iterator

from podledger.connector.kinds import POD_GROUPS
from podledger.model.commands import Command
from podledger.model.connector_policy import ConnectorPolicy
from podledger.model.views import Ref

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

# Other commands leave their subject out of the path, or look it up among the watcher's views.
SUBJECTS_OF: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(
        ("write_request_status", "edit_request", "record_initial_state", "delete_request"),
        ("NodeMaintenance",),
    ),
    **dict.fromkeys(("bind_pod", "mark_unschedulable", "preempt_pod"), ("Pod",)),
    **dict.fromkeys(("set_suspect_taint", "file_repair"), ("Node",)),
    "evict_pod": ("NodeMaintenance",),
    "mark_halted": ("MaintenanceOperatorConfig",),
    "write_group_status": tuple(kind.name for kind in POD_GROUPS),
}
KIND_IN_FIELD = {"pod": "Pod", "node": "Node"}


def objection_to(command: Command, policy: ConnectorPolicy) -> str | None:
    """Why this connector must not carry out the command, if it must not."""
    decider, kind = command.decider, command.action.type
    for target, kinds in _targets(command):
        if not can_name(target, kinds):
            return f"{kind} must name one {' or '.join(kinds)}"
    if policy.permit is None:
        return None
    # This also keeps a command from passing the brake under another decider's name.
    if kind not in COMMANDS_OF.get(decider, ()):
        return f"{kind} is not a command of the decider that it names"
    if not policy.permits(decider):
        return f"the setting connector.permit lacks {decider}, so {kind} is not allowed here"
    return None


def can_name(ref: Ref, kinds: tuple[str, ...]) -> bool:
    """Whether its path is that of one object of these kinds, and not a list or a subresource."""
    parts = (ref.name,) if ref.kind == "Node" else (ref.namespace, ref.name)
    return ref.kind in kinds and all(
        part not in ("", ".", "..") and "/" not in part for part in parts
    )


def _targets(command: Command) -> Iterator[tuple[Ref, tuple[str, ...]]]:
    action = command.action
    if kinds := SUBJECTS_OF.get(action.type):
        yield command.subject, kinds
    for field, kind in KIND_IN_FIELD.items():
        if isinstance(target := getattr(action, field, None), Ref):
            yield target, (kind,)
    if action.type == "create_pod":
        yield Ref("Pod", command.subject.namespace, action.name, ""), ("Pod",)
    if action.type == "file_repair":
        yield Ref("NodeMaintenance", action.namespace, action.name, ""), ("NodeMaintenance",)
