"""Which pods are on which node, and which of them are protected."""

from __future__ import annotations

from podledger.deciders.frame.facts import Facts, Known
from podledger.deciders.frame.label_index import Groups
from podledger.model import names
from podledger.model.maintenance_policy import MaintenancePolicy
from podledger.model.selectors import parse_selector
from podledger.model.views import PodView


class Occupancy:
    def __init__(self, facts: Facts, policy: MaintenancePolicy) -> None:
        self._pods = facts.pods.rows
        self._selectors = [parse_selector(text) for text in policy.protected]
        self._tracks_owners = policy.spare_work
        self._on_node, self._protected, self._of_owner = Groups(), Groups(), Groups()

    def see(self, known: Known[PodView], before: PodView | None) -> bool:
        """Returns whether the protected pods of its node have changed."""
        pod = known.view
        was_protected = pod.uid in self._protected[pod.node]
        if before and before.node:
            self._on_node.discard(before.node, pod.uid)
            self._protected.discard(before.node, pod.uid)
            self._of_owner.discard(_workload(before), pod.uid)
        if known.gone or not pod.node:
            return was_protected
        self._on_node.add(pod.node, pod.uid)
        if self._tracks_owners:
            self._of_owner.add(_workload(pod), pod.uid)
        if not pod.finished and any(each.matches(pod.labels) for each in self._selectors):
            self._protected.add(pod.node, pod.uid)
            return not was_protected
        return was_protected

    def pods_on(self, node: str) -> list[PodView]:
        pods = (self._pods[uid].view for uid in self._on_node[node])
        return sorted(pods, key=lambda pod: (pod.namespace, pod.name, pod.uid))

    def protected_on(self, node: str) -> PodView | None:
        """The oldest, so that the reason for waiting seldom changes."""
        pods = (self._pods[uid].view for uid in self._protected[node])
        return min(pods, key=lambda pod: (pod.created_at_ms, pod.uid), default=None)

    def workload_of(self, pod_uid: str) -> str:
        return _workload(self._pods[pod_uid].view)

    def nodes_of(self, workload_uid: str) -> set[str]:
        return {self._pods[uid].view.node or "" for uid in self._of_owner[workload_uid]}


def _workload(pod: PodView) -> str:
    return pod.labels.get(names.JOBSET_UID) or (pod.owner.uid if pod.owner else pod.uid)


def describe_pod(pod: PodView) -> str:
    owner = f" of {pod.owner.kind} {pod.owner.name}" if pod.owner else ""
    return f"{pod.namespace}/{pod.name}{owner}"
