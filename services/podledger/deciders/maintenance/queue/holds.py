"""What can keep one request out of the queue. It waits without a slot, and holds up no other."""

from __future__ import annotations

from podledger.deciders.frame.retry import not_before_ms
from podledger.deciders.frame.wait import Wait
from podledger.deciders.maintenance.occupancy import describe_pod
from podledger.deciders.maintenance.request import Request
from podledger.deciders.maintenance.site import Site
from podledger.model.times import format_time


def invalid(_: Site, request: Request) -> Wait | None:
    return Wait("Invalid", request.rules.problem) if request.rules.problem else None


def node_missing(site: Site, request: Request) -> Wait | None:
    if site.node_of(request):
        return None
    return Wait("NodeMissing", f"spec.nodeName: there is no node {request.view.node[:253]}")


def _deleted(_: Site, request: Request) -> Wait | None:
    return Wait("Deleted", "The request is being deleted") if request.deleted else None


def _node_busy(site: Site, request: Request) -> Wait | None:
    holders = site.census.holders[request.view.node] - {request.ref.uid}
    if not holders:
        return None
    holder = site.requests[min(holders)].ref
    return Wait("NodeBusy", f"Waiting for request {holder.namespace}/{holder.name} on this node")


def protected(site: Site, request: Request) -> Wait | None:
    pod = site.occupancy.protected_on(request.view.node)
    if pod is None:
        return None
    return Wait("Protected", f"Waiting for protected pod {describe_pod(pod)} to end")


def _resting(site: Site, request: Request) -> Wait | None:
    until_ms = request.row.not_before_ms
    if until_ms <= site.ticked_ms:
        return None
    message = f"Its drain missed the deadline; it queues again at {format_time(until_ms)}"
    return Wait("DrainGivenUp", message, until_ms)


def _misfit(_: Site, request: Request) -> Wait | None:
    return request.row.misfit.wait if request.row.misfit else None


def _unwritable(site: Site, request: Request) -> Wait | None:
    if not site.acting:
        return None
    node = site.node_of(request)
    if request.has_leftovers or (node and node.cordoned_for == request.ref.uid):
        return Wait("CleaningUp", "Undoing what is left of its last start")
    if not_before_ms(request.row.retry) > site.ticked_ms:
        return Wait("WriteFailed", "podledger could not write to this request, and will try again")
    return None


HOLDS = (invalid, node_missing, _deleted, _node_busy, protected, _resting, _misfit, _unwritable)


def hold_on(site: Site, request: Request) -> Wait | None:
    for hold in HOLDS:
        if wait := hold(site, request):
            return wait
    return None
