"""The rows of the maintenance decider."""

from __future__ import annotations

from dataclasses import dataclass, field

from podledger.deciders.frame.retry import Retry
from podledger.deciders.frame.tables import Store
from podledger.deciders.frame.wait import Wait


@dataclass(slots=True)
class Admission:
    """A slot given to a request whose status does not yet say Scheduled."""

    at_ms: int  # when it was given, or Scheduled was sent
    sent_version: int | None = None  # Scheduled may still be written while it has this version


@dataclass(slots=True)
class Eviction:
    sent: bool = False
    accepted: bool = False
    refusal: str | None = None
    retry_at_ms: int = 0


@dataclass(slots=True)
class DrainAttempt:
    began_at_ms: int
    generation: int
    total_pods: int
    eviction_pods: int


@dataclass(slots=True)
class Misfit:
    wait: Wait
    openings: int  # the queue's count when it was found


@dataclass(slots=True)
class RequestRow:
    phase: str = ""  # the last that was reported
    phase_since_ms: int = 0
    started_at_ms: int | None = None
    recovered_at_ms: int = 0  # when it last left RequestorFailed
    wait: Wait | None = None
    complaint: str | None = None  # the last Warning
    struck: bool = False  # it has counted towards a halt

    queued: bool = False  # nothing of its own holds it back
    points: dict[str, int] = field(default_factory=dict)  # by ranker
    not_before_ms: int = 0  # after a drain that was given up
    misfit: Misfit | None = None
    admission: Admission | None = None

    sent: bool = False
    retry: Retry | None = None
    surveyed: bool = False  # its node's pods have been listed live since the cordon
    uncordoned: bool = False
    attempt: DrainAttempt | None = None
    evictions: dict[str, Eviction] = field(default_factory=dict)  # by pod UID


@dataclass(slots=True)
class Chore:
    """A write under way to a node or the configuration."""

    sent: bool = False
    retry: Retry | None = None


@dataclass(slots=True)
class QueueRow:
    # The last valid values, which outlive the configuration.
    max_parallel: int | str = 1
    max_unavailable: int | str | None = None
    lifetime_ms: int = 3_600_000
    complaints: tuple[str, ...] = ()

    rival: str | None = None  # the Lease that the original operator holds
    passed_at_ms: int = 0  # the time by which the gates were last judged
    swept_at_ms: int = 0
    openings: int = 0  # changes that could have made room for a misfit
    next_start_ms: int | None = None  # as last reported
    starts_ms: list[int] = field(default_factory=list)  # the latest, as many as the rate allows
    last_move_ms: int = 0  # the last start or end
    strikes: list[str] = field(default_factory=list)  # nodes, since the last resume
    halted: str | None = None
    halt_is_stored: bool = False
    interrupted: dict[str, int] = field(default_factory=dict)  # when, by workload UID


class Tables:
    def __init__(self, store: Store) -> None:
        self.requests = store.table("maintenance.request", RequestRow)
        self.chores = store.table("maintenance.chore", Chore)
        self.queue = store.table("maintenance.queue", QueueRow)
