"""The rows of the jobs decider."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from podledger.deciders.frame.retry import Retry
from podledger.deciders.frame.tables import Store
from podledger.deciders.frame.wait import Wait
from podledger.model.indexes import IndexSet
from podledger.model.views import Ref

MOST_UNREPLACED = 32  # the earliest are kept: the first failure is the one that people look for

Outcome = Literal[
    "succeeded",
    "failed",
    "ignored",  # by podFailurePolicy: it delays the next attempt, but uses no retry
    "forgiven",  # a disruption: no delay and no retry
    "excused",  # removed on purpose, or already accounted for
    "unknown",  # it ended while nobody watched
]


@dataclass(slots=True)
class Backoff:
    """The failures since the last success."""

    failures: int
    failed_at_ms: int
    cause: str


@dataclass(slots=True)
class TracedFailure:
    """A failure whose trace goes on with the create that replaces its pod."""

    trace: str
    failed_at_ms: int
    index: int | None


@dataclass(slots=True)
class Failure:
    pod_uid: str
    pod: str
    node: str
    finished_at_ms: int
    refundable: bool  # it used a retry, and may be the node's doing


@dataclass(slots=True)
class Trail:
    job_uid: str
    index: int | None
    failures: tuple[Failure, ...] = ()  # the latest, in order of finishing


@dataclass(slots=True)
class Verdict:
    failed: bool
    reason: str
    message: str
    at_ms: int


@dataclass(slots=True)
class JobRow:
    succeeded: int = 0
    failed: int = 0
    unknown: int = 0
    completed_indexes: IndexSet = field(default_factory=IndexSet)
    failed_indexes: IndexSet = field(default_factory=IndexSet)
    started_at_ms: int | None = None  # None while suspended
    backoff: Backoff | None = None
    unreplaced: tuple[TracedFailure, ...] = ()  # under backoffLimitPerIndex, pod rows hold these
    refunds: dict[str, int | None] = field(default_factory=dict)  # the index of each pod, by UID
    fatal_failure: str | None = None  # the message of the first FailJob match
    verdict: Verdict | None = None
    wait: Wait | None = None
    complaints: tuple[str, ...] = ()  # about its annotations, already made
    reported_generation: int = 0
    reported_verdict: str | None = None  # its reason
    reported_counts: tuple[int, int, int] = (0, 0, 0)
    reported_status: tuple[str, int, int] | None = None  # of a shadowed Job: state and counts

    last_serial: int = 0
    create_window: int = 1  # creates allowed in flight: one more for each that succeeds
    create_retry: Retry | None = None
    create_refusal: str | None = None
    status_sent: bool = False
    status_due_at_ms: int | None = None
    status_retry: Retry | None = None
    keeps_start_time: bool = False  # this API server refuses a new startTime on resume


@dataclass(slots=True)
class PodRow:
    job_uid: str
    outcome: Outcome | None = None  # set once in an epoch
    finished_at_ms: int | None = None  # set once ever, as the outcome enters the backoff record
    doomed: bool = False  # the controller removes it, so its end is no failure
    awaits_replacement: bool = False  # it carries its index's failure counts
    swept: bool = False  # its part was settled by the Job's verdict, and falls with that
    counted: bool = False  # the Job's status has its outcome
    sent: bool = False
    retry: Retry | None = None
    trace: str | None = None  # of its outcome


@dataclass(slots=True)
class Slot:
    """A pod that was asked for and has not been seen."""

    job_uid: str
    serial: int
    name: str
    index: int | None
    sent: bool = False
    unsure: bool = False  # an earlier create may yet take effect, so the name must be kept

    @property
    def key(self) -> str:
        return f"{self.job_uid}/{self.serial}"


@dataclass(slots=True)
class Errand:
    """Work on a pod that is in no Job's roster, or the live read of a Job that is not known."""

    need: Literal["adopt", "disown", "release", "read"]
    subject: Ref
    owner_is_gone: bool = False  # proven by a live read
    sent: bool = False
    retry: Retry | None = None


class Tables:
    def __init__(self, store: Store) -> None:
        self.jobs = store.table("jobs.job", JobRow)
        self.pods = store.table("jobs.pod", PodRow)
        self.slots = store.table("jobs.slot", Slot)
        self.errands = store.table("jobs.errand", Errand)
