"""What the engine sends to a connector: commands for its cluster, and requests of its own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Discriminator

from podledger.model.health_actions import HealthAction
from podledger.model.maintenance_actions import MaintenanceAction
from podledger.model.placement_actions import PlacementAction
from podledger.model.views import JobStatus, Ref

COMMAND_LIFE_MS = 30_000  # from the event that causes a command to its deadline
LONGEST_SEND_MS = 15_000  # a command sent at its deadline has a result this much later


@dataclass(slots=True, kw_only=True)
class CreatePod:
    type: Literal["create_pod"] = "create_pod"
    name: str
    serial: int
    index: int | None = None
    index_failures: int | None = None  # set under backoffLimitPerIndex
    index_ignored_failures: int = 0
    avoid_nodes: tuple[str, ...] = ()


@dataclass(slots=True, kw_only=True)
class ChangePod:
    """`adopt` adds the owner and the finalizer, `disown` drops both, `release` the finalizer."""

    type: Literal["change_pod"] = "change_pod"
    change: Literal["adopt", "disown", "release", "delete"]
    pod: Ref
    version: int | None  # a precondition, unless no later state could alter the decision


@dataclass(slots=True, kw_only=True)
class WriteJobStatus:
    type: Literal["write_job_status"] = "write_job_status"
    version: int
    status: JobStatus


@dataclass(slots=True, kw_only=True)
class ReadJob:
    type: Literal["read_job"] = "read_job"


@dataclass(slots=True, kw_only=True)
class SuspendTrainingJob:
    type: Literal["suspend_training_job"] = "suspend_training_job"
    version: int
    why: str


Action = Annotated[
    CreatePod
    | ChangePod
    | WriteJobStatus
    | ReadJob
    | SuspendTrainingJob
    | MaintenanceAction
    | HealthAction
    | PlacementAction,
    Discriminator("type"),
]


@dataclass(slots=True, kw_only=True)
class Command:
    """Commands are unordered, and each gets one result."""

    type: Literal["command"] = "command"
    epoch: str
    id: int
    decider: str
    subject: Ref  # the object that it is for; the executor is fair between subjects
    action: Action
    deadline_ms: int  # never sent after this
    trace: str | None = None


@dataclass(slots=True, kw_only=True)
class Notice:
    """A Kubernetes Event to record. It has no result, and may be lost."""

    type: Literal["notice"] = "notice"
    epoch: str
    decider: str
    subject: Ref
    warning: bool
    reason: str
    message: str


@dataclass(slots=True, kw_only=True)
class Wake:
    """Asks for a tick at this time."""

    type: Literal["wake"] = "wake"
    epoch: str
    at_ms: int


@dataclass(slots=True, kw_only=True)
class Resync:
    """Asks the connector of this epoch to begin a new one."""

    type: Literal["resync"] = "resync"
    epoch: str
    why: str


@dataclass(slots=True, kw_only=True)
class Reject:
    """Tells a connector that it may not use this cluster name."""

    type: Literal["reject"] = "reject"
    epoch: str
    why: str


Message = Annotated[Command | Notice | Wake | Resync | Reject, Discriminator("type")]
