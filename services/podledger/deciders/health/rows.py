"""What the health decider remembers. Nodes go by name, which is all that a pod says of them."""

from __future__ import annotations

from dataclasses import dataclass, field

from podledger.deciders.frame.retry import Retry
from podledger.model.views import Ref


@dataclass(slots=True)
class Record:
    """A node's running totals. Each of its failures holds them as they were just before it."""

    last_ms: int
    credit_days: float  # time that has passed and not yet been given to an attempt as its weight
    identity: str | None = None
    succeeded: int = 0
    gpu_succeeded: int = 0
    failed: int = 0
    lost_gpu_hours: float = 0.0
    cleared_at_ms: int | None = None
    repaired_at_ms: int | None = None  # when it was last cleared of a suspicion


@dataclass(slots=True, kw_only=True)
class Failure:
    node: str
    number: int  # among the node's failures
    workload: str
    owner: Ref
    pod: str
    at_ms: int
    ran_ms: int
    gpus: bool
    rejected: bool  # by the kubelet, through no fault of the pod's
    share: float  # less than 1 where members of a gang failed together
    weight_days: float  # of the hypothesis that a fault began here
    outage: float
    succeeded_before: int
    gpu_succeeded_before: int
    lost_gpu_hours_before: float
    # What the workload did on other nodes, just before and since.
    failed_on: list[str]
    succeeded_elsewhere: int
    later_outcomes: int = 0


@dataclass(slots=True)
class Workload:
    last_ms: int
    opening: tuple[int, int] = (0, 0)  # failures and successes among its first outcomes
    recent: list[tuple[str, bool]] = field(default_factory=list)  # node, and whether it failed
    open_failures: list[str] = field(default_factory=list)  # those that later outcomes revise
    settled_ms: int = 0  # a gang's pods from before this belong to a run that has been counted


@dataclass(slots=True, kw_only=True)
class Suspicion:
    node: Ref
    since_ms: int
    from_ms: int  # the first failure that is laid on the node
    failed_before: int = 0  # the node's totals just before that
    lost_gpu_hours_before: float = 0.0
    urgency: int = 0
    request_name: str
    state: str = "Reported"  # or Held, by the cap, or Tainted, as soon as that is decided
    taint_seen: bool = False
    request_uid: str | None = None  # once seen


@dataclass(slots=True)
class Errand:
    """The one command in flight for a node, or the pause after one that failed."""

    command: int | None = None
    retry: Retry | None = None
