"""Builds a Job's pod from its template, as the stock controller does."""

from __future__ import annotations

from podledger.model import names
from podledger.model.commands import CreatePod
from podledger.model.convert.metadata import Json
from podledger.model.pod_names import generate_name
from podledger.model.views import Ref

INDEX_VARIABLE = {
    "name": "JOB_COMPLETION_INDEX",
    "valueFrom": {"fieldRef": {"fieldPath": f"metadata.labels['{names.COMPLETION_INDEX}']"}},
}
AVOIDANCE_WEIGHT = 100  # the most that one term can have


def pod_manifest(job: Ref, template: Json, create: CreatePod) -> Json:
    """Uses up `template`."""
    given, spec = template.get("metadata") or {}, template["spec"]
    labels, annotations = given.get("labels") or {}, given.get("annotations") or {}
    annotations[names.SERIAL] = str(create.serial)
    if create.index is not None:
        labels[names.COMPLETION_INDEX] = annotations[names.COMPLETION_INDEX] = str(create.index)
        spec["hostname"] = f"{job.name}-{create.index}"
        for container in (*spec.get("initContainers", ()), *spec["containers"]):
            _add_index_variable(container)
    if create.index_failures is not None:
        annotations[names.INDEX_FAILURES] = str(create.index_failures)
    if create.index_ignored_failures:
        annotations[names.INDEX_IGNORED_FAILURES] = str(create.index_ignored_failures)
    if create.avoid_nodes:
        _prefer_other_nodes(spec, create.avoid_nodes)
    finalizers = [*(given.get("finalizers") or ()), names.TRACKING_FINALIZER]
    metadata = {
        "name": create.name,
        "generateName": generate_name(job.name, create.index),
        "labels": labels,
        "annotations": annotations,
        "finalizers": list(dict.fromkeys(finalizers)),
        "ownerReferences": [owner_reference(job)],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def owner_reference(job: Ref) -> Json:
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "name": job.name,
        "uid": job.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }


def _prefer_other_nodes(spec: Json, nodes: tuple[str, ...]) -> None:
    # By field, since the hostname label may differ from the name. A field takes only one value.
    fields = [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in nodes]
    affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
    terms = affinity.setdefault("preferredDuringSchedulingIgnoredDuringExecution", [])
    terms.append({"weight": AVOIDANCE_WEIGHT, "preference": {"matchFields": fields}})


def _add_index_variable(container: Json) -> None:
    variables = container.get("env") or []
    if all(variable["name"] != INDEX_VARIABLE["name"] for variable in variables):
        container["env"] = [*variables, INDEX_VARIABLE]
