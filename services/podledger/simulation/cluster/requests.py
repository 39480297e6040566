"""NodeMaintenance requests, their configuration, and the requestor who rolls out a change."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from podledger.model import names
from podledger.model.decisions import Decision
from podledger.model.maintenance_views import (
    ConfigView,
    DrainSpec,
    RequestStatus,
    RequestView,
    WaitSpec,
)
from podledger.simulation.cluster.server import Server
from podledger.simulation.plan import NAMESPACE, Plan
from podledger.simulation.record import Record, RequestRecord

CONFIG_UID = "config"


class Requests:
    def __init__(self, server: Server, plan: Plan, namespace: str, record: Record) -> None:
        self._server = server
        self._records: dict[str, RequestRecord] = {}
        self._on_ready: dict[str, Callable[[], object]] = {}
        server.put(_config(plan, namespace))
        for planned in plan.requests:
            record.requests.append(RequestRecord(planned))
            after_ms = round(planned.request.at.total_seconds()) * 1000
            server.after(
                after_ms, self._file_for_rollout, record.requests[-1], len(record.requests)
            )

    def file(self, view: RequestView, on_ready: Callable[[], object]) -> RequestView:
        self._on_ready[view.uid] = on_ready
        return self._server.put(view)

    def change(self, view: RequestView, **changes: Any) -> RequestView:
        view = self._server.change(view, **changes)
        ready, record = view.status.condition("Ready"), self._records.get(view.uid)
        if record and ready and view.deleted_at_ms is None:
            self._note_phase(record, ready.reason)
        if ready and ready.status == "True" and (on_ready := self._on_ready.pop(view.uid, None)):
            on_ready()
        if view.deleted_at_ms is not None and not view.finalizers:
            self._server.remove(view.uid)
            self._on_ready.pop(view.uid, None)
            if record and record.ready_at_ms is not None:
                record.done_at_ms, record.phase, record.waits_for = self._server.now_ms, "Done", ""
        return view

    def delete(self, uid: str) -> None:
        view = self._server.objects.get(uid)
        if view and view.deleted_at_ms is None:
            self.change(view, deleted_at_ms=self._server.now_ms)

    def hear(self, decision: Decision) -> None:
        record = self._records.get(decision.subject.uid)
        if record and decision.action in ("wait", "proceed", "admit"):
            record.waits_for = decision.message if decision.action == "wait" else ""

    def _note_phase(self, record: RequestRecord, phase: str) -> None:
        record.phase, now_ms = phase, self._server.now_ms
        record.started_at_ms = None if phase == "Pending" else record.started_at_ms or now_ms
        if phase == "Ready":
            record.ready_at_ms = record.ready_at_ms or now_ms

    def _file_for_rollout(self, record: RequestRecord, serial: int) -> None:
        planned, request = record.planned, record.planned.request
        drain = DrainSpec(force=request.force, delete_empty_dir=request.delete_empty_dir)
        view = RequestView(
            uid=self._server.new_uid(),
            namespace=NAMESPACE,
            name=f"{planned.node}-{serial}",
            version=0,
            created_at_ms=self._server.now_ms,
            requestor=request.requestor,
            node=planned.node,
            wait=None if request.wait_for is None else WaitSpec(request.wait_for),
            drain=drain if request.drain else None,
            annotations={names.NEVER_COLLECT: "true"},  # the requestor keeps it as long as it takes
            status=RequestStatus(),
        )
        self._records[view.uid] = record
        self.file(view, lambda: self._server.after(planned.takes_ms, self.delete, view.uid))


def _config(plan: Plan, namespace: str) -> ConfigView:
    given = plan.scenario.maintenance
    config = plan.cluster.config or ConfigView(
        uid="", namespace="", name=names.MAINTENANCE_CONFIG, version=0, created_at_ms=plan.start_ms
    )
    limits = given.model_dump(include={"max_parallel", "max_unavailable"}, exclude_none=True)
    return replace(config, uid=CONFIG_UID, namespace=namespace, **limits)
