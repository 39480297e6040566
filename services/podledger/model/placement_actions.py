"""What placement may ask of a cluster. The subject of each command is what it writes to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from podledger.model.placement_views import GroupStatus


@dataclass(slots=True, kw_only=True)
class BindPod:
    type: Literal["bind_pod"] = "bind_pod"
    node: str
    version: int  # so any later write to the pod makes a binding that is on its way void


@dataclass(slots=True, kw_only=True)
class MarkUnschedulable:
    type: Literal["mark_unschedulable"] = "mark_unschedulable"
    version: int
    message: str
    nominated_node: str | None = None


@dataclass(slots=True, kw_only=True)
class PreemptPod:
    type: Literal["preempt_pod"] = "preempt_pod"
    message: str
    has_budget: bool  # then it is evicted, so that the API server itself guards the budget


@dataclass(slots=True, kw_only=True)
class WriteGroupStatus:
    type: Literal["write_group_status"] = "write_group_status"
    version: int
    status: GroupStatus


PlacementAction = BindPod | MarkUnschedulable | PreemptPod | WriteGroupStatus
