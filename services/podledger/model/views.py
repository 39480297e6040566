"""Slim views of Kubernetes objects: only what deciders read, and never env values or templates.

A view is never changed once made. Two views are equal if they differ only in `version`.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Literal, get_args

from pydantic import Discriminator

from podledger.model.demands import Amounts, SharedDemands
from podledger.model.maintenance_views import (
    BudgetView,
    ConfigView,
    DaemonSetView,
    LeaseView,
    RequestView,
)
from podledger.model.names import MANAGED_BY
from podledger.model.objects import ObjectView as ObjectView
from podledger.model.objects import Owner as Owner
from podledger.model.objects import Ref as Ref
from podledger.model.placement_views import PlacementView
from podledger.model.selectors import Selector


@dataclass(slots=True)
class Termination:
    exit_code: int
    reason: str | None = None
    finished_at_ms: int | None = None


@dataclass(slots=True)
class Container:
    """One container's status."""

    name: str
    role: Literal["main", "init", "sidecar"]
    restarts: int = 0
    exit_code: int | None = None  # set once it has terminated
    reason: str | None = None
    finished_at_ms: int | None = None
    last: Termination | None = None  # how its previous run ended
    has_memory_limit: bool = False  # set only if it, or its previous run, was OOM-killed


@dataclass(slots=True)
class Disruption:
    reason: str
    message: str
    at_ms: int | None


@dataclass(slots=True, kw_only=True)
class PodView(ObjectView):
    kind: Literal["Pod"] = "Pod"
    labels: dict[str, str] = field(default_factory=dict)
    node: str | None = None
    phase: str = "Pending"
    reason: str | None = None
    conditions: dict[str, str] = field(default_factory=dict)  # the status of each type
    ready_changed_at_ms: int | None = None
    disruption: Disruption | None = None
    containers: tuple[Container, ...] = ()  # regular ones first
    tracked: bool = False  # has the tracking finalizer
    serial: int | None = None  # set on pods that podledger created (from 1) or adopted (0)
    index: int | None = None
    index_failures: int = 0
    index_ignored_failures: int = 0
    restart_policy: str | None = None  # None where a log does not say
    started_at_ms: int | None = None  # when the kubelet took it on
    gpus: int | None = None
    mirror: bool = False  # of a static pod
    has_empty_dir: bool = False
    requests: tuple[str, ...] = ()  # the names of the resources that its regular containers request
    gang: str | None = None  # the name of its pod group, in any scheduler's spelling
    # These three are set only under Policy.fits_pods, and not on a finished pod outside a gang.
    demands: SharedDemands | None = None
    unschedulable: str | None = None  # the message of its PodScheduled condition
    nominated_node: str | None = None

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def ready(self) -> bool:
        return self.conditions.get("Ready") == "True"

    @property
    def job_uid(self) -> str | None:
        owner = self.owner
        if owner and owner.kind == "Job" and owner.api_version == "batch/v1":
            return owner.uid
        return None


@dataclass(slots=True)
class FailureRule:
    action: str
    container: str | None = None
    operator: str | None = None  # of onExitCodes
    exit_codes: tuple[int, ...] = ()
    conditions: tuple[tuple[str, str], ...] = ()  # of onPodConditions: type and status


@dataclass(slots=True)
class SuccessRule:
    indexes: str | None = None
    count: int | None = None


@dataclass(slots=True, kw_only=True)
class JobSpec:
    managed_by: str | None = None
    selector: Selector = field(default_factory=Selector)
    parallelism: int = 1
    completions: int | None = None
    indexed: bool = False
    suspend: bool = False
    backoff_limit: int = 6
    backoff_limit_per_index: int | None = None
    max_failed_indexes: int | None = None
    deadline_ms: int | None = None
    restart_policy: str = "Never"
    replaces_terminating: bool = True  # podReplacementPolicy is TerminatingOrFailed
    failure_rules: tuple[FailureRule, ...] = ()
    success_rules: tuple[SuccessRule, ...] = ()


@dataclass(slots=True)
class Condition:
    type: str
    status: str
    reason: str = ""
    message: str = ""
    changed_at_ms: int | None = None
    probed_at_ms: int | None = None


@dataclass(slots=True, kw_only=True)
class JobStatus:
    started_at_ms: int | None = None
    completed_at_ms: int | None = None
    active: int = 0
    ready: int | None = None
    terminating: int | None = None
    succeeded: int = 0
    failed: int = 0
    uncounted_succeeded: tuple[str, ...] = ()
    uncounted_failed: tuple[str, ...] = ()
    completed_indexes: str = ""
    failed_indexes: str | None = None
    conditions: tuple[Condition, ...] = ()
    next_attempt: str | None = None  # an annotation, but written with the status
    refunds: str | None = None  # an annotation too

    def condition(self, kind: str, status: str = "True") -> Condition | None:
        for condition in self.conditions:
            if condition.type == kind and condition.status == status:
                return condition
        return None

    @property
    def finished(self) -> bool:
        return bool(self.conditions and (self.condition("Complete") or self.condition("Failed")))


@dataclass(slots=True)
class Finding:
    kind: Literal["warning", "advice"]  # the API server's, or ours
    code: str
    text: str


@dataclass(slots=True, kw_only=True)
class JobView(ObjectView):
    kind: Literal["Job"] = "Job"
    generation: int = 1
    annotations: dict[str, str] = field(default_factory=dict)  # those that people set for us
    spec: JobSpec
    status: JobStatus
    findings: tuple[Finding, ...] = ()  # added by lint.live.with_findings
    lint_key: int | None = field(default=None, compare=False)  # a digest of what was linted

    @property
    def managed(self) -> bool:
        return self.spec.managed_by == MANAGED_BY


@dataclass(slots=True)
class Taint:
    key: str
    value: str
    effect: str
    added_at_ms: int | None = None


@dataclass(slots=True)
class NodeCondition:
    status: str
    reason: str = ""
    changed_at_ms: int | None = None


@dataclass(slots=True, kw_only=True)
class NodeView(ObjectView):
    kind: Literal["Node"] = "Node"
    labels: dict[str, str] = field(default_factory=dict)
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()
    conditions: dict[str, NodeCondition] = field(default_factory=dict)  # by type
    provider_id: str | None = None
    cordoned_for: str | None = None  # the UID of the request that podledger cordoned it for
    system_uuid: str | None = None
    annotations: dict[str, str] = field(default_factory=dict)  # those under podledger.io/
    # These two are set only under Policy.fits_pods.
    allocatable: Amounts = field(default_factory=dict)
    avoids: tuple[str, ...] = ()  # the UIDs of controllers whose pods it would rather not run

    @property
    def ready(self) -> bool:
        return "Ready" in self.conditions and self.conditions["Ready"].status == "True"


TrainingKind = Literal["TFJob", "PyTorchJob", "XGBoostJob", "PaddleJob", "MPIJob", "JAXJob"]
TRAINING_KINDS: tuple[TrainingKind, ...] = get_args(TrainingKind)


@dataclass(slots=True, kw_only=True)
class TrainingJobView(ObjectView):
    """One of the kubeflow.org/v1 kinds."""

    kind: TrainingKind
    backoff_limit: int | None = None
    restarting_roles: tuple[str, ...] = ()  # replica types whose restarts count, in lower case
    suspend: bool = False
    suspended_by_us: bool = False  # now or earlier
    finished: bool = False


# A new kind goes here, in convert.CONVERTERS, in deciders.frame.facts and in connector.kinds.
View = Annotated[
    PodView
    | JobView
    | NodeView
    | TrainingJobView
    | RequestView
    | ConfigView
    | DaemonSetView
    | BudgetView
    | LeaseView
    | PlacementView,
    Discriminator("kind"),
]
