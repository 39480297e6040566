"""What the maintenance decider can ask of a cluster."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from podledger.model.maintenance_views import RequestStatus
from podledger.model.objects import Ref


@dataclass(slots=True, kw_only=True)
class WriteRequestStatus:
    type: Literal["write_request_status"] = "write_request_status"
    version: int
    status: RequestStatus


@dataclass(slots=True, kw_only=True)
class EditRequest:
    type: Literal["edit_request"] = "edit_request"
    version: int
    annotations: dict[str, str | None] = field(default_factory=dict)  # None removes one
    finalizers: tuple[str, ...] | None = None  # the whole new list
    owner: Ref | None = None  # a Node to add


@dataclass(slots=True, kw_only=True)
class RecordInitialState:
    """Reads the node live, and notes on the request whether someone else has cordoned it."""

    type: Literal["record_initial_state"] = "record_initial_state"
    version: int
    node: Ref


@dataclass(slots=True, kw_only=True)
class DeleteRequest:
    type: Literal["delete_request"] = "delete_request"
    version: int


@dataclass(slots=True, kw_only=True)
class Cordon:
    type: Literal["cordon"] = "cordon"
    node: Ref
    mark: str | None  # the request's UID, if the cordon is to be undone after it


@dataclass(slots=True, kw_only=True)
class Uncordon:
    """Never undoes a cordon that is marked for another request."""

    type: Literal["uncordon"] = "uncordon"
    node: Ref
    mark: str
    even_unmarked: bool = False  # the original operator leaves no mark


@dataclass(slots=True, kw_only=True)
class SetPendingTaint:
    type: Literal["set_pending_taint"] = "set_pending_taint"
    node: Ref
    present: bool


@dataclass(slots=True, kw_only=True)
class ListPods:
    """Lists a node's pods live. Any that the watch has yet to bring come before the result."""

    type: Literal["list_pods"] = "list_pods"
    node: Ref


@dataclass(slots=True, kw_only=True)
class EvictPod:
    type: Literal["evict_pod"] = "evict_pod"
    pod: Ref
    cordoned: Ref | None  # the node, if it must still be cordoned


@dataclass(slots=True, kw_only=True)
class MarkHalted:
    """Annotates the configuration, and creates it with these values if there is none."""

    type: Literal["mark_halted"] = "mark_halted"
    why: str
    max_parallel: int | str
    max_unavailable: int | str | None
    lifetime_ms: int


MaintenanceAction = (
    WriteRequestStatus
    | EditRequest
    | RecordInitialState
    | DeleteRequest
    | Cordon
    | Uncordon
    | SetPendingTaint
    | ListPods
    | EvictPod
    | MarkHalted
)
