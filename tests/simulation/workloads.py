"""Jobs and pods as the modelled server stores them, and what kubelets and people do to them."""

from tests.simulation import job_validation
from tests.simulation.server import Actor, Kind, Refused, copy

OURS = "podledger.io/job-controller"
FINALIZER = "batch.kubernetes.io/job-tracking"
INDEX = "batch.kubernetes.io/job-completion-index"
FAILURES = "batch.kubernetes.io/job-index-failure-count"
IGNORED_FAILURES = "batch.kubernetes.io/job-index-ignored-failure-count"
CONTROLLER_UID = "batch.kubernetes.io/controller-uid"
NAMESPACE = "etl"
KUBELET = Actor("kubelet")


def phase_of(pod):
    return pod["status"]["phase"]


def has_ended(pod):
    return phase_of(pod) in ("Succeeded", "Failed")


def is_deleted(obj):
    return "deletionTimestamp" in obj["metadata"]


def is_tracked(pod):
    return FINALIZER in pod["metadata"].get("finalizers", ())


def _pod_problems(old, new):
    if is_deleted(old) and is_tracked(new) and not is_tracked(old):
        yield "no new finalizers can be added if the object is being deleted"


KINDS = {
    "Job": Kind(problems=job_validation.problems),
    "Pod": Kind(_pod_problems, lambda pod: 30 * ("nodeName" in pod["spec"] and not has_ended(pod))),
}


def new_job(name, uid, annotations=(), restartPolicy="Never", inits=(), selector=None, **spec):
    """With the API server's defaults. Of `inits`, those whose name begins `sidecar` are such."""
    if "parallelism" not in spec:
        spec.setdefault("completions", 1)
    labels = selector or {CONTROLLER_UID: uid}
    pod_spec = {
        "restartPolicy": restartPolicy,
        "containers": [{"name": "main"}],
        "initContainers": [
            {"name": each} | ({"restartPolicy": "Always"} if each.startswith("sidecar") else {})
            for each in inits
        ],
    }
    defaults = {
        "managedBy": OURS,
        "parallelism": 1,
        "backoffLimit": 2**31 - 1 if "backoffLimitPerIndex" in spec else 6,
        "podReplacementPolicy": "Failed" if "podFailurePolicy" in spec else "TerminatingOrFailed",
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod_spec},
    }
    metadata = {"namespace": NAMESPACE, "name": name, "uid": uid, "annotations": dict(annotations)}
    return {"kind": "Job", "metadata": metadata, "spec": defaults | spec, "status": {}}


def reference_to(job):
    name, uid = job["metadata"]["name"], job["metadata"]["uid"]
    return {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid, "controller": True}


def new_pod(job, name, annotations=(), *, owned=True):
    pod = copy(job["spec"]["template"]) | {"kind": "Pod", "status": {"phase": "Pending"}}
    pod["metadata"].update(
        namespace=job["metadata"]["namespace"], name=name, annotations=dict(annotations)
    )
    if owned:
        pod["metadata"].update(ownerReferences=[reference_to(job)], finalizers=[FINALIZER])
    return pod


def set_condition(pod, kind, value, at, **more):
    conditions = pod["status"].setdefault("conditions", [])
    if not any((each["type"], each["status"]) == (kind, value) for each in conditions):
        conditions[:] = [each for each in conditions if each["type"] != kind]
        conditions.append({"type": kind, "status": value, "lastTransitionTime": at, **more})


def container_status(pod, name):
    regular = any(each["name"] == name for each in pod["spec"]["containers"])
    key = "containerStatuses" if regular else "initContainerStatuses"
    statuses = pod["status"].setdefault(key, [])
    if not any(each["name"] == name for each in statuses):
        statuses.append({"name": name, "restartCount": 0, "state": {"running": {}}})
    return next(each for each in statuses if each["name"] == name)


def terminate(pod, container, code, at):
    container_status(pod, container)["state"] = {"terminated": {"exitCode": code, "finishedAt": at}}


class Kubelet:
    """Each method does nothing to a pod that has ended or gone."""

    def __init__(self, server):
        self._server = server

    def edit(self, uid, edit):
        pod = self._server.objects.get(uid)
        if pod and not has_ended(pod):
            self._server.update(uid, edit, KUBELET)

    def start(self, uid, *, ready=True, phase="Running", node="node-a"):
        def edit(pod):
            if not is_deleted(pod):
                pod["spec"].setdefault("nodeName", node)
                pod["status"]["phase"] = phase
                container_status(pod, "main")
                set_condition(pod, "Ready", str(ready), self._server.now)

        self.edit(uid, edit)

    def restart(self, uid, container="main", times=1):
        def edit(pod):
            container_status(pod, container)["restartCount"] += times

        self.edit(uid, edit)

    def end(self, uid, code):
        def edit(pod):
            pod["status"]["phase"] = "Failed" if code else "Succeeded"
            if "nodeName" in pod["spec"]:
                terminate(pod, "main", code, self._server.now)
                set_condition(pod, "Ready", "False", self._server.now)

        self.edit(uid, edit)

    def finish_deletion(self, uid, code=137):
        self.end(uid, code)
        if uid in self._server.objects:
            self._server.delete(uid, KUBELET, grace_s=0)

    def evict(self, uid, reason="EvictionByEvictionAPI"):
        now = self._server.now
        self.edit(
            uid, lambda pod: set_condition(pod, "DisruptionTarget", "True", now, reason=reason)
        )
        if uid in self._server.objects:
            self._server.delete(uid)


class Quota:
    """Admission that bounds the pods that have not ended. None is no bound."""

    def __init__(self, server):
        self._server, self.pods = server, None
        server.admission.append(self._admit)

    def _admit(self, verb, obj):
        if self.pods is None or (verb, obj["kind"]) != ("create", "Pod"):
            return
        if sum(not has_ended(pod) for pod in self._server.list("Pod")) >= self.pods:
            raise Refused("Denied", f"exceeded quota: pods={self.pods}")
