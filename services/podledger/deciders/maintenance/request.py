"""One request in memory: its view, its row, and what follows from them."""

from __future__ import annotations

from podledger.deciders.maintenance.rows import RequestRow
from podledger.deciders.maintenance.rules import rules_of
from podledger.model import names
from podledger.model.maintenance_views import RequestView
from podledger.model.times import parse_time_ms

UNINITIALISED = "Uninitialised"
PREPARING = ("Scheduled", "Cordon", "WaitForPodCompletion", "Draining")
HANDED_OVER = ("Ready", "RequestorFailed")
# Scheduled is written only over this message, so that even an engine with no ledger knows that
# the write may be on its way, and keeps the slot for it.
STARTING = "Its turn has come"


class Request:
    def __init__(self, view: RequestView, row: RequestRow) -> None:
        self.row, self.ref = row, view.ref
        self.see(view)

    def see(self, view: RequestView) -> None:
        self.view, self.rules = view, rules_of(view)
        ready = view.status.condition("Ready")
        self.phase = (ready.reason if ready else "") or UNINITIALISED
        self.is_starting = bool(ready and (ready.reason, ready.message) == ("Pending", STARTING))

    @property
    def started(self) -> bool:
        return self.phase not in (UNINITIALISED, "Pending")

    @property
    def holds_slot(self) -> bool:
        return self.started or self.row.admission is not None

    @property
    def deleted(self) -> bool:
        return self.view.deleted_at_ms is not None

    @property
    def has_failed(self) -> bool:
        failure = self.view.status.condition("RequestorFailed")
        return failure is not None and failure.status == "True"

    @property
    def finalized(self) -> bool:
        return names.MAINTENANCE_FINALIZER in self.view.finalizers

    @property
    def initial_state(self) -> str | None:
        """Whether the node was cordoned before: "true", "false", or None if not recorded."""
        return self.view.annotations.get(names.INITIAL_STATE)

    @property
    def has_leftovers(self) -> bool:
        """Whether it bears anything that only a started request should."""
        marks = (names.INITIAL_STATE, names.WAIT_STARTED, names.TAKEN)
        return self.finalized or any(mark in self.view.annotations for mark in marks)

    def time_ms(self, annotation: str) -> int | None:
        try:
            return parse_time_ms(self.view.annotations.get(annotation))
        except (ValueError, OverflowError):
            return None
