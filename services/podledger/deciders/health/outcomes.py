"""Which attempts say something about their node."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from podledger.deciders.attempts import ending
from podledger.deciders.attempts.pods import Ending
from podledger.model.views import TRAINING_KINDS, PodView, Ref

# The pod broke a limit of its own: on storage or memory under pressure, or on time.
_OWN_DOING = ("Evicted", "DeadlineExceeded")
_REJECTED = "UnexpectedAdmissionError"  # a device plugin could not hand over a device
# Its runtime lost the container. One reboot ends every pod so, and must not count many times.
_LOST = ("Unknown", "ContainerStatusUnknown")


@dataclass(slots=True, kw_only=True)
class Outcome:
    kind: Literal["succeeded", "failed", "excused"]
    node: str
    workload: str
    owner: Ref
    pod: str
    in_gang: bool
    started_at_ms: int
    at_ms: int
    gpus: int
    rejected: bool


def counts_against_node(pod: PodView) -> bool:
    """Whether it failed, and not by a disruption, a deletion, a reboot or a limit of its own."""
    if pod.phase != "Failed" or pod.reason in _OWN_DOING or ending.outcome_of(pod) != "Failed":
        return False
    culprit = ending.telling_container(pod)
    if culprit and culprit.reason in _LOST and not pod.reason:  # a rejected pod has a reason
        return False
    return not any(each.reason == "OOMKilled" and each.has_memory_limit for each in pod.containers)


def outcome_of(end: Ending) -> Outcome | None:
    pod, owner, parent = end.pod, end.attempt.subject, end.attempt.parent
    if not pod.node or end.outcome == "Unknown":
        return None
    started_at_ms = pod.started_at_ms or pod.created_at_ms
    is_of_gang_kind = owner.kind in TRAINING_KINDS or bool(parent and parent.kind == "JobSet")
    return Outcome(
        kind=_kind_of(end),
        node=pod.node,
        workload=_workload_of(end),
        owner=owner,
        pod=pod.name,
        in_gang=is_of_gang_kind or bool(pod.gang),
        started_at_ms=started_at_ms,
        at_ms=end.at_ms or started_at_ms,
        gpus=pod.gpus or 0,
        rejected=pod.reason == _REJECTED,
    )


def _kind_of(end: Ending) -> Literal["succeeded", "failed", "excused"]:
    if end.restarted:
        last = end.restarted.last
        return "failed" if last and last.reason not in ("OOMKilled", *_LOST) else "excused"
    if end.outcome == "Succeeded":
        return "succeeded"
    return "failed" if counts_against_node(end.pod) else "excused"


def _workload_of(end: Ending) -> str:
    """All Jobs of a CronJob or a JobSet run the same code, so they share one vote."""
    pod, owner, parent = end.pod, end.attempt.subject, end.attempt.parent
    if parent:
        return f"{parent.kind}/{pod.namespace}/{parent.name}"
    if pod.gang and owner.kind == "Pod":
        return f"PodGroup/{pod.namespace}/{pod.gang}"
    # By name, because one that is submitted again has the same bugs.
    return f"{owner.kind}/{pod.namespace}/{owner.name}"
