"""The decisions that tell why a node is suspect."""

from __future__ import annotations

from podledger.deciders.frame.context import Voice
from podledger.deciders.health.case import Case, Vote
from podledger.deciders.health.rows import Record, Suspicion
from podledger.model.maintenance_views import RequestView
from podledger.model.times import format_time
from podledger.model.views import Ref
from podledger.model.words import count

CLEARINGS = {
    "TaintRemoved": "its taint was removed",
    "RequestDeleted": "its maintenance request was deleted",
    "Maintained": "it has been through maintenance",
    "Uncordoned": "it was cordoned and has been put back",
    "Exempt": "it is exempt",
    "ClearedByAnnotation": "an annotation clears it",
    "NodeDeleted": "it was deleted or replaced",
    "EvidenceGone": "the evidence has aged, or later attempts outweigh it",
    "Off": "health.mode is off",
}


def tell_suspicion(
    voice: Voice, suspicion: Suspicion, case: Case, record: Record, conditions: list[str]
) -> None:
    assert case.start
    failures = record.failed - case.start.number
    succeeded = record.succeeded - case.start.succeeded_before
    proven = sum(vote.is_proven for vote in case.votes)
    message = (
        f"Node {suspicion.node.name} is suspect: since {format_time(suspicion.from_ms)} it has "
        f"failed {failures} of {count(failures + succeeded, 'attempt')}, from "
        f"{count(len(case.votes), 'workload')}, {proven} of them known to work elsewhere"
    )
    voice.decision(
        suspicion.node,
        "suspect",
        "TooManyFailures",
        message + (f", and it reports {', '.join(conditions)}" if conditions else ""),
        since_ms=suspicion.since_ms,
        from_ms=suspicion.from_ms,
        failures=failures,
        succeeded=succeeded,
        workloads=len(case.votes),
        gpu_hours=round(record.lost_gpu_hours - case.start.lost_gpu_hours_before, 3),
        score=float(f"{case.score:.3g}"),
        conditions=",".join(conditions) or None,
        repaired_at_ms=record.repaired_at_ms,
    )


def tell_vote(voice: Voice, suspicion: Suspicion, vote: Vote) -> None:
    failure, seen = vote.latest, vote.elsewhere
    voice.decision(
        suspicion.node,
        "blame",
        "Rejected" if failure.rejected else "Failed",
        f"{_here(vote)}; {_elsewhere(vote)}",
        since_ms=suspicion.since_ms,
        failed_at_ms=failure.at_ms,
        failed_pod=failure.pod,
        owner_kind=failure.owner.kind,
        owner_namespace=failure.owner.namespace,
        owner_name=failure.owner.name,
        owner_uid=failure.owner.uid,
        failures=vote.failures,
        failed_elsewhere=seen.failed,
        succeeded_elsewhere=failure.succeeded_elsewhere,
        vote=round(max(vote.ratios), 1),
    )


def tell_request(voice: Voice, node: Ref, request: RequestView) -> None:
    message = f"Repair of node {node.name} is requested in {request.namespace}/{request.name}"
    voice.decision(node, "file", "Filed", message, namespace=request.namespace, name=request.name)


def _here(vote: Vote) -> str:
    verb = "was rejected by the kubelet" if vote.latest.rejected else "failed"
    times = "once" if vote.failures == 1 else f"{vote.failures} times"
    shared = ", together with others of its gang" if vote.shares < vote.failures else ""
    during = ", while other nodes were failing too" if vote.outage else ""
    return f"{verb} here {times}{shared}{during}"


def _elsewhere(vote: Vote) -> str:
    seen, succeeded = vote.elsewhere, vote.latest.succeeded_elsewhere
    parts = [f"{count(succeeded, 'attempt')} succeeded elsewhere"] if succeeded else []
    if seen.outlived:
        parts.append("it has run far longer elsewhere")
    if seen.failed:
        parts.append(f"it failed on {count(seen.failed, 'other node')}")
    return " and ".join(parts) or "it has no outcome elsewhere yet"
