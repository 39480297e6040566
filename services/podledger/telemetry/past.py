"""Exports past workloads as traces, with their original times."""

from __future__ import annotations

from collections.abc import Iterable

from podledger.model.decisions import Decision
from podledger.telemetry import wishes
from podledger.telemetry.past_workloads import Workloads


def is_wanted() -> bool:
    """Whether the OTEL_* variables ask for traces. Raises BadInput if they make no sense."""
    return bool(wishes.exporters("traces"))


def export_workloads(cluster: str, decisions: Iterable[Decision]) -> int:
    """Sends one trace for each workload, and returns how many.

    Give it all of one cluster's decisions in one call, in order. It always reads them to the end.
    If the collector fails it sends no more, and raises a Failure after the last decision.
    """
    from podledger.telemetry.past_sender import sending_tracer

    with sending_tracer() as tracer:
        workloads = Workloads(cluster, tracer)
        for decision in decisions:
            workloads.take(decision)
        workloads.finish()
    return workloads.exported
