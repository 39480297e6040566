"""Finds what depends on podledger in a cluster. Only reads."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from podledger.connector.kube.bulk import list_items
from podledger.connector.kube.client import Client, Refused
from podledger.model.names import COMPLETION_INDEX, MANAGED_BY, SERIAL, TRACKING_FINALIZER

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Pod:
    namespace: str
    name: str
    uid: str
    version: str
    phase: str
    index: str
    finalizers: tuple[str, ...]
    has_serial: bool
    owner_uid: str | None
    owner_is_job: bool

    @classmethod
    def of(cls, pod: Json) -> Pod:
        metadata = pod["metadata"]
        annotations = metadata.get("annotations") or {}
        owner = controller_of(pod)
        return cls(
            namespace=metadata["namespace"],
            name=metadata["name"],
            uid=metadata["uid"],
            version=metadata["resourceVersion"],
            phase=pod.get("status", {}).get("phase", "Pending"),
            index=annotations.get(COMPLETION_INDEX, ""),
            finalizers=tuple(metadata.get("finalizers") or ()),
            has_serial=SERIAL in annotations,
            owner_uid=owner.get("uid"),
            owner_is_job=(owner.get("apiVersion"), owner.get("kind")) == ("batch/v1", "Job"),
        )

    @property
    def is_tracked(self) -> bool:
        return TRACKING_FINALIZER in self.finalizers


@dataclass
class Survey:
    unfinished: list[tuple[Json, list[Pod]]] = field(default_factory=list)
    held_pods: list[Pod] = field(default_factory=list)  # those with a finalizer of ours
    cron_jobs: list[Json] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # what could not be looked at


def controller_of(subject: Json) -> Json:
    owners = subject["metadata"].get("ownerReferences") or []
    return next((owner for owner in owners if owner.get("controller")), {})


def true_conditions(job: Json) -> set[str]:
    conditions = job.get("status", {}).get("conditions") or []
    return {condition["type"] for condition in conditions if condition["status"] == "True"}


async def survey(client: Client, namespace: str | None) -> Survey:
    within = f"/namespaces/{namespace}" if namespace else ""
    found = Survey()
    # Pods first: a Job is older than its pods, so one that the later list lacks is truly gone.
    pods_by_job: dict[tuple[str, str], list[Pod]] = defaultdict(list)
    async for item in list_items(client, f"/api/v1{within}/pods"):
        pod = Pod.of(item)
        if pod.owner_is_job or pod.owner_uid is None:
            pods_by_job[pod.namespace, pod.owner_uid or ""].append(pod)

    async for job in list_items(client, f"/apis/batch/v1{within}/jobs"):
        pods = pods_by_job.pop((job["metadata"]["namespace"], job["metadata"]["uid"]), [])
        if job["spec"].get("managedBy") == MANAGED_BY:
            found.held_pods += [pod for pod in pods if pod.is_tracked]
            if not true_conditions(job) & {"Complete", "Failed"}:
                found.unfinished.append((job, pods))
    # The finalizer is also the stock controller's, so only the serial shows an orphan to be ours.
    for orphans in pods_by_job.values():
        found.held_pods += [pod for pod in orphans if pod.is_tracked and pod.has_serial]

    try:
        async for cron_job in list_items(client, f"/apis/batch/v1{within}/cronjobs"):
            if cron_job["spec"]["jobTemplate"]["spec"].get("managedBy") == MANAGED_BY:
                found.cron_jobs.append(cron_job)
    except Refused as refused:
        found.gaps.append(str(refused))
    return found
