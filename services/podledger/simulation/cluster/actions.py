"""What the modelled cluster does for each command: at once, and with the real preconditions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from podledger.connector.actions.health import repair_manifest
from podledger.deciders.attempts.identity import runs_to_completion
from podledger.model import commands, names
from podledger.model import health_actions as health
from podledger.model import maintenance_actions as maintenance
from podledger.model import placement_actions as placement
from podledger.model.commands import Command
from podledger.model.convert import view_of
from podledger.model.events import Result
from podledger.model.health_names import CLEARED_AT, SUSPECT_TAINT, SUSPECTED_AT
from podledger.model.times import format_time
from podledger.model.views import Disruption, Ref, Taint, View
from podledger.simulation.cluster.cluster import Cluster
from podledger.simulation.cluster.pods import Pod
from podledger.simulation.cluster.requests import CONFIG_UID
from podledger.simulation.cluster.server import Refused
from podledger.simulation.record import Eviction


def perform(cluster: Cluster, command: Command) -> None:
    """The result takes the place of the write's echo, as in the connector."""
    events = cluster.server.events
    first = len(events)
    try:
        view = ACTIONS[command.action.type](cluster, command.subject, command.action)
    except Refused as refused:
        result = Result(command=command.id, outcome="refused", refusal=refused.refusal)
        result.message, result.view = refused.message, refused.view
    else:
        result = Result(command=command.id, outcome="done", view=view)
        if first < len(events) and (echo := events[first]).type == "seen" and echo.view is view:
            events[first] = result
            return
    events.append(result)


def create_pod(cluster: Cluster, job: Ref, create: commands.CreatePod) -> View:
    return cluster.jobs.create_pod(cluster.jobs.work[job.uid], create)


def change_pod(cluster: Cluster, job: Ref, change: commands.ChangePod) -> View:
    pod = _pod(cluster, change.pod, change.version)
    if change.change == "delete":
        cluster.pods.delete(pod)
    elif change.change == "release":
        cluster.pods.change(pod, tracked=False)
    else:
        raise Refused("Denied", "in the simulation no pod changes its owner")
    return pod.view


def write_job_status(cluster: Cluster, job: Ref, write: commands.WriteJobStatus) -> View:
    return cluster.jobs.write_status(job.uid, write)


def read_job(cluster: Cluster, job: Ref, _: commands.ReadJob) -> View:
    view: View = cluster.server.get(job.uid)
    return view


def write_request_status(cluster: Cluster, ref: Ref, write: maintenance.WriteRequestStatus) -> View:
    return cluster.requests.change(cluster.server.get(ref.uid, write.version), status=write.status)


def edit_request(cluster: Cluster, ref: Ref, edit: maintenance.EditRequest) -> View:
    request = cluster.server.get(ref.uid, edit.version)
    view: View = cluster.requests.change(
        request,
        annotations=_merged(request.annotations, edit.annotations),
        finalizers=request.finalizers if edit.finalizers is None else edit.finalizers,
        owned_by_node=request.owned_by_node or edit.owner is not None,
    )
    return view


def record_initial_state(
    cluster: Cluster, ref: Ref, record: maintenance.RecordInitialState
) -> View:
    request, node = cluster.server.get(ref.uid, record.version), cluster.nodes[record.node.name]
    state = {names.INITIAL_STATE: str(node.unschedulable and not node.cordoned_for).lower()}
    return cluster.requests.change(request, annotations=request.annotations | state)


def delete_request(cluster: Cluster, ref: Ref, delete: maintenance.DeleteRequest) -> View | None:
    cluster.server.get(ref.uid, delete.version)
    cluster.requests.delete(ref.uid)
    return cluster.server.objects.get(ref.uid)


def cordon(cluster: Cluster, _: Ref, cordon: maintenance.Cordon) -> View:
    return cluster.nodes.change(cordon.node.name, unschedulable=True, cordoned_for=cordon.mark)


def uncordon(cluster: Cluster, _: Ref, uncordon: maintenance.Uncordon) -> View:
    node = cluster.nodes[uncordon.node.name]
    if node.cordoned_for == uncordon.mark or (uncordon.even_unmarked and not node.cordoned_for):
        cluster.pods.offer(cluster.nodes.positions[node.name])
        return cluster.nodes.change(node.name, unschedulable=False, cordoned_for=None)
    return node


def set_pending_taint(cluster: Cluster, _: Ref, taint: maintenance.SetPendingTaint) -> View:
    node = cluster.nodes[taint.node.name]
    taints = [each for each in node.taints if each.key != names.PENDING_TAINT]
    taints += [Taint(names.PENDING_TAINT, "", "PreferNoSchedule")] * taint.present
    return cluster.nodes.change(node.name, taints=tuple(taints))


def list_pods(cluster: Cluster, _: Ref, listing: maintenance.ListPods) -> None:
    """The modelled watch is never behind."""


def evict_pod(cluster: Cluster, _: Ref, evict: maintenance.EvictPod) -> None:
    pod = _pod(cluster, evict.pod)
    cluster.pods.budgets.check_eviction(pod.view)
    _disrupt(cluster, pod, "EvictionByEvictionAPI", "Eviction API: evicting")


def mark_halted(cluster: Cluster, _: Ref, halt: maintenance.MarkHalted) -> View:
    view: View = cluster.server.change(cluster.server.get(CONFIG_UID), halted=halt.why)
    return view


def set_suspect_taint(cluster: Cluster, ref: Ref, taint: health.SetSuspectTaint) -> View:
    at = None if taint.at_ms is None else format_time(taint.at_ms)
    changes = {SUSPECTED_AT: at} if taint.present else {SUSPECTED_AT: None, CLEARED_AT: at}
    annotations = _merged(cluster.nodes[ref.name].annotations, changes)
    repairs = cluster.repairs
    view = repairs.set_taint(ref.name, SUSPECT_TAINT, taint.present, annotations=annotations)
    if taint.present and not cluster.policy.maintenance.enabled:
        repairs.inspect_tainted(ref.name, SUSPECT_TAINT)
    return view


def file_repair(cluster: Cluster, node: Ref, repair: health.FileRepair) -> View:
    manifest, uid = repair_manifest(node.name, repair), cluster.server.new_uid()
    manifest["metadata"] |= {"uid": uid, "creationTimestamp": format_time(cluster.server.now_ms)}
    view = view_of("NodeMaintenance", manifest)
    assert view.kind == "NodeMaintenance"
    requests = cluster.requests
    return requests.file(
        view, lambda: cluster.repairs.inspect(node.name, lambda: requests.delete(uid))
    )


def bind_pod(cluster: Cluster, ref: Ref, bind: placement.BindPod) -> None:
    pod = _pod(cluster, ref, bind.version)
    if pod.view.node or pod.view.deleted_at_ms is not None:
        raise Refused("Conflict", "the pod is bound, or being deleted", pod.view)
    cluster.pods.bind(pod, cluster.nodes.positions[bind.node])


def mark_unschedulable(cluster: Cluster, ref: Ref, mark: placement.MarkUnschedulable) -> View:
    pod = _pod(cluster, ref, mark.version)
    return cluster.pods.change(pod, unschedulable=mark.message, nominated_node=mark.nominated_node)


def preempt_pod(cluster: Cluster, ref: Ref, preempt: placement.PreemptPod) -> None:
    pod = _pod(cluster, ref)
    if preempt.has_budget:
        cluster.pods.budgets.check_eviction(pod.view)
    _disrupt(cluster, pod, "PreemptionByScheduler", preempt.message)


def write_group_status(cluster: Cluster, ref: Ref, write: placement.WriteGroupStatus) -> View:
    group = cluster.server.get(ref.uid, write.version)
    view: View = cluster.server.put(replace(group, status=write.status))
    return view


def _pod(cluster: Cluster, ref: Ref, version: int | None = None) -> Pod:
    cluster.server.get(ref.uid, version)
    return cluster.pods.by_uid[ref.uid]


def _disrupt(cluster: Cluster, pod: Pod, reason: str, message: str) -> None:
    view, now_ms = pod.view, cluster.server.now_ms
    if view.node and not view.finished and view.deleted_at_ms is None:
        worked_ms = max(now_ms - (view.started_at_ms or now_ms), 0) * runs_to_completion(view)
        owner = f"{view.owner.kind}/{view.owner.name}" if view.owner else None
        lost_gpu_ms = worked_ms * (view.gpus or 0)
        eviction = Eviction(now_ms, view.node, view.namespace, view.name, owner, lost_gpu_ms)
        cluster.record.evictions.append(eviction)
    cluster.pods.delete(pod, Disruption(reason, message, now_ms))


def _merged(annotations: dict[str, str], changes: dict[str, str | None]) -> dict[str, str]:
    return {key: text for key, text in (annotations | changes).items() if text is not None}


ACTIONS: dict[str, Callable[[Cluster, Ref, Any], View | None]] = {
    action.__name__: action
    for action in (
        create_pod,
        change_pod,
        write_job_status,
        read_job,
        write_request_status,
        edit_request,
        record_initial_state,
        delete_request,
        cordon,
        uncordon,
        set_pending_taint,
        list_pods,
        evict_pod,
        mark_halted,
        set_suspect_taint,
        file_repair,
        bind_pod,
        mark_unschedulable,
        preempt_pod,
        write_group_status,
    )
}
