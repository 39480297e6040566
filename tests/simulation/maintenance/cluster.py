"""The objects of node maintenance as the modelled server stores them, and what people do."""

from podledger.model.times import format_time
from tests.simulation import workloads as w
from tests.simulation.server import Actor, Kind, uid_of

REQUEST, CONFIG, BUDGET = "NodeMaintenance", "MaintenanceOperatorConfig", "PodDisruptionBudget"
FINALIZER = "maintenance.nvidia.com/finalizer"
INITIAL_STATE = "maintenance.nvidia.com/node-initial-state.unschedulable"
MARK, HALTED = "podledger.io/cordoned-for", "podledger.io/halted"
OPERATOR = Actor("operator")
KINDS = w.KINDS | {kind: Kind() for kind in ("Node", REQUEST, CONFIG, BUDGET, "DaemonSet", "Lease")}


def name_of(obj):
    return obj["metadata"]["name"]


def notes_of(obj):
    return obj["metadata"]["annotations"]


def condition_of(obj, kind):
    return next((each for each in obj["status"].get("conditions", ()) if each["type"] == kind), {})


def phase_of(request):
    return condition_of(request, "Ready").get("reason")


def is_started(request):
    return phase_of(request) not in (None, "Pending")


def is_cordoned(node):
    return bool(node["spec"].get("unschedulable"))


def is_unavailable(node):
    return is_cordoned(node) or condition_of(node, "Ready")["status"] != "True"


def merge(target, patch):
    """A JSON merge patch, in place."""
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            merge(target.setdefault(key, {}), value)
        else:
            target[key] = value


def namespace_of(kind):
    return {"Node": "", CONFIG: "podledger"}.get(kind, w.NAMESPACE)


class Cluster:
    def __init__(self, server):
        self.server = server

    def find(self, kind, name):
        return self.server.named(kind, namespace_of(kind), name)

    def patch(self, obj, **parts):
        return self.server.update(uid_of(obj), lambda each: merge(each, parts))

    def put(self, kind, name, metadata=(), spec=(), status=()):
        """Creates the object, or patches it."""
        parts = {"metadata": dict(metadata), "spec": dict(spec), "status": dict(status)}
        if existing := self.find(kind, name):
            return self.patch(existing, **parts)
        blank = {"annotations": {}, "labels": {}, "finalizers": []}
        obj = {"kind": kind, "metadata": {"name": name, "namespace": namespace_of(kind), **blank}}
        merge(obj, parts)
        return self.server.create(obj)

    def node(self, name, ready=True, **labels):
        status = {"conditions": [{"type": "Ready", "status": str(ready)}]}
        return self.put("Node", name, {"labels": labels}, status=status)

    def cordon(self, node, cordoned=True):
        self.patch(node, spec={"unschedulable": cordoned or None})

    def request(self, name, node, requestor="ops", annotations=(), **spec):
        """With the defaults of the schema."""
        spec = {"nodeName": node, "requestorID": requestor, "cordon": True} | spec
        if "drainSpec" in spec:
            spec["drainSpec"] = {"timeoutSeconds": 300} | spec["drainSpec"]
        return self.put(REQUEST, name, {"annotations": dict(annotations)}, spec)

    def set_condition(self, request, kind, value, reason, actor=OPERATOR):
        def edit(obj):
            w.set_condition(obj, kind, str(value), self.server.now, reason=reason)

        return self.server.update(uid_of(request), edit, actor)

    def fail(self, request, failed=True):
        self.set_condition(request, "RequestorFailed", failed, "FailedMaintenance", Actor("user"))

    def config(self, annotations=(), **spec):
        return self.put(CONFIG, "default", {"annotations": dict(annotations)}, spec)

    def budget(self, app, allowed):
        """It covers the pods whose label `app` is its name."""
        self.put(BUDGET, app, status={"disruptionsAllowed": allowed})

    def renew_lease(self, holder="operator"):
        spec = {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": self.server.now}
        self.put("Lease", "a9620a8f.nvidia.com", spec=spec)

    def pod(self, name, node, owner="ReplicaSet/web", gpus=0, age_s=0, **labels):
        metadata = {"labels": labels}
        if owner:
            kind, owner_name = owner.split("/")
            found = self.find(kind, owner_name) or self.put(kind, owner_name)
            metadata["ownerReferences"] = [w.reference_to(found) | {"kind": kind}]
        resources = {"nvidia.com/gpu": str(gpus)} if gpus else {labels.pop("resource", "cpu"): "1"}
        container = {"name": "main", "resources": {"requests": resources, "limits": resources}}
        spec = {"nodeName": node, "containers": [container]}
        status = {"phase": "Running", "startTime": format_time(self.server.now_ms - age_s * 1000)}
        return self.put("Pod", name, metadata, spec, status)

    def schedulable(self):
        """Untainted nodes, or failing those the tainted ones."""
        nodes = [node for node in self.server.list("Node") if not is_unavailable(node)]
        return [
            name_of(node) for node in [n for n in nodes if not n["spec"].get("taints")] or nodes
        ]
