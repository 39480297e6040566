"""When a pod finished, which is when its backoff begins: the first rung that gives a time."""

from __future__ import annotations

from podledger.model.views import PodView


def _containers_ended(pod: PodView) -> int | None:
    main = [each.finished_at_ms for each in pod.containers if each.role == "main"]
    sidecars = [each.finished_at_ms for each in pod.containers if each.role == "sidecar"]
    if None in sidecars:
        return None
    ends = sidecars if None in main else sidecars + main
    return max((end for end in ends if end is not None), default=None)


def _became_unready(pod: PodView) -> int | None:
    return pod.ready_changed_at_ms if pod.conditions.get("Ready") == "False" else None


def _deletion_began(pod: PodView) -> int | None:
    return pod.deleted_at_ms


LADDER = (_containers_ended, _became_unready, _deletion_began)


def finish_time_ms(pod: PodView) -> int:
    for rung in LADDER:
        if (at_ms := rung(pod)) is not None:
            return at_ms
    return pod.created_at_ms
