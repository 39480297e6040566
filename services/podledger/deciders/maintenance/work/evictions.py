"""Sends a drain's evictions, all at once, and tries the refused ones again."""

from __future__ import annotations

from podledger.deciders.maintenance.request import Request
from podledger.deciders.maintenance.rows import Eviction
from podledger.deciders.maintenance.site import Site
from podledger.model.events import Result
from podledger.model.maintenance_actions import EvictPod
from podledger.model.views import NodeView, PodView

RETRY_MS = 5000
NOT_SENT_RETRY_MS = 1000
MOST_IN_FLIGHT = 499


def evict(site: Site, request: Request, node: NodeView, pods: list[PodView]) -> int | None:
    """Returns when the next refused eviction may be tried."""
    evictions, wakes = request.row.evictions, []
    spare = MOST_IN_FLIGHT - sum(each.sent for each in evictions.values())
    for pod in pods:
        eviction = evictions.get(pod.uid)
        if eviction and (eviction.sent or eviction.accepted):
            continue
        if eviction and eviction.retry_at_ms > site.now_ms:
            wakes.append(eviction.retry_at_ms)
        elif spare > 0:
            spare -= 1
            _send(site, request, node, pod)
    return min(wakes, default=None)


def forget_departed(site: Site, request: Request) -> None:
    evictions, pods = request.row.evictions, site.context.facts.pods
    for uid, eviction in list(evictions.items()):
        known = pods.get(uid)
        if not eviction.sent and (request.phase != "Draining" or known is None or known.gone):
            del evictions[uid]


def eviction_resolved(site: Site, request: Request, action: EvictPod, result: Result) -> None:
    eviction = request.row.evictions.get(action.pod.uid)
    if eviction is None:
        return
    eviction.sent = False
    if result.outcome == "done" or result.refusal == "NotFound":
        eviction.accepted, eviction.refusal = True, None
    elif result.refusal == "NotSent":
        eviction.retry_at_ms = site.now_ms + NOT_SENT_RETRY_MS
    else:
        eviction.refusal, eviction.retry_at_ms = result.message[:300], site.now_ms + RETRY_MS


def budget_opened(site: Site, request: Request, namespace: str) -> None:
    pods = site.context.facts.pods
    for uid, eviction in request.row.evictions.items():
        if eviction.refusal and (known := pods.get(uid)) and known.view.namespace == namespace:
            eviction.retry_at_ms = 0
            site.touched_requests.add(request.ref.uid)


def _send(site: Site, request: Request, node: NodeView, pod: PodView) -> None:
    evictions = request.row.evictions
    if pod.uid not in evictions:
        message = f"Evict pod {pod.namespace}/{pod.name}"
        site.voice.decision(
            request.ref, "evict", "Drain", message, pod=pod.name, pod_uid=pod.uid, node=node.name
        )
    evictions.setdefault(pod.uid, Eviction()).sent = True
    cordoned = node.ref if request.view.cordon else None
    site.voice.command(request.ref, EvictPod(pod=pod.ref, cordoned=cordoned))
