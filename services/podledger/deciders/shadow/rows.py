"""The rows of the shadow decider."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from podledger.deciders.frame.tables import Store

Aspect = Literal["verdict", "counts", "timing", "pods"]


@dataclass(slots=True)
class Difference:
    reason: str
    aspect: Aspect
    ours: str
    theirs: str
    message: str
    explained_by: str | None = None
    pod: str | None = None


@dataclass(slots=True)
class Suspicion:
    """A difference seen in the pods' watch, which the Jobs' watch may yet clear up."""

    difference: Difference
    at_ms: int
    gave_up_waiting: bool = False  # the controller began a backoff and did not finish it


@dataclass(slots=True)
class Pace:
    """The backoff by the stock controller's rules, and how far its batching leaves it in doubt."""

    ends_at_ms: int = 0  # with a limit per index, the last to end
    unsure: bool = False  # outcomes since the last success may have been missed
    failure_seen_at_ms: int = 0
    success_seen_at_ms: int = 0
    success_finished_at_ms: int = 0
    burst: int = 0  # failures seen in quick succession
    burst_finished_at_ms: int = 0
    fewer: int = 0  # failures in our streak that stock may have dropped
    more: int = 0  # failures that we dropped and stock may have kept


@dataclass(slots=True)
class CaseRow:
    watched_since_ms: int
    stage: Literal["open", "compared", "left-out"] = "open"
    changed_at_ms: int = 0
    spec_changed_at_ms: int = 0
    review_at_ms: int | None = None
    saw_running: bool = False  # so the kubelets' reports reach us
    on_their_way: int = 0  # pods that were rightly called for, and may arrive after a new obstacle
    races: int = 0  # pods that ended so near a decision that stock may have counted them otherwise
    pace: Pace = field(default_factory=Pace)
    suspicions: list[Suspicion] = field(default_factory=list)  # one for each reason and cause
    reported: list[tuple[str, str | None]] = field(default_factory=list)  # reason and cause


@dataclass(slots=True)
class IndexWait:
    pod_uid: str
    failures: int
    ends_at_ms: int


@dataclass(slots=True)
class RestartSigns:
    """The last backoff to be cut short, and when that last happened to two Jobs at once."""

    job_uid: str
    at_ms: int
    confirmed_at_ms: int = 0


class Tables:
    def __init__(self, store: Store) -> None:
        self.cases = store.table("shadow.job", CaseRow)
        self.index_waits = store.table("shadow.index", IndexWait)
        self.restart_signs = store.table("shadow.restart", RestartSigns)
