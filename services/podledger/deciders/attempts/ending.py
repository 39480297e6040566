"""How an attempt ended, by the evidence in its pod."""

from __future__ import annotations

from typing import Literal

from podledger.model.times import LATEST_MS
from podledger.model.views import Container, Disruption, PodView

Outcome = Literal["Succeeded", "Failed", "Disrupted", "Deleted", "Unknown"]
HOUR_MS = 3_600_000

_DISRUPTERS = {
    "EvictionByEvictionAPI": "eviction API",
    "DeletionByTaintManager": "taint manager",
    "DeletionByDeviceTaintManager": "device taint manager",
    "DeletionByPodGC": "pod garbage collector",
    "TerminationByKubelet": "kubelet",
    "PreemptionByScheduler": "scheduler",
    "PreemptionByKubeScheduler": "scheduler",
    # A pod's own reasons, which are all that clusters before DisruptionTarget give. Evicted is
    # not among them: without the condition it means a pod that broke its own storage limit.
    "NodeLost": "node controller",
    "NodeShutdown": "kubelet",
    "Shutdown": "kubelet",
    "Terminated": "kubelet",
    "Preempting": "kubelet",
}


def disruption_of(pod: PodView) -> Disruption | None:
    if pod.disruption is None and pod.reason in _DISRUPTERS:
        return Disruption(pod.reason, "", None)
    return pod.disruption


def disrupter_of(disruption: Disruption) -> str | None:
    scheduler, is_named, _ = disruption.message.partition(": preempting")
    if is_named and disruption.reason == "PreemptionByScheduler":
        return scheduler
    return _DISRUPTERS.get(disruption.reason)


def outcome_of(pod: PodView) -> Outcome:
    """For a pod that has finished, or was seen to go."""
    if pod.phase == "Succeeded":
        return "Succeeded"
    if disruption_of(pod):
        return "Disrupted"
    if pod.phase != "Failed":
        return "Deleted"
    if pod.deleted_at_ms is None:
        return "Failed"
    culprit = telling_container(pod)
    failed_at_ms = culprit.finished_at_ms if culprit and culprit.exit_code else None
    return "Failed" if failed_at_ms and failed_at_ms < pod.deleted_at_ms else "Deleted"


def telling_container(pod: PodView) -> Container | None:
    """The first to fail, or else a main one that has ended. Sidecars are killed as a routine."""
    ended = [
        each for each in pod.containers if each.exit_code is not None and each.role != "sidecar"
    ]
    if failed := [each for each in ended if each.exit_code]:
        return min(failed, key=lambda each: each.finished_at_ms or LATEST_MS)
    if pod.phase == "Succeeded":
        return next((each for each in ended if each.role == "main"), None)
    return None


def stopped_at_ms(pod: PodView) -> int | None:
    """When its last container stopped, if its status shows that the pod's work had stopped."""
    main = [each for each in pod.containers if each.role == "main"]
    all_ended = bool(main) and all(each.exit_code is not None for each in main)
    init_failed = any(each.role == "init" and each.exit_code for each in pod.containers)
    if not (all_ended or init_failed):
        return None
    times_ms = [each.finished_at_ms for each in pod.containers if each.finished_at_ms]
    # A container that the kubelet lost has no time, and an earlier one's would pass for it.
    is_timed = init_failed or all(each.finished_at_ms for each in main)
    return max(times_ms) if times_ms and is_timed else None


def gpu_hours(pod: PodView, finished_at_ms: int | None) -> float | None:
    if pod.gpus == 0:
        return 0.0
    if pod.gpus is None or finished_at_ms is None:
        return None
    if pod.started_at_ms is None:
        return 0.0 if pod.node is None and not pod.containers else None
    return round(pod.gpus * max(finished_at_ms - pod.started_at_ms, 0) / HOUR_MS, 6)
