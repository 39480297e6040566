"""Takes podledger's finalizer off a pod, and leaves any others."""

from __future__ import annotations

from dataclasses import dataclass

from podledger.connector.kube.client import MERGE_PATCH, Client
from podledger.errors import Failure
from podledger.model.names import TRACKING_FINALIZER
from podledger.release.survey import Pod

MOST_TRIES = 10


@dataclass(frozen=True)
class RemoveFinalizer:
    pod: Pod
    marks = ("pod finalizer",)
    deciders = frozenset({"jobs"})

    def __str__(self) -> str:
        return f"pod {self.pod.namespace}/{self.pod.name}"

    async def apply(self, client: Client) -> None:
        pod = self.pod
        path = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}"
        for _ in range(MOST_TRIES):
            others = [name for name in pod.finalizers if name != TRACKING_FINALIZER]
            patch = {"metadata": {"resourceVersion": pod.version, "finalizers": others}}
            response = await client.request("PATCH", path, patch, content_type=MERGE_PATCH)
            if response.status == 409:
                response = await client.request("GET", path)
                if response.ok and self._is_still_held(pod := Pod.of(response.body)):
                    continue
            if response.ok or response.status == 404:
                return
            raise response.failure("remove its finalizer")
        raise Failure("cannot remove its finalizer: the pod keeps changing")

    def _is_still_held(self, now: Pod) -> bool:
        """Once another Job has adopted the pod, the finalizer is that Job's."""
        is_adopted = now.owner_uid not in (None, self.pod.owner_uid)
        return now.uid == self.pod.uid and now.is_tracked and not is_adopted
