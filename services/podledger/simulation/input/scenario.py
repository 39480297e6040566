"""What a scenario file may say."""

from __future__ import annotations

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Self

from pydantic import AwareDatetime, ConfigDict, Field, field_validator, model_validator

from podledger.model.durations import Duration
from podledger.model.maintenance_policy import Limit, SelectorText, Span
from podledger.model.policy import Policy
from podledger.model.section import Section
from podledger.simulation.input.values import (
    Count,
    FileName,
    Name,
    Quantity,
    Rate,
    Share,
    Shares,
    Sizes,
    Spans,
)

MOST_NODES = 10_000
MOST_ENTRIES = 1000
MOST_POLICIES = 8
LONGEST_RUN = timedelta(days=400)
DEFAULT_START = datetime(2026, 1, 5, 12, tzinfo=UTC)  # a Monday
Baseline = Literal["stock", "three-in-a-row"]


def _as_written(default: object) -> Any:
    """A default in the form that a scenario would give, which the schema then shows."""
    return Field(default)


class Part(Section):
    model_config = ConfigDict(validate_default=True, coerce_numbers_to_str=True)


class Sized(Part):
    name: Name
    cpu: Quantity = Field("1")
    memory: Quantity = Field("1Gi")
    gpus: Count = Field(0, le=1024)
    labels: dict[str, str] = Field({}, max_length=64)


class NodeGroup(Sized):
    """Nodes of one size, named NAME-1, NAME-2 and so on."""

    count: Count = Field(ge=1, le=MOST_NODES)
    cpu: Quantity = Field("32")
    memory: Quantity = Field("128Gi")
    rack_size: Count | None = Field(None, ge=1)
    """Gives each run of so many nodes a label `rack`, with the values NAME-1, NAME-2 and so on."""


class Bug(Part):
    share: Share
    """The share of the Jobs that have this bug."""
    fails: Shares = _as_written(1)
    """The chance that it fails an attempt, on any node."""
    after: Spans = _as_written(["10s", "30m"])
    """How long an attempt runs before it fails."""
    out_of_memory: bool = False
    """The pod is killed at its own memory limit, instead of exiting with code 1."""


class Workload(Sized):
    """A stream of Jobs."""

    count: Count = 0
    """Jobs that arrive at the start."""
    per_day: Rate = 0
    """Jobs that arrive at random afterwards."""
    warm_start: bool = False
    """Begin with the Jobs that would be running if they had always arrived at that rate."""
    runs_for: Spans = _as_written("1h")
    trace: FileName | None = None
    """An openb pod list, from which each Job draws its cpu, memory, gpus and runs_for."""
    pods: Sizes = _as_written(1)
    gang: bool = False
    """Its pods start work together, and one's failure fails them all."""
    retries: Count = Field(6, le=100)
    """The backoffLimit. A gang's limit lets it restart whole so many times."""
    node_selector: SelectorText = ""
    bugs: tuple[Bug, ...] = Field((), max_length=16)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.count or self.per_day):
            raise ValueError("needs count or per_day")
        if self.trace and (both := self.model_fields_set & {"cpu", "memory", "gpus", "runs_for"}):
            raise ValueError(f"the trace gives {min(both)}; leave out one of the two")
        if sum(bug.share for bug in self.bugs) > 1 + 1e-9:
            raise ValueError("the shares of its bugs add up to more than 100%")
        return self


class Service(Sized):
    """Pods that run for ever, and are replaced when evicted."""

    replicas: Count = Field(ge=1, le=10_000)
    max_unavailable: Limit | None = None
    """Gives it a PodDisruptionBudget."""
    node_selector: SelectorText = ""


class OnNodes(Part):
    nodes: tuple[str, ...] = Field((), max_length=MOST_NODES)
    """Nodes by name."""
    selector: SelectorText = ""
    """Nodes by label. With neither this nor `nodes`, all of them."""


class Fault(OnNodes):
    """A node stays Ready and fails pods. Give one of `at`, `per_day` and `trace`."""

    at: Duration | None = None
    """It begins on all of these nodes, so long after the start."""
    per_day: Rate | None = None
    """So many begin each day, each on one of these nodes."""
    trace: FileName | None = None
    """An InfiniteHBD fault trace, which gives the times. Its servers are dealt to these nodes."""
    skip: Duration = _as_written("0s")
    """How far into the trace the simulation starts."""
    lasts: Spans = _as_written("1d")
    fails: Shares = _as_written(1)
    """The share of the node's pods that it fails."""
    after: Spans = _as_written(["5s", "5m"])
    """How long such a pod survives."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(each is not None for each in (self.at, self.per_day, self.trace)) != 1:
            raise ValueError("needs exactly one of at, per_day and trace")
        if self.trace and "lasts" in self.model_fields_set:
            raise ValueError("the trace says how long each fault lasts; leave out lasts")
        if self.skip and not self.trace:
            raise ValueError("skip needs a trace")
        return self


class Request(OnNodes):
    """One NodeMaintenance for each of these nodes."""

    at: Duration = _as_written("0s")
    takes: Spans = _as_written("30m")
    """From Ready until the requestor deletes it."""
    requestor: str = Field("rollout", min_length=1, max_length=253)
    wait_for: SelectorText | None = None
    """Wait until the pods that match have finished."""
    drain: bool = True
    force: bool = False
    """Evict pods that have no controller."""
    delete_empty_dir: bool = False
    """Evict pods that have an emptyDir volume."""


class Maintenance(Part):
    max_parallel: Limit | None = None
    """The configuration's maxParallelOperations: by default the dump's, or 1."""
    max_unavailable: Limit | None = None
    """Its maxUnavailable: by default the dump's, or none."""
    requests: tuple[Request, ...] = Field((), max_length=MOST_ENTRIES)


class Contender(Part):
    """A policy to compare: a baseline, or a name with settings."""

    name: str | None = Field(None, min_length=1, max_length=40)
    baseline: Baseline | None = None
    settings: Policy = Field(default_factory=Policy)
    """As in the file given to `podledger run --config`."""

    @property
    def title(self) -> str:
        return self.name or self.baseline or ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.title:
            raise ValueError("needs a name or a baseline")
        if self.baseline and "settings" in self.model_fields_set:
            raise ValueError("a baseline takes no settings")
        return self


class Scenario(Part):
    duration: Span
    start: AwareDatetime | None = None
    """By default a Monday at noon UTC, or the full hour after the newest object of the dump."""
    dump: tuple[FileName, ...] = Field((), max_length=64)
    """Files written by `kubectl get -o yaml` or `-o json`."""
    dumped_jobs_run_for: Spans | None = None
    """How much longer the dump's batch pods run. By default they do not finish."""
    nodes: tuple[NodeGroup, ...] = Field((), max_length=MOST_ENTRIES)
    workloads: tuple[Workload, ...] = Field((), max_length=MOST_ENTRIES)
    services: tuple[Service, ...] = Field((), max_length=MOST_ENTRIES)
    faults: tuple[Fault, ...] = Field((), max_length=MOST_ENTRIES)
    maintenance: Maintenance = Field(default_factory=Maintenance)
    inspection: Span = _as_written("4h")
    """The least time for which a node that was taken out as faulty stays out."""
    ready_after: Duration = _as_written("30s")
    """How long a service's pod takes to turn Ready."""
    policies: tuple[Contender, ...] = Field(min_length=1, max_length=MOST_POLICIES)

    @field_validator("dump", mode="before")
    @classmethod
    def _accept_one(cls, dump: object) -> object:
        return [dump] if isinstance(dump, str) else dump

    @field_validator("duration")
    @classmethod
    def _check_duration(cls, duration: timedelta) -> timedelta:
        if duration > LONGEST_RUN:
            raise ValueError(f"may be at most {LONGEST_RUN.days}d")
        return duration

    @field_validator("start")
    @classmethod
    def _check_start(cls, start: datetime | None) -> datetime | None:
        if start and not 2000 <= start.year < 2200:
            raise ValueError("must be in the years 2000 to 2199")
        return start

    @field_validator("nodes", "workloads", "services", "policies")
    @classmethod
    def _check_names(cls, entries: tuple[Sized | Contender, ...]) -> object:
        names = Counter(
            each.title if isinstance(each, Contender) else each.name for each in entries
        )
        if twice := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"two are named {twice[0]!r}")
        return entries

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.nodes or self.dump):
            raise ValueError("needs nodes or a dump")
        return self
