"""Brings a stand-in cluster to life: its kubelets, its default scheduler and its users.

A round of work gives every decider something to do, under names that never come again.
"""

import asyncio

from podledger.model import godel, names
from tests.standin import objects
from tests.standin.cluster import merged, uid_for
from tests.standin.running import leap

NODES = 12
VICTIMS = 6  # workloads that fail on a round's bad node
PLACED = {"schedulerName": "podledger"}
MOST_STEPS = 60
SETTINGS = (
    *("jobs.avoid_failed_nodes=true", "jobs.max_refunds=2"),
    *("kubeflow.mode=act", "maintenance.protected=[keep=me]"),
)


class Life:
    def __init__(self, cluster):
        self.cluster, self.namespace = cluster, ""
        self.nodes, self._bound = [], 0
        self._bad_node, self._doomed = None, set()
        for _ in range(NODES):
            self._add_node()
        limits = {"maxParallelOperations": 4, "maxUnavailable": 6}
        self.add("maintenanceoperatorconfigs", "default", "podledger", spec=limits)
        self.add("daemonsets", "driver", "kube-system")
        self.add("poddisruptionbudgets", "web", "shop", status={"disruptionsAllowed": 1})
        self.add("priorityclasses", "cheap", "", value=0)
        cluster.listeners.append(self._on_change)

    def add(self, resource, name, namespace=None, **fields):
        metadata = {"name": name, "namespace": self.namespace if namespace is None else namespace}
        return self.cluster.create(resource, merged(fields, {"metadata": metadata}))

    def add_job(self, name, pods, **options):
        uid = uid_for(f"{self.cluster.name}/{self.namespace}/{name}")
        return self.cluster.create("jobs", objects.job(self.namespace, name, uid, pods, **options))

    def add_pod(self, owner, name, **changes):
        template = owner["spec"].get("template") or objects.template(name)
        return self.cluster.create("pods", merged(objects.pod_of(owner, name, template), changes))

    def pods(self, phase):
        found = self.cluster.all("pods")
        return [pod for pod in found if pod.get("status", {}).get("phase", "Pending") == phase]

    def end(self, pod, exit_code=0):
        status = objects.pod_status(pod["status"]["startTime"], self.cluster.now, exit_code)
        self.cluster.patch("pods", pod, {"status": status})

    async def play_round(self, name):
        await self.begin_round(name)
        await self.finish_round()
        await self.clear_round()

    async def begin_round(self, name):
        self.namespace, self._bad_node = name, self.nodes[0]
        self.add("namespaces", name, "")
        self._doomed = {f"victim-{number}" for number in range(VICTIMS)}
        for victim in sorted(self._doomed):
            self.add_job(victim, 1)
        self.add_job("sweep", 12, completionMode="Indexed", backoffLimitPerIndex=1, parallelism=6)
        self.add_job("placed", 6, pod_spec=PLACED)
        self.add_job("hopeless", 1, backoffLimit=1)
        self._add_stock_job()
        self._add_training_job()
        self._add_hard_cases()
        await leap(self.cluster, 30)
        drained, guarded = self.nodes[1], self.nodes[2]
        keeper = {"metadata": {"labels": {"keep": "me"}}, "spec": {"nodeName": guarded}}
        self.add_pod(self._service, "keeper", **keeper)
        self.add_pod(self._service, "evicted", spec={"nodeName": drained})
        for node in (drained, guarded):
            self.cluster.create("nodemaintenances", objects.request(f"{name}-{node}", node))
        await leap(self.cluster, 30)

    async def finish_round(self):
        for _ in range(MOST_STEPS):
            for pod in self.pods("Running"):
                owner = pod["metadata"]["ownerReferences"][0]
                is_unlucky = pod["spec"]["nodeName"] == self._bad_node
                if owner["kind"] == "Job" or pod["metadata"]["name"] == "keeper":
                    self.end(pod, int(is_unlucky or owner["name"] == "hopeless"))
            await leap(self.cluster, 25)
            if all(map(_is_over, self.cluster.all("jobs"))):
                return
        raise AssertionError([job for job in self.cluster.all("jobs") if not _is_over(job)])

    async def clear_round(self):
        """Deletes the round's objects, and replaces its bad node, as an autoscaler would."""
        cluster = self.cluster
        for resource in ("jobs", "pytorchjobs", "podgroups", "pods", "persistentvolumeclaims"):
            for each in cluster.all(resource):
                cluster.delete(resource, each)
        for resource in ("nodemaintenances", "namespaces", "persistentvolumes"):
            for each in cluster.all(resource):
                cluster.delete(resource, each)
        cluster.delete("nodes", {"metadata": {"name": self.nodes.pop(0)}})
        self._add_node()
        for _ in range(MOST_STEPS):
            await leap(self.cluster, 60)
            if not cluster.all("pods") + cluster.all("nodemaintenances"):
                return
        raise AssertionError(cluster.all("pods") + cluster.all("nodemaintenances"))

    def _add_node(self):
        node = self.cluster.create("nodes", objects.node(self.cluster.version, self.cluster.now))
        self.nodes.append(node["metadata"]["name"])

    def _add_stock_job(self):
        """Its controller, which is not podledger, runs one pod too many."""
        job = self.add_job("stock", 2, managed=False, completionMode="Indexed")
        self.cluster.patch("jobs", job, {"status": {"startTime": self.cluster.now, "active": 3}})
        for name, index in (("a", "0"), ("b", "1"), ("c", "1")):
            metadata = {"annotations": {names.COMPLETION_INDEX: index}}
            self.add_pod(job, f"stock-{name}", metadata=metadata)

    def _add_training_job(self):
        spec = {"runPolicy": {"backoffLimit": 1}, "pytorchReplicaSpecs": {"Worker": {}}}
        head = {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob"}
        job = self.add("pytorchjobs", "train", spec=spec, **head)
        for index in "01":
            labels = {names.REPLICA_TYPE: "worker", names.REPLICA_INDEX: index}
            self.add_pod(
                *(job, f"train-worker-{index}"),
                metadata={"labels": labels},
                spec={"restartPolicy": "OnFailure", "nodeName": self.nodes[3 + int(index)]},
                status=objects.pod_status(self.cluster.now, restarts=2),
            )

    def _add_hard_cases(self):
        """For placement: a gang, a pod that fits nowhere, and one that must preempt."""
        head = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "spec": {}}
        owner = self._service = self.add("replicasets", f"service-{self.namespace}", **head)
        self.cluster.delete("replicasets", owner)  # nobody watches these
        self.add("podgroups", "gang", spec={"minMember": 2})
        self.add("persistentvolumeclaims", "data")
        self.add("persistentvolumes", f"data-{self.namespace}", "")
        for member in "ab":
            grouped = {"annotations": {godel.GROUP: "gang"}}
            self.add_pod(owner, f"gang-{member}", metadata=grouped, spec=PLACED)
        self.add_pod(owner, "misfit", spec=PLACED | {"nodeSelector": {"accelerator": "none"}})
        gpus = [{"name": "main", "resources": {"requests": {"nvidia.com/gpu": "8"}}}]
        pinned = {"containers": gpus, "nodeSelector": {"kubernetes.io/hostname": self.nodes[5]}}
        cheap = {"annotations": {godel.PREEMPTIBLE: "true"}}
        running = {"nodeName": self.nodes[5], "priorityClassName": "cheap"}
        self.add_pod(owner, "cheap", metadata=cheap, spec=pinned | running)
        self.add_pod(owner, "urgent", spec=PLACED | pinned | {"priority": 1000})

    def _on_change(self, resource, obj):
        if resource == "pods":
            asyncio.get_running_loop().call_soon(self._run, obj)

    def _run(self, pod):
        cluster, pod = self.cluster, self.cluster.latest("pods", pod)
        if pod is None or "phase" in pod.get("status", {}):
            return
        if pod["spec"].get("nodeName"):
            cluster.patch("pods", pod, {"status": objects.pod_status(cluster.now)})
        elif pod["spec"]["schedulerName"] != "podledger":
            cluster.patch("pods", pod, {"spec": {"nodeName": self._choose_node(pod)}})

    def _choose_node(self, pod):
        if (owner := pod["metadata"]["ownerReferences"][0]["name"]) in self._doomed:
            self._doomed.remove(owner)
            return self._bad_node
        self._bound += 1
        return self.nodes[3:][self._bound % len(self.nodes[3:])]


def _is_over(job):
    conditions = job["status"].get("conditions") or ()
    is_finished = any(each["type"] in ("Complete", "Failed") for each in conditions)
    return is_finished or "managedBy" not in job["spec"]
