"""The next write that a request needs. One is in flight at a time, and their order is a contract:

Scheduled, the finalizer, the node's initial state, the cordon, a live list of pods, evictions;
and on the way out, the uncordon, then the finalizer. Each is worked out from what the cluster
shows, so a request is taken up at any point, whoever left it there.
"""

from __future__ import annotations

from dataclasses import replace

from podledger.deciders.maintenance.request import (
    HANDED_OVER,
    PREPARING,
    STARTING,
    UNINITIALISED,
    Request,
)
from podledger.deciders.maintenance.site import Site
from podledger.deciders.maintenance.work.phases import collect_at_ms
from podledger.deciders.maintenance.work.progress import Progress
from podledger.model import names
from podledger.model.maintenance_actions import (
    Cordon,
    DeleteRequest,
    EditRequest,
    ListPods,
    MaintenanceAction,
    RecordInitialState,
    Uncordon,
    WriteRequestStatus,
)
from podledger.model.maintenance_views import RequestCondition, RequestStatus
from podledger.model.times import format_time, whole_seconds
from podledger.model.views import NodeView

Write = MaintenanceAction | None


def is_leaving(site: Site, request: Request) -> bool:
    """Whether all that is left to do for it is to clean up."""
    if not (request.started or site.policy.enabled):
        return True
    is_shared = request.phase in HANDED_OVER and request.view.additional_requestors
    return request.deleted and not (is_shared and site.node_of(request))


def withdraw(site: Site, request: Request) -> Write:
    """Undoes a start."""
    if not request.has_leftovers or _is_evicting(request):
        return None
    marks = dict.fromkeys((names.INITIAL_STATE, names.WAIT_STARTED, names.TAKEN))
    others = tuple(each for each in request.view.finalizers if each != names.MAINTENANCE_FINALIZER)
    edit = EditRequest(version=request.view.version, annotations=marks, finalizers=others)
    return _uncordon(site, request) or edit


def write_for_waiting(site: Site, request: Request) -> Write:
    view, admission, node = request.view, request.row.admission, site.node_of(request)
    if request.has_leftovers:
        return withdraw(site, request)
    if node is None and request.phase == UNINITIALISED:
        return None
    if node and not view.owned_by_node:
        return EditRequest(version=view.version, owner=node.ref)
    if admission is None:
        message = request.row.wait.message if request.row.wait else ""
    elif not request.is_starting:
        message = STARTING
    elif admission.sent_version is not None:
        # Any write that changes the version shuts out the one that may still be on its way.
        message = "Checking whether an earlier start took effect"
    else:
        admission.at_ms, admission.sent_version = site.now_ms, view.version
        return _status(site, request, Progress("Scheduled", (), None), "")
    return _status(site, request, Progress("Pending", (), None), message)


def write_for_started(site: Site, request: Request, progress: Progress) -> Write:
    node = site.node_of(request)
    message = progress.wait.message if progress.wait else ""
    if progress.phase == "Pending":
        # Pending comes before the uncordon, or a change of mind could race a late uncordon.
        is_unmarked = node and node.unschedulable and node.cordoned_for is None
        if node and is_unmarked and request.initial_state == "false":
            return Cordon(node=node.ref, mark=request.ref.uid)
        return _status(site, request, progress, message)
    if node is None:
        return _status(site, request, progress, message)
    if write := _take(request):
        return write
    if request.phase != "Scheduled" and (write := _prepare(site, request, node)):
        return write
    return _status(site, request, progress, message) or _age(site, request)


def may_evict(site: Site, request: Request, node: NodeView) -> bool:
    return request.finalized and _prepare(site, request, node) is None


def _is_evicting(request: Request) -> bool:
    return any(eviction.sent for eviction in request.row.evictions.values())


def _take(request: Request) -> Write:
    view = request.view
    if request.deleted or (request.finalized and names.TAKEN in view.annotations):
        return None
    finalizers = tuple(dict.fromkeys((*view.finalizers, names.MAINTENANCE_FINALIZER)))
    return EditRequest(
        version=view.version, annotations={names.TAKEN: "true"}, finalizers=finalizers
    )


def _prepare(site: Site, request: Request, node: NodeView) -> Write:
    """What must hold in every phase from Cordon on."""
    view = request.view
    if write := _keep_cordon(site, request, node):
        return write
    if request.phase not in PREPARING:
        return None
    if not request.row.surveyed and (view.wait or view.drain or site.policy.protected):
        return ListPods(node=node.ref)
    is_waiting = view.wait and request.phase == "WaitForPodCompletion"
    if is_waiting and request.time_ms(names.WAIT_STARTED) is None:
        return _stamp(site, request, names.WAIT_STARTED)
    return None


def _keep_cordon(site: Site, request: Request, node: NodeView) -> Write:
    view, initial_state = request.view, request.initial_state
    if not view.cordon:
        forget = EditRequest(version=view.version, annotations={names.INITIAL_STATE: None})
        return None if initial_state is None else _uncordon(site, request) or forget
    # If someone has lifted the cordon that was there before, the next one is ours to undo.
    if initial_state is None or (initial_state != "false" and not node.unschedulable):
        return RecordInitialState(version=view.version, node=node.ref)
    is_ours = node.unschedulable and node.cordoned_for in site.census.holders[node.name]
    # After an uncordon of our own, only a cordon of our own shows that the view is not stale.
    if initial_state == "false" and (request.row.uncordoned or not is_ours):
        return Cordon(node=node.ref, mark=view.uid)
    return None


def _uncordon(site: Site, request: Request) -> Write:
    """Sent whatever the node's view shows, since the executor reads the node live."""
    node = site.node_of(request)
    if node is None or request.initial_state != "false" or request.row.uncordoned:
        return None
    return Uncordon(node=node.ref, mark=request.ref.uid, even_unmarked=request.started)


def _age(site: Site, request: Request) -> Write:
    if request.phase in HANDED_OVER and names.READY_TIME not in request.view.annotations:
        return _stamp(site, request, names.READY_TIME)
    at_ms = collect_at_ms(site, request)
    if at_ms is not None and at_ms <= site.ticked_ms:
        return DeleteRequest(version=request.view.version)
    return None


def _stamp(site: Site, request: Request, annotation: str) -> Write:
    now = format_time(site.now_ms)
    return EditRequest(version=request.view.version, annotations={annotation: now})


def _status(site: Site, request: Request, progress: Progress, message: str) -> Write:
    view, phase = request.view, progress.phase
    old = view.status.condition("Ready")
    ready = RequestCondition("Ready", str(phase == "Ready"), phase, message)
    ready.generation, ready.changed_at_ms = view.generation, whole_seconds(site.now_ms)
    if old and old.reason == phase:
        ready = replace(ready, changed_at_ms=old.changed_at_ms)
    conditions = [ready if each is old else each for each in view.status.conditions]
    status = RequestStatus(
        tuple(conditions if old else [ready, *conditions]), progress.waiting_for, progress.drain
    )
    return (
        None if status == view.status else WriteRequestStatus(version=view.version, status=status)
    )
