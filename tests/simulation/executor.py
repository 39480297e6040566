"""What the modelled connector does for each action. A new action needs an entry in ACTIONS."""

from podledger.connector.actions.health import taint_patch
from podledger.model import names
from podledger.model.times import format_time
from tests.simulation import workloads
from tests.simulation.server import Refused, drop_finalizer


def create_pod(server, subject, action, actor):
    annotations = {
        names.SERIAL: action.serial,
        workloads.INDEX: action.index,
        workloads.FAILURES: action.index_failures,
        workloads.IGNORED_FAILURES: action.index_ignored_failures or None,
    }
    texts = {key: str(value) for key, value in annotations.items() if value is not None}
    # Built from the Job that the watcher holds, which may be gone from the server.
    job = server.last_state[subject.uid]
    pod = workloads.new_pod(job, action.name, texts)
    if action.avoid_nodes:
        pod["spec"]["avoids"] = list(action.avoid_nodes)  # stands for the affinity
    return server.create(pod, actor)


def change_pod(server, subject, action, actor):
    if action.change == "delete":
        return server.delete(action.pod.uid, actor, action.version)
    if action.change == "adopt" and workloads.is_deleted(server.get(subject.uid)):
        raise Refused("NotFound")

    def edit(pod):
        metadata = pod["metadata"]
        drop_finalizer(pod, workloads.FINALIZER)
        if action.change == "disown":
            metadata.pop("ownerReferences", None)
        elif action.change == "adopt":
            metadata["ownerReferences"] = [workloads.reference_to(server.get(subject.uid))]
            metadata["finalizers"].append(workloads.FINALIZER)
            metadata["annotations"].setdefault(names.SERIAL, "0")

    return server.update(action.pod.uid, edit, actor, action.version)


def write_job_status(server, subject, action, actor):
    def edit(job):
        job["status"] = _as_stored(action.status)
        status, annotations = action.status, job["metadata"]["annotations"]
        for key, text in (names.NEXT_ATTEMPT, status.next_attempt), (names.REFUNDS, status.refunds):
            annotations.pop(key, None)
            if text:
                annotations[key] = text

    return server.update(subject.uid, edit, actor, action.version)


def read_job(server, subject, action, actor):
    return server.get(subject.uid)


def set_suspect_taint(server, subject, action, actor):
    def edit(node):
        if patch := taint_patch(node, action):
            node["metadata"]["annotations"] = {
                key: text for key, text in patch["metadata"]["annotations"].items() if text
            }
            node["spec"] |= patch["spec"]

    return server.update(subject.uid, edit, actor)


ACTIONS = {
    each.__name__: each
    for each in (create_pod, change_pod, write_job_status, read_job, set_suspect_taint)
}


def _as_stored(status):
    fields = {
        "startTime": _time(status.started_at_ms),
        "completionTime": _time(status.completed_at_ms),
        "active": status.active or None,
        "ready": status.ready,
        "terminating": status.terminating,
        "succeeded": status.succeeded or None,
        "failed": status.failed or None,
        "uncountedTerminatedPods": {
            "succeeded": list(status.uncounted_succeeded),
            "failed": list(status.uncounted_failed),
        },
        "completedIndexes": status.completed_indexes or None,
        "failedIndexes": status.failed_indexes,
        "conditions": [
            {
                "type": each.type,
                "status": each.status,
                "reason": each.reason,
                "message": each.message,
                "lastTransitionTime": _time(each.changed_at_ms),
                "lastProbeTime": _time(each.probed_at_ms),
            }
            for each in status.conditions
        ],
    }
    return {key: value for key, value in fields.items() if value is not None}


def _time(at_ms):
    return None if at_ms is None else format_time(at_ms)
