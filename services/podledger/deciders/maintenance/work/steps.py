"""Moves one request on, and takes in the results of its commands."""

from __future__ import annotations

from podledger.deciders.frame.retry import failed_again, not_before_ms, retry_after
from podledger.deciders.frame.wait import Wait
from podledger.deciders.maintenance.history import strike
from podledger.deciders.maintenance.request import HANDED_OVER, Request
from podledger.deciders.maintenance.site import Site
from podledger.deciders.maintenance.work import evictions, writes
from podledger.deciders.maintenance.work.phases import assess, collect_at_ms
from podledger.deciders.maintenance.work.progress import Progress
from podledger.model import names
from podledger.model.commands import Action
from podledger.model.durations import to_ms
from podledger.model.events import Result

WORTH_A_WARNING = ("Invalid", "NodeMissing", "DrainBlocked", "EvictionRefused", "DrainDeadline")


def clean_up(site: Site, request: Request) -> int | None:
    """For a request that is leaving. Turned off, we still do this for those that we started."""
    is_ours = site.policy.enabled or names.TAKEN in request.view.annotations
    if site.may_clean_up and is_ours and _may_send(site, request):
        _send(site, request, writes.withdraw(site, request))
    return _retry_at_ms(site, request)


def move_on(site: Site, request: Request) -> int | None:
    """Returns when to look again."""
    wakes = [_move_started(site, request) if request.started else None]
    if not request.started and site.acting and _may_send(site, request):
        _send(site, request, writes.write_for_waiting(site, request))
    wait, remark = request.row.wait, request.rules.remark
    if wait and wait.reason in WORTH_A_WARNING:
        site.warn(request, wait.reason, wait.message)
    elif remark and not request.started:
        site.warn(request, "InvalidAnnotation", remark)
    wakes.append(_retry_at_ms(site, request))
    return min(filter(None, wakes), default=None)


def resolve(site: Site, request: Request, action: Action, result: Result) -> None:
    row = request.row
    if action.type == "evict_pod":
        evictions.eviction_resolved(site, request, action, result)
        return
    row.sent, previous = False, row.retry
    row.retry = retry_after(result, previous, site.now_ms)
    if result.outcome == "done":
        _note_done(site, request, action)
        if _had_no_effect(site, request, action):
            row.retry = failed_again(previous, site.now_ms)
    elif result.refusal == "Denied":
        site.warn(request, "WriteRefused", result.message)
    is_start = action.type == "write_request_status" and _writes_phase(action, "Scheduled")
    if is_start and row.admission and result.outcome == "refused" and row.retry:
        row.admission.sent_version = None


def _move_started(site: Site, request: Request) -> int | None:
    evictions.forget_departed(site, request)
    progress = assess(site, request)
    if progress.phase == "Pending" and progress.wait and progress.wait != request.row.wait:
        _give_back(site, request, progress.wait)
    site.set_wait(request, progress.wait)
    wakes = [progress.wake_at_ms]
    if site.acting:
        wakes += [_evict(site, request, progress), collect_at_ms(site, request)]
        if _may_send(site, request):
            _send(site, request, writes.write_for_started(site, request, progress))
    return min((at_ms for at_ms in wakes if at_ms and at_ms > site.ticked_ms), default=None)


def _evict(site: Site, request: Request, progress: Progress) -> int | None:
    node = site.node_of(request)
    if node and progress.to_evict and writes.may_evict(site, request, node):
        return evictions.evict(site, request, node, progress.to_evict)
    return None


def _give_back(site: Site, request: Request, why: Wait) -> None:
    site.voice.decision(request.ref, "give-back", why.reason, why.message)
    if why.reason == "DrainDeadline" and site.policy.drain_deadline:
        request.row.not_before_ms = site.now_ms + to_ms(site.policy.drain_deadline)
        strike(site, request, "stuck draining")


def _may_send(site: Site, request: Request) -> bool:
    return not request.row.sent and not_before_ms(request.row.retry) <= site.ticked_ms


def _retry_at_ms(site: Site, request: Request) -> int | None:
    at_ms = not_before_ms(request.row.retry)
    return at_ms if at_ms > site.ticked_ms else None


def _send(site: Site, request: Request, write: writes.Write) -> None:
    row = request.row
    if write is None:
        row.retry = None
        return
    row.sent = True
    site.voice.command(request.ref, write)
    if write.type == "cordon":
        row.surveyed = row.uncordoned = False
        node = site.node_of(request)
        if request.phase in HANDED_OVER and node and not node.unschedulable:
            message = (
                f"Node {node.name} was uncordoned during its maintenance, and is cordoned again. "
                "Pods that arrived meanwhile are not evicted"
            )
            site.voice.decision(request.ref, "repair", "Uncordoned", message)
            site.voice.notice(request.ref, "Uncordoned", message, warning=True)
    elif write.type == "uncordon":
        row.surveyed = False
    elif write.type == "delete_request":
        message = "It has been Ready for longer than maxNodeMaintenanceTimeSeconds"
        site.voice.decision(request.ref, "collect", "Expired", message)


def _note_done(site: Site, request: Request, action: Action) -> None:
    if action.type == "list_pods":
        request.row.surveyed = True
    elif action.type == "uncordon":
        request.row.uncordoned = True


def _had_no_effect(site: Site, request: Request, action: Action) -> bool:
    """So that a webhook or another controller that undoes a write cannot make us spin."""
    if action.type == "cordon":
        node = site.node_of(request)
        return not (node and node.unschedulable)
    return getattr(action, "version", None) == request.view.version


def _writes_phase(action: Action, phase: str) -> bool:
    ready = action.status.condition("Ready") if action.type == "write_request_status" else None
    return ready is not None and ready.reason == phase
