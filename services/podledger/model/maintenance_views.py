"""Views of the kinds that only node maintenance reads."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from podledger.model.objects import ObjectView
from podledger.model.selectors import Selector


@dataclass(slots=True)
class WaitSpec:
    selector: str = ""
    timeout_ms: int = 0  # 0 is for ever


@dataclass(slots=True)
class DrainSpec:
    force: bool = False
    delete_empty_dir: bool = False
    selector: str = ""
    timeout_ms: int = 300_000
    filters: tuple[str | None, ...] = ()  # None for an entry that has no regular expression


@dataclass(slots=True)
class RequestCondition:
    type: str
    status: str
    reason: str = ""
    message: str = ""
    changed_at_ms: int | None = None
    generation: int | None = None


@dataclass(slots=True)
class DrainStatus:
    total_pods: int
    eviction_pods: int
    progress: int
    waiting_for: tuple[str, ...] = ()


@dataclass(slots=True)
class RequestStatus:
    conditions: tuple[RequestCondition, ...] = ()
    waiting_for: tuple[str, ...] = ()
    drain: DrainStatus | None = None

    def condition(self, kind: str) -> RequestCondition | None:
        return next((each for each in self.conditions if each.type == kind), None)


@dataclass(slots=True, kw_only=True)
class RequestView(ObjectView):
    kind: Literal["NodeMaintenance"] = "NodeMaintenance"
    generation: int = 1
    requestor: str
    node: str
    additional_requestors: tuple[str, ...] = ()
    cordon: bool = True
    wait: WaitSpec | None = None
    drain: DrainSpec | None = None
    finalizers: tuple[str, ...] = ()
    owned_by_node: bool = False
    annotations: dict[str, str]  # those of the maintenance API, and ours
    status: RequestStatus


@dataclass(slots=True, kw_only=True)
class ConfigView(ObjectView):
    kind: Literal["MaintenanceOperatorConfig"] = "MaintenanceOperatorConfig"
    max_parallel: int | str = 1
    max_unavailable: int | str | None = None
    lifetime_ms: int = 3_600_000
    halted: str | None = None


@dataclass(slots=True, kw_only=True)
class DaemonSetView(ObjectView):
    kind: Literal["DaemonSet"] = "DaemonSet"


@dataclass(slots=True, kw_only=True)
class BudgetView(ObjectView):
    kind: Literal["PodDisruptionBudget"] = "PodDisruptionBudget"
    allowed: int = 0
    selector: Selector | None = None  # None matches no pod
    disrupted: tuple[str, ...] = ()  # the names of pods that `allowed` has already paid for


@dataclass(slots=True, kw_only=True)
class LeaseView(ObjectView):
    kind: Literal["Lease"] = "Lease"
    held_until_ms: int = 0
