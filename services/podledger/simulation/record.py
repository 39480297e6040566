"""What really happened in one run. The deciders see none of it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from podledger.simulation.plan import PlannedFault, PlannedRequest


@dataclass(slots=True, eq=False)
class FaultRecord:
    fault: PlannedFault
    touched: set[str] = field(default_factory=set)  # Jobs that had a pod there meanwhile
    hurt: set[str] = field(default_factory=set)  # those of which it failed one
    pods_failed: int = 0
    found_at_ms: int | None = None


@dataclass(slots=True)
class Alarm:
    node: str
    at_ms: int
    is_true: bool  # the node was faulty at that moment
    message: str


@dataclass(slots=True)
class Outage:
    """A time for which a node was kept from new work because it was thought faulty."""

    node: str
    began_at_ms: int
    ended_at_ms: int | None = None


@dataclass(slots=True)
class RequestRecord:
    planned: PlannedRequest
    started_at_ms: int | None = None
    ready_at_ms: int | None = None
    done_at_ms: int | None = None
    phase: str = "Pending"
    waits_for: str = ""


@dataclass(slots=True)
class Eviction:
    at_ms: int
    node: str
    namespace: str
    pod: str
    owner: str | None  # as Kind/name
    lost_gpu_ms: int  # the work of a batch pod, since it started


@dataclass
class Record:
    jobs: Counter[str] = field(default_factory=Counter)  # submitted, and by how they ended
    pods: int = 0  # that Jobs created
    lost_gpu_ms: int = 0  # of attempts that a fault ended
    faults: list[FaultRecord] = field(default_factory=list)
    alarms: list[Alarm] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)
    requests: list[RequestRecord] = field(default_factory=list)
    evictions: list[Eviction] = field(default_factory=list)
    series: dict[str, list[int]] = field(default_factory=dict)
    unplaced: list[str] = field(default_factory=list)  # pods with no node at the end
    events: int = 0
