"""The last known state of every object. The engine writes it and deciders read it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic, TypeVar, get_args

from podledger.deciders.frame.tables import Store, Table
from podledger.model.demands import GroupKind
from podledger.model.maintenance_views import (
    BudgetView,
    ConfigView,
    DaemonSetView,
    LeaseView,
    RequestView,
)
from podledger.model.placement_views import (
    ClaimView,
    NamespaceView,
    PodGroupView,
    PriorityClassView,
    VolumeView,
)
from podledger.model.views import (
    TRAINING_KINDS,
    JobView,
    NodeView,
    ObjectView,
    PodView,
    TrainingJobView,
)

Kind = TypeVar("Kind", bound=ObjectView)


@dataclass(slots=True)
class Known(Generic[Kind]):
    view: Kind
    epoch: str  # the last that saw it
    gone_at_ms: int | None = None  # set on a tombstone

    @property
    def gone(self) -> bool:
        return self.gone_at_ms is not None


class Facts:
    """By UID. Rows of a kind that could not be listed stay, with the epoch that last saw them."""

    def __init__(self, store: Store) -> None:
        self.by_kind: dict[str, Table[Known[Any]]] = {}

        def table(kind: str, row_type: type[Known[Kind]]) -> Table[Known[Kind]]:
            self.by_kind[kind] = store.table(kind, row_type)
            return self.by_kind[kind]

        self.jobs = table("Job", Known[JobView])
        self.pods = table("Pod", Known[PodView])
        self.nodes = table("Node", Known[NodeView])
        self.requests = table("NodeMaintenance", Known[RequestView])
        self.configs = table("MaintenanceOperatorConfig", Known[ConfigView])
        self.daemon_sets = table("DaemonSet", Known[DaemonSetView])
        self.budgets = table("PodDisruptionBudget", Known[BudgetView])
        self.leases = table("Lease", Known[LeaseView])
        self.priority_classes = table("PriorityClass", Known[PriorityClassView])
        self.claims = table("PersistentVolumeClaim", Known[ClaimView])
        self.volumes = table("PersistentVolume", Known[VolumeView])
        self.namespaces = table("Namespace", Known[NamespaceView])
        self.pod_groups: dict[str, Table[Known[PodGroupView]]] = {
            kind: table(kind, Known[PodGroupView]) for kind in get_args(GroupKind)
        }
        self.training_jobs: dict[str, Table[Known[TrainingJobView]]] = {
            kind: table(kind, Known[TrainingJobView]) for kind in TRAINING_KINDS
        }
