"""The life of a test cluster, and its objects. `Cluster` adds the helpers for scheduling."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self, TypeVar

from podledger.testing import manifests
from podledger.testing.api import NAMESPACES, NODES, ApiError, Json, pod_path, pods_path
from podledger.testing.blocking import BlockingClient
from podledger.testing.control_plane import ControlPlane
from podledger.testing.scheduler import Scheduler, SchedulerProcess

T = TypeVar("T")

TIMEOUT_S = 120.0
POLL_S = 0.1
MOST_PODS_SHOWN = 10
# Those that make pods, and those that keep up what a scheduler reads.
CONTROLLERS = (
    "replicationcontroller,replicaset,deployment,statefulset,job,garbagecollector,"
    "disruption,persistentvolume-binder,pvc-protection,pv-protection"
)


class LocalCluster:
    namespace: str
    """Where objects go unless they name another. It is new after each `reset`."""

    def __init__(self, scheduler: Scheduler | None = None) -> None:
        self._first_scheduler = scheduler or Scheduler.podledger()
        self._created: list[str] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._plane = stack.enter_context(ControlPlane())
            self._client = BlockingClient(self._plane)
            stack.callback(self._client.close)
            self._process = SchedulerProcess(self._plane, self._first_scheduler)
            stack.callback(lambda: self._process.kill())
            self._enter_new_namespace()
            self._install_pod_groups()
            self._process.start()
            self._plane.start_controller_manager(f"--controllers={CONTROLLERS}")
            self._client.start_kubelet()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def kubeconfig(self) -> Path:
        """An administrator's."""
        return self._plane.kubeconfig

    @property
    def scheduler(self) -> Scheduler:
        return self._process.scheduler

    @property
    def scheduler_state(self) -> Path:
        """The folder that {state} stands for."""
        return self._process.state

    def start_scheduler(self, scheduler: Scheduler | None = None) -> None:
        """Starts the same one again, unless it runs, or puts another in its place."""
        if scheduler and scheduler != self.scheduler:
            self._process.stop()
            self._process = SchedulerProcess(self._plane, scheduler)
        self._process.start()

    def kill_scheduler(self, *, wipe: bool = False) -> None:
        """Ends it with SIGKILL. With `wipe`, its state folder is lost too."""
        self._process.kill(wipe=wipe)

    @contextmanager
    def kubelet_paused(self) -> Iterator[None]:
        """Meanwhile no pod starts, and a deleted pod stays on its node, terminating."""
        self._client.stop_kubelet()
        try:
            yield
        finally:
            self._client.start_kubelet()

    def reset(self) -> None:
        """Deletes every pod and node and all that `create` made, and moves to a new namespace."""
        client = self._client
        while self._created:
            client.discard(self._created.pop())

        def has_no_pods() -> bool:
            pods = self._list(pods_path())
            for pod in pods:
                client.discard(pod_path(pod))
            return not pods

        self._poll(has_no_pods, "the pods to be gone", TIMEOUT_S)
        client.run(client.api.delete(NODES))
        self._enter_new_namespace()

    def create(self, manifest: Json) -> Json:
        """Creates an object of any kind, and returns it."""
        client = self._client
        created = client.run(
            client.api.create(client.collection(manifest, self.namespace), manifest)
        )
        # No controller empties a namespace here, so a deleted one would stay, refusing new objects.
        if manifest["kind"] != "Namespace" and created.get("metadata", {}).get("uid"):
            self._created.append(self._path(created))
        return created

    def get(self, manifest: Json) -> Json:
        """The object as it is now. Only the manifest's version, kind and name matter."""
        return self._client.run(self._client.api.get(self._path(manifest)))

    def patch(self, manifest: Json, changes: Json) -> Json:
        """Applies a JSON merge patch, in which None removes a field."""
        return self._client.run(self._client.api.patch(self._path(manifest), changes))

    def delete(self, manifest: Json) -> None:
        """As kubectl deletes, but without waiting."""
        self._client.run(self._client.api.delete(self._path(manifest)))

    def wait_until(
        self,
        condition: Callable[[], T | None],
        what: str = "the condition",
        *,
        timeout_s: float = TIMEOUT_S,
    ) -> T:
        """The first true value of `condition`. It fails at once if the scheduler has exited."""

        def checked() -> T | None:
            self._process.check()
            self._client.check()
            return condition()

        return self._poll(checked, what, timeout_s)

    def _poll(self, condition: Callable[[], T | None], what: str, timeout_s: float) -> T:
        deadline = time.monotonic() + timeout_s
        while not (value := condition()):
            if time.monotonic() > deadline:
                waiting = [pod for pod in self._list(pods_path()) if "nodeName" not in pod["spec"]]
                lines = map(_why_waiting, waiting[:MOST_PODS_SHOWN])
                raise TimeoutError("\n  ".join([f"waited {timeout_s:g} s for {what}", *lines]))
            time.sleep(POLL_S)
        return value

    def _path(self, manifest: Json) -> str:
        return self._client.path(manifest, self.namespace)

    def _list(self, path: str, **query: str) -> list[Json]:
        """A list leaves out its items' kind, without which they could not be handed back."""
        found = self._client.run(self._client.api.get(path, **query))
        kind = {"apiVersion": found["apiVersion"], "kind": found["kind"].removesuffix("List")}
        return [kind | item for item in found["items"]]

    def _enter_new_namespace(self) -> None:
        made = self._client.api.create(NAMESPACES, {"metadata": {"generateName": "test-"}})
        self.namespace = self._client.run(made)["metadata"]["name"]

    def _install_pod_groups(self) -> None:
        for group in manifests.GROUP_APIS:
            self.create(manifests.pod_group_crd(group))
        self._created.clear()

        def are_served() -> bool:
            try:
                for group in manifests.GROUP_APIS:
                    kind = {"apiVersion": f"{group}/v1alpha1", "kind": "PodGroup"}
                    self._list(self._client.collection(kind, self.namespace))
            except ApiError:
                return False
            return True

        self._poll(are_served, "PodGroups to be served", TIMEOUT_S)


def scheduled_condition(pod: Json) -> Json:
    conditions = pod["status"].get("conditions", [])
    return next((each for each in conditions if each["type"] == "PodScheduled"), {})


def _why_waiting(pod: Json) -> str:
    silence = f"nothing from its scheduler, {pod['spec']['schedulerName']}"
    why = scheduled_condition(pod).get("message") or silence
    return f"pod {pod['metadata']['name']} has no node: {why}"
