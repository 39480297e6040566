"""Builds the nodes, pods and groups of a modelled cluster, and plays their kubelet."""

from podledger.model.policy import Policy
from podledger.model.times import format_time
from tests.simulation import workloads as w
from tests.simulation.acting import ActingWorld
from tests.simulation.maintenance import cluster as maintenance
from tests.simulation.placement import api
from tests.simulation.server import Kind, uid_of

GODEL, GPU, HOST = "godel.bytedance.com/", "nvidia.com/gpu", "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PRIORITIES = {"low": 1, "mid": 100, "high": 1000, "top": 10_000}
CLUSTER_WIDE = ("Namespace", "PersistentVolume", "PriorityClass")
KINDS = maintenance.KINDS | {
    kind: Kind() for kind in (*CLUSTER_WIDE, "PersistentVolumeClaim", "GodelPodGroup", "PodGroup")
}


def node_of(pod):
    return pod["spec"].get("nodeName")


def pod_term(app, key=HOST, **more):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key, **more}


class Cluster(maintenance.Cluster):
    def whole(self, kind, name, annotations=(), labels=(), **fields):
        metadata = {"name": name, "annotations": dict(annotations), "labels": dict(labels)}
        metadata["namespace"] = "" if kind in CLUSTER_WIDE else w.NAMESPACE
        return self.server.create({"kind": kind, "metadata": metadata, "status": {}, **fields})

    def machine(self, name, cpu=8, gpu=0, slots=110, taints=(), **labels):
        allocatable = {"cpu": str(cpu), "memory": "32Gi", GPU: str(gpu), "pods": str(slots)}
        status = {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]}
        metadata = {"labels": {HOST: name, **labels}}
        return self.put("Node", name, metadata, {"taints": list(taints)}, status)

    def group(self, name, least, kind="GodelPodGroup", topology=None, **spec):
        if topology:
            spec["affinity"] = {"podGroupAffinity": {"required": [{"topologyKey": topology}]}}
        return self.put(kind, name, spec={"minMember": least, **spec})

    def budget(self, app, allowed):
        spec = {"selector": {"matchLabels": {"app": app}}}
        return self.put(maintenance.BUDGET, app, spec=spec, status={"disruptionsAllowed": allowed})

    def work(self, name, cpu=1, gpu=0, *, at=None, rank=None, notes=(), labels=(), **spec):
        """A pod for podledger to place, or one that has been running `at` a node for a minute.

        `notes` are Gödel's annotations, without their prefix.
        """
        ports = [{"hostPort": spec.pop("port")}] if "port" in spec else []
        requests = {"cpu": str(cpu), GPU: str(gpu)}
        container = {"name": "main", "ports": ports, "resources": {"requests": requests}}
        spec = {"schedulerName": "podledger", "restartPolicy": "Never", **spec}
        spec |= {"priorityClassName": rank, "priority": PRIORITIES.get(rank, 0), "nodeName": at}
        status = {"phase": "Running", "startTime": format_time(self.server.now_ms - 60_000)}
        annotations = {GODEL + key: text for key, text in dict(notes).items()}
        metadata = {"annotations": annotations, "labels": dict(labels)}
        spec["containers"] = [container]
        return self.put("Pod", name, metadata, spec, status if at else {"phase": "Pending"})

    def finish(self, name, phase="Succeeded"):
        self.patch(self.find("Pod", name), status={"phase": phase})


class PlacementWorld(ActingWorld):
    def __init__(self, weather, **settings):
        settings["placement"] = {"enabled": True} | settings.get("placement", {})
        super().__init__(KINDS, api.serve, weather, Policy(**settings))
        self.cluster = Cluster(self.server)
        self.start_ms, self.shutdown_ms = lambda: 1000, lambda: 2000
        self.server.listeners.append(self._play_kubelet)
        for name, value in PRIORITIES.items():
            self.cluster.whole("PriorityClass", name, value=value)

    def _play_kubelet(self, change):
        old, new = change.before, change.after
        if change.kind != "Pod" or not (old and new):
            return
        if node_of(new) and not node_of(old):
            self.after(self.start_ms(), lambda: self._start(uid_of(new)))
        if w.is_deleted(new) and not w.is_deleted(old):
            self.after(self.shutdown_ms(), lambda: self._remove(uid_of(new)))

    def _start(self, uid):
        pod = self.server.objects.get(uid)
        if pod and w.phase_of(pod) == "Pending":
            self.cluster.patch(pod, status={"phase": "Running", "startTime": self.server.now})

    def _remove(self, uid):
        if uid in self.server.objects:
            self.server.delete(uid, grace_s=0)
