"""Which pods a drain evicts, which block it, and how far it has come."""

from __future__ import annotations

from podledger.deciders.frame.wait import Wait
from podledger.deciders.maintenance.occupancy import describe_pod
from podledger.deciders.maintenance.request import Request
from podledger.deciders.maintenance.rows import DrainAttempt
from podledger.deciders.maintenance.site import Site
from podledger.deciders.maintenance.work.progress import Progress, full_name, name_some
from podledger.model.maintenance_views import DrainSpec, DrainStatus
from podledger.model.views import PodView

OPERATOR_POD = ("app.kubernetes.io/component", "maintenance-operator-controller-manager")
SHORTEST_ATTEMPT_MS = 10_000


def is_daemon(pod: PodView) -> bool:
    return pod.owner is not None and pod.owner.kind == "DaemonSet"


def assess_drain(site: Site, request: Request, progress: Progress) -> None:
    spec, row = request.view.drain, request.row
    if spec is None:
        progress.phase, progress.drain = "Ready", None
        return
    everyone = site.occupancy.pods_on(request.view.node)
    pods = [pod for pod in everyone if _must_go(site, request, pod)]
    if blockers := [f"{describe_pod(pod)} {why}" for pod in pods if (why := _blocks(spec, pod))]:
        row.attempt = progress.drain = None
        progress.wait = Wait("DrainBlocked", f"Nothing is evicted, because {name_some(blockers)}")
        return
    remaining = [pod for pod in pods if not _is_done_with(request, pod)]
    attempt = _current_attempt(site, request, len(everyone), remaining)
    gone = max(0, attempt.eviction_pods - len(remaining))
    progress.drain = DrainStatus(
        attempt.total_pods,
        attempt.eviction_pods,
        100 * gone // attempt.eviction_pods if attempt.eviction_pods else 100,
        tuple(map(full_name, remaining)),
    )
    if not remaining and (arriving := site.placement.arriving_on(request.view.node)):
        pods_named = name_some([describe_pod(pod) for pod in arriving])
        progress.wait = Wait("PodsArriving", f"Waiting for bindings under way: {pods_named}")
        return
    if not remaining:
        progress.phase = "Ready"
        return
    progress.to_evict = [pod for pod in remaining if pod.deleted_at_ms is None]
    progress.wait = _explain(request, remaining)
    progress.wake_at_ms = _attempt_ends_at_ms(spec, attempt)


def needing_a_home(site: Site, request: Request) -> list[PodView]:
    """The pods on the node that its drain evicts, and that something may then create again."""
    pods = site.occupancy.pods_on(request.view.node) if request.view.drain else ()
    return [p for p in pods if not (p.finished or is_daemon(p)) and _must_go(site, request, p)]


def _must_go(site: Site, request: Request, pod: PodView) -> bool:
    """The filters come first, so that a pod which is to stay can never block."""
    rules = request.rules
    if pod.mirror or OPERATOR_POD in pod.labels.items():
        return False
    if not rules.drain_selector.matches(pod.labels):
        return False
    if rules.filters and not any(each(name) for each in rules.filters for name in pod.requests):
        return False
    if pod.owner and is_daemon(pod) and not pod.finished:
        return not site.daemon_sets[pod.namespace, pod.owner.name]
    return True


def _blocks(spec: DrainSpec, pod: PodView) -> str | None:
    if pod.finished or pod.deleted_at_ms is not None:
        return None
    if is_daemon(pod) and not spec.force:
        return "has lost its DaemonSet (drainSpec.force would evict it)"
    if pod.has_empty_dir and not spec.delete_empty_dir:
        return "has an emptyDir volume (drainSpec.deleteEmptyDir would evict it)"
    if pod.owner is None and not spec.force:
        return "has no controller (drainSpec.force would evict it)"
    return None


def _is_done_with(request: Request, pod: PodView) -> bool:
    """A finished pod is evicted once, and never waited for: a finalizer may keep it for ever."""
    eviction = request.row.evictions.get(pod.uid)
    was_asked = eviction is not None and (eviction.accepted or eviction.refusal is not None)
    return pod.finished and (pod.deleted_at_ms is not None or was_asked)


def _current_attempt(
    site: Site, request: Request, total: int, remaining: list[PodView]
) -> DrainAttempt:
    row, view = request.row, request.view
    assert view.drain
    attempt = row.attempt
    ends_at_ms = attempt and _attempt_ends_at_ms(view.drain, attempt)
    timed_out = bool(remaining and ends_at_ms and ends_at_ms <= site.ticked_ms)
    if timed_out:
        message = f"The drain timed out, and begins again. {_explain(request, remaining).message}"
        site.warn(request, "DrainTimedOut", message)
    if attempt is None or timed_out or attempt.generation != view.generation:
        attempt = row.attempt = DrainAttempt(site.now_ms, view.generation, total, len(remaining))
        for eviction in row.evictions.values():
            eviction.accepted = False
    return attempt


def _attempt_ends_at_ms(spec: DrainSpec, attempt: DrainAttempt) -> int | None:
    if not spec.timeout_ms:
        return None
    return attempt.began_at_ms + max(spec.timeout_ms, SHORTEST_ATTEMPT_MS)


def _explain(request: Request, remaining: list[PodView]) -> Wait:
    refusals = [
        f"{describe_pod(pod)}: {eviction.refusal}"
        for pod in remaining
        if (eviction := request.row.evictions.get(pod.uid)) and eviction.refusal
        if pod.deleted_at_ms is None
    ]
    if refusals:
        return Wait("EvictionRefused", f"Cannot evict {name_some(refusals)}")
    pods = name_some([describe_pod(pod) for pod in remaining])
    return Wait("PodsLeaving", f"Waiting for evicted pods to go: {pods}")
