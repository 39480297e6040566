"""The last known state of every object. The engine writes it and deciders read it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from podledger.deciders.frame.tables import Store, Table
from podledger.model.views import JobView, ObjectView, PodView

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
    def __init__(self, store: Store) -> None:
        self.jobs = store.table("Job", Known[JobView])
        self.pods = store.table("Pod", Known[PodView])
        self.by_kind: dict[str, Table[Known[Any]]] = {"Job": self.jobs, "Pod": self.pods}
