"""What the reading half of a replay tells the deciding half, which may be another process."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from podledger.history.coverage import Coverage
from podledger.model.events import Event


@dataclass(slots=True)
class Begin:
    """The events that follow are one cluster's."""

    cluster: str
    is_export: bool  # its events have epochs, numbers and ticks already
    rows: list[tuple[str, str, str]] = field(default_factory=list)


@dataclass(slots=True)
class Events:
    events: list[Event]


@dataclass(slots=True)
class UnseenJobs:
    """Jobs that requests name, but whose content the log has not shown."""

    names: list[tuple[str, str]]  # with their namespaces first


@dataclass(slots=True)
class End:
    until_ms: int
    doubted_owners: set[str]  # UIDs of those with a pod whose fate the log does not show


@dataclass(slots=True)
class StartOver:
    """The log is not in order after all. Forget everything."""


@dataclass(slots=True)
class Progress:
    task: str
    done: int
    total: int | None


News = Begin | Events | UnseenJobs | End | StartOver | Progress | Coverage
Tell = Callable[[News], None]
