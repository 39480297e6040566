"""What ends each phase. Every phase is visited, even when it has nothing to do."""

from __future__ import annotations

from podledger.deciders.frame.wait import Wait
from podledger.deciders.maintenance.occupancy import describe_pod
from podledger.deciders.maintenance.queue import holds
from podledger.deciders.maintenance.request import HANDED_OVER, PREPARING, Request
from podledger.deciders.maintenance.site import Site
from podledger.deciders.maintenance.work.drain import assess_drain, is_daemon
from podledger.deciders.maintenance.work.progress import Progress, full_name, name_some
from podledger.model import names
from podledger.model.durations import format_duration, to_ms
from podledger.model.times import format_time


def assess(site: Site, request: Request) -> Progress:
    status, phase = request.view.status, request.phase
    progress = Progress(phase, status.waiting_for, status.drain)
    if missing := holds.node_missing(site, request):
        progress.wait = missing
    elif reason := _reason_to_give_back(site, request):
        progress = Progress("Pending", (), None, reason)
    elif phase == "Scheduled":
        progress.phase = "Cordon"
    elif phase == "Cordon":
        progress.phase = "WaitForPodCompletion"
    elif phase == "WaitForPodCompletion":
        _assess_wait(site, request, progress)
    elif phase == "Draining":
        assess_drain(site, request, progress)
        wakes = (progress.wake_at_ms, drain_deadline_ms(site, request))
        progress.wake_at_ms = min(filter(None, wakes), default=None)
    elif phase in HANDED_OVER:
        _assess_handed_over(request, progress)
    return progress


def drain_deadline_ms(site: Site, request: Request) -> int | None:
    deadline = site.policy.drain_deadline
    if deadline is None or request.phase != "Draining" or not site.acting:
        return None
    return request.row.phase_since_ms + to_ms(deadline)


def collect_at_ms(site: Site, request: Request) -> int | None:
    """When a Ready request is deleted for its age. One that has failed has no age."""
    ready_at_ms = request.time_ms(names.READY_TIME)
    is_exempt = request.view.annotations.get(names.NEVER_COLLECT) == "true"
    if request.phase != "Ready" or request.has_failed or request.deleted or is_exempt:
        return None
    if ready_at_ms is None:
        return None
    recovery = request.view.status.condition("RequestorFailed")
    since_ms = max(ready_at_ms, (recovery and recovery.changed_at_ms) or 0)
    return max(since_ms, request.row.recovered_at_ms) + site.state.lifetime_ms


def _reason_to_give_back(site: Site, request: Request) -> Wait | None:
    if request.phase not in PREPARING or not site.acting or request.deleted:
        return None
    deadline_ms = drain_deadline_ms(site, request)
    if deadline_ms is not None and deadline_ms <= site.ticked_ms:
        took = format_duration(deadline_ms - request.row.phase_since_ms)
        return Wait("DrainDeadline", f"The drain did not end within {took}, and is being undone")
    return holds.invalid(site, request) or holds.protected(site, request)


def _assess_wait(site: Site, request: Request, progress: Progress) -> None:
    spec, selector = request.view.wait, request.rules.wait_selector
    pods = [
        pod
        for pod in (site.occupancy.pods_on(request.view.node) if spec else ())
        if not pod.finished and selector.matches(pod.labels)
        # Such pods never end, so only a selector can ask to wait for them.
        if selector.requirements or not (pod.mirror or is_daemon(pod))
    ]
    progress.waiting_for = tuple(map(full_name, pods))
    began_at_ms = request.time_ms(names.WAIT_STARTED)
    until_ms = began_at_ms + spec.timeout_ms if spec and spec.timeout_ms and began_at_ms else None
    if not pods or (until_ms is not None and until_ms <= site.ticked_ms):
        progress.phase = "Draining"
        return
    limit = f", until {format_time(until_ms)} at the latest" if until_ms else ""
    message = f"Waiting for pods to end{limit}: {name_some([describe_pod(pod) for pod in pods])}"
    progress.wait, progress.wake_at_ms = Wait("PodsRunning", message, until_ms), until_ms


def _assess_handed_over(request: Request, progress: Progress) -> None:
    progress.phase = "RequestorFailed" if request.has_failed else "Ready"
    if request.deleted and (others := request.view.additional_requestors):
        message = f"Deleted, but kept for additional requestors: {name_some(list(others))}"
        progress.wait = Wait("OtherRequestors", message)
