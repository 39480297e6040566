"""The rows of the placement decider."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from podledger.deciders.frame.retry import Retry
from podledger.deciders.frame.tables import Store
from podledger.deciders.frame.wait import Wait


@dataclass(slots=True)
class Errand:
    """The one command at a time that is about an object."""

    sent: bool = False
    retry: Retry | None = None
    paused: bool = False  # until the retry's timer fires

    @property
    def is_busy(self) -> bool:
        return self.sent or self.paused


@dataclass(slots=True)
class Hold:
    """Room kept for a pod until it is seen to be bound."""

    node: str
    # nominated: victims have yet to leave. void: the node suits it no more.
    stage: Literal["nominated", "binding", "accepted", "void"]
    turn: int = 0  # in its gang's order of seating
    sent_version: int | None = None  # a binding may still land while the pod has this version


@dataclass(slots=True)
class PodRow:
    """Of a pod of ours that has no node."""

    wait: Wait | None = None
    told_at_ms: int = 0
    hold: Hold | None = None
    errand: Errand = field(default_factory=Errand)


@dataclass(slots=True)
class VictimRow:
    unit: str | None  # whom it makes room for; None while it is spared, after a refusal
    message: str
    has_budget: bool
    accepted: bool = False
    errand: Errand = field(default_factory=Errand)


@dataclass(slots=True)
class GangRow:
    final_phase: Literal["Scheduled", "Timeout"] | None = None
    wait: Wait | None = None
    told_at_ms: int = 0
    short_since_ms: int | None = None  # since when it has been whole and without room
    replanned_at_ms: int = 0  # when the room made for it by preemption was last checked
    reserved: dict[str, str] = field(default_factory=dict)  # nodes, by pod UID
    errand: Errand = field(default_factory=Errand)


class Tables:
    def __init__(self, store: Store) -> None:
        self.pods = store.table("placement.pod", PodRow)
        self.victims = store.table("placement.victim", VictimRow)
        self.gangs = store.table("placement.gang", GangRow)  # by the PodGroup's UID
