"""The helpers for tests of scheduling."""

import uuid
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress

from podledger.model import godel
from podledger.testing import manifests
from podledger.testing.api import NAMESPACES, NODES, Json, pods_path
from podledger.testing.local_cluster import TIMEOUT_S, LocalCluster, scheduled_condition
from podledger.testing.manifests import Amounts, godel_annotations, head
from podledger.testing.pod_status import has_ended

HOST_PORT = 4321
# The first of each is kube-scheduler's and podledger's; the others are Gödel's.
SUCCESSES = ("Scheduled", "SchedulePodSuccessfully", "Bind")
FAILURES = ("FailedScheduling", "FailToSchedulePod", "FailToPreempt")


class Cluster(LocalCluster):
    """A context manager: a real control plane on loopback, a scheduler and a stand-in kubelet.

    It has no nodes at first. Objects are plain JSON. Every call blocks, and a wait that runs out
    raises TimeoutError.
    """

    def add_node(
        self,
        name: str,
        capacity: Amounts | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        **spec: object,
    ) -> Json:
        """A Ready node. `spec` takes a Node's own fields, such as `taints`."""
        return self.create(manifests.node(name, capacity, labels) | {"spec": spec})

    def create_pod(
        self,
        name: str,
        requests: Amounts | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        annotations: Mapping[str, str] | None = None,
        **spec: object,
    ) -> Json:
        """A pause pod for the scheduler under test. `spec` takes a Pod's own fields."""
        pod = head(
            "v1", "Pod", name, labels=dict(labels or {}), annotations={**(annotations or {})}
        )
        pause = manifests.pause_spec(self.scheduler.name, requests, None)
        return self.create(pod | {"spec": pause | spec})

    def get_pod(self, name: str) -> Json:
        return self.get(head("v1", "Pod", name))

    def finish_pod(self, name: str, exit_code: int = 0) -> Json:
        """Ends a pod that has a node. Otherwise pods run until they are deleted."""
        pod = self.get_pod(name)
        if "nodeName" not in pod["spec"]:
            raise ValueError(f"pod {name} has no node, so it cannot finish")
        return self._client.run(self._client.kubelet.finish(pod, exit_code))

    def pods(self, label_selector: str = "") -> list[Json]:
        """Those of the namespace, by name."""
        return self._list(pods_path(self.namespace), labelSelector=label_selector)

    def events(self, pod: str) -> list[Json]:
        """The Events about pods of this name, deleted ones too."""
        about = f"involvedObject.kind=Pod,involvedObject.name={pod}"
        return self._list(f"{NAMESPACES}/{self.namespace}/events", fieldSelector=about)

    def create_host_port_pods(
        self,
        name: str,
        replicas: int,
        *,
        node_selector: Mapping[str, str] | None = None,
        expect_running: bool = True,
        timeout_s: float = TIMEOUT_S,
    ) -> list[Json]:
        """A ReplicationController of pods on host port 4321, so at most one fits on a node.

        Returns them once all run. Without `expect_running`, it returns once each runs or has been
        found unschedulable, or else when the time is up.
        """
        spec = manifests.pause_spec(self.scheduler.name, None, HOST_PORT)
        template = {
            "metadata": {"labels": {"name": name}, "annotations": godel_annotations()},
            "spec": spec | {"nodeSelector": dict(node_selector or {})},
        }
        controller = head("v1", "ReplicationController", name)
        self.create(controller | {"spec": {"replicas": replicas, "template": template}})

        def is_settled(pod: Json) -> bool:
            is_refused = scheduled_condition(pod).get("status") == "False"
            return pod["status"]["phase"] == "Running" or (is_refused and not expect_running)

        with suppress(*([] if expect_running else [TimeoutError])):
            self.wait_until(
                lambda: sum(map(is_settled, self.pods(f"name={name}"))) >= replicas,
                f"{replicas} pod(s) of {name} to run",
                timeout_s=timeout_s,
            )
        return self.pods(f"name={name}")

    def label_matching_no_node(self) -> dict[str, str]:
        """One label, ready to be a node selector."""
        taken = {key for node in self._list(NODES) for key in node["metadata"].get("labels", {})}
        while (key := f"{godel.PREFIX}e2e-{uuid.uuid4()}") in taken:
            pass
        return {key: str(uuid.uuid4())}

    def nodes_that_can_run_pod(self, count: int = 1, *, timeout_s: float = TIMEOUT_S) -> list[str]:
        """Different nodes, each found by running a probe pod and then deleting it."""
        found: list[str] = []
        for _ in range(count):
            found.append(self._probe(found, timeout_s))
        return found

    def pods_scheduled(
        self, nodes: Collection[str] | None = None, pods: Iterable[Json] | None = None
    ) -> tuple[list[Json], list[Json]]:
        """The pods on these nodes (by default, on any), and the pods that have no node."""
        scheduled, unscheduled = [], []
        for pod in self.pods() if pods is None else pods:
            if not (node := pod["spec"].get("nodeName")):
                unscheduled.append(pod)
            elif nodes is None or node in nodes:
                # A pod that was created on its node has no such condition.
                if scheduled_condition(pod).get("status", "True") != "True":
                    name = pod["metadata"]["name"]
                    raise AssertionError(f"pod {name} is on {node}, but PodScheduled is not True")
                scheduled.append(pod)
        return scheduled, unscheduled

    def wait_for_running(self, pod: str, *, timeout_s: float = TIMEOUT_S) -> Json:
        def running() -> Json | None:
            found = self.get_pod(pod)
            return found if found["status"]["phase"] == "Running" else None

        return self.wait_until(running, f"pod {pod} to run", timeout_s=timeout_s)

    def wait_for_stable(self, *, timeout_s: float = TIMEOUT_S) -> int:
        """Until every unfinished pod, in any namespace, has a node. Returns how many there are."""
        pods: list[Json] = []

        def is_stable() -> bool:
            pods[:] = self._unfinished()
            return not self.pods_scheduled(pods=pods)[1]

        self.wait_until(is_stable, "every pod to have a node", timeout_s=timeout_s)
        return len(pods)

    def wait_for_deletions(self, *, timeout_s: float = TIMEOUT_S) -> None:
        """Until no unfinished pod, in any namespace, is terminating."""
        self.wait_until(
            lambda: not any("deletionTimestamp" in pod["metadata"] for pod in self._unfinished()),
            "the deleted pods to go",
            timeout_s=timeout_s,
        )

    def wait_for_verdict(
        self,
        pod: str,
        *,
        scheduled: bool,
        after: Callable[[], object] | None = None,
        containing: str = "",
        timeout_s: float = TIMEOUT_S,
    ) -> Json:
        """The Event in which the scheduler says that it has placed the pod, or that it cannot.

        Given `after`, it calls that, and no Event from before counts. It fails at once if a pod
        that should not be scheduled is.
        """
        earlier = set()
        if after:
            earlier = {each["metadata"]["resourceVersion"] for each in self.events(pod)}
            after()
        wanted = ("Normal", SUCCESSES) if scheduled else ("Warning", FAILURES)

        def verdict() -> Json | None:
            named = self._list(pods_path(self.namespace), fieldSelector=f"metadata.name={pod}")
            for current in named:
                if not scheduled and (node := current["spec"].get("nodeName")):
                    raise AssertionError(f"pod {pod} was not to be scheduled, but is on {node}")
                for event in self.events(pod):
                    if (
                        event["metadata"]["resourceVersion"] not in earlier
                        and event["involvedObject"].get("uid") == current["metadata"]["uid"]
                        and event.get("type") == wanted[0]
                        and event.get("reason") in wanted[1]
                        and containing in event.get("message", "")
                    ):
                        return event
            return None

        saying = f" containing {containing!r}" if containing else ""
        what = f"a {wanted[1][0]} Event{saying} about pod {pod}"
        return self.wait_until(verdict, what, timeout_s=timeout_s)

    def _unfinished(self) -> list[Json]:
        return [pod for pod in self._list(pods_path()) if not has_ended(pod)]

    def _probe(self, barred: list[str], timeout_s: float) -> str:
        # A field selector takes one value, so each node needs a requirement of its own.
        fields = [{"key": "metadata.name", "operator": "NotIn", "values": [n]} for n in barred]
        terms = {"nodeSelectorTerms": [{"matchFields": fields}]}
        elsewhere = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
        name = f"probe-{uuid.uuid4().hex[:8]}"
        probe = self.create_pod(
            name, annotations=godel_annotations(), affinity=elsewhere if barred else None
        )
        try:
            node: str = self.wait_for_running(name, timeout_s=timeout_s)["spec"]["nodeName"]
        finally:
            self._client.discard(self._path(probe))
        return node
