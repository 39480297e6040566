"""Which pods are attempts, and at what."""

from __future__ import annotations

from podledger.deciders.frame.facts import Facts
from podledger.model import names
from podledger.model.convert.metadata import whole_number
from podledger.model.views import TRAINING_KINDS, Owner, PodView, Ref

_SERVING_KINDS = ("ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Node")


def runs_to_completion(pod: PodView) -> bool:
    if pod.restart_policy is None:
        return pod.owner is not None and pod.owner.kind not in _SERVING_KINDS
    # A training job ends its parameter servers and workers itself, so they may restart Always.
    return pod.restart_policy != "Always" or bool(pod.owner and pod.owner.kind in TRAINING_KINDS)


def subject_of(pod: PodView) -> Ref:
    """Its controlling owner, or the pod itself if it has none."""
    owner = pod.owner
    return Ref(owner.kind, pod.namespace, owner.name, owner.uid) if owner else pod.ref


def parent_of(pod: PodView, facts: Facts) -> Owner | None:
    """The owner of the pod's Job."""
    job = facts.jobs.get(pod.job_uid or "")
    if job and job.view.owner:
        return job.view.owner
    if name := pod.labels.get(names.JOBSET_NAME):
        uid = pod.labels.get(names.JOBSET_UID, "")
        return Owner("jobset.x-k8s.io/v1alpha2", "JobSet", name, uid)
    return None


def index_of(pod: PodView) -> int | None:
    if pod.index is not None:
        return pod.index
    for label in (names.REPLICA_INDEX, names.COMPLETION_INDEX, names.JOBSET_JOB_INDEX):
        if label in pod.labels:
            return whole_number(pod.labels[label])
    return None


def role_of(pod: PodView) -> str | None:
    return pod.labels.get(names.REPLICA_TYPE) or pod.labels.get(names.JOBSET_ROLE)
