"""Adds to the views of pods and nodes what it takes to fit the one on the other."""

from __future__ import annotations

from contextlib import suppress

import orjson
from pydantic import TypeAdapter

from podledger.model import godel
from podledger.model.convert.godel import read_godel
from podledger.model.convert.metadata import LONGEST_TEXT, Json
from podledger.model.convert.requests import effective_requests, host_ports
from podledger.model.convert.terms import node_term, node_terms, pod_term
from podledger.model.demands import Demands, SharedDemands
from podledger.model.quantities import amounts_of
from podledger.model.views import NodeView, PodView

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
# Two pods on a node may not both mount one of these.
EXCLUSIVE_VOLUMES = ("gcePersistentDisk", "awsElasticBlockStore", "rbd", "iscsi")
MOST_AVOIDED = 256
_validate = TypeAdapter[Demands](SharedDemands).validator.validate_python


def complete_pod(view: PodView, pod: Json) -> None:
    if view.finished and not view.gang:
        return
    metadata, spec, status = pod["metadata"], pod.get("spec") or {}, pod.get("status") or {}
    view.demands = _demands(metadata, spec, status)
    if view.node:
        return
    view.nominated_node = status.get("nominatedNodeName")
    for condition in status.get("conditions") or ():
        if (condition["type"], condition.get("reason")) == ("PodScheduled", "Unschedulable"):
            view.unschedulable = (condition.get("message") or "")[:LONGEST_TEXT]


def complete_node(view: NodeView, node: Json) -> None:
    status = node.get("status") or {}
    view.allocatable = amounts_of(status.get("allocatable") or status.get("capacity"))
    if text := (node["metadata"].get("annotations") or {}).get(godel.AVOID_PODS):
        with suppress(orjson.JSONDecodeError, KeyError, TypeError):  # it is only a preference
            entries = orjson.loads(text)["preferAvoidPods"][:MOST_AVOIDED]
            view.avoids = tuple(str(e["podSignature"]["podController"]["uid"]) for e in entries)


def _demands(metadata: Json, spec: Json, status: Json) -> Demands:
    annotations = metadata.get("annotations") or {}
    policy = spec.get("preemptionPolicy") or annotations.get(godel.PREEMPTION_POLICY)
    fields: Json = {
        "scheduler": spec.get("schedulerName") or "default-scheduler",
        "requests": effective_requests(spec, status),
        "ports": host_ports(spec),
        "gated": bool(spec.get("schedulingGates")),
        "node_selector": spec.get("nodeSelector") or {},
        "tolerations": _tolerations(spec),
        "spread": [_spread(each, metadata) for each in spec.get("topologySpreadConstraints") or ()],
        "priority": spec.get("priority") or 0,
        "priority_class": spec.get("priorityClassName") or None,
        "preempts": policy != "Never",
    }
    if affinity := spec.get("affinity"):
        _read_affinity(affinity, metadata, fields)
    _read_volumes(metadata, spec, fields)
    if spec.get("resourceClaims"):
        fields["unsupported"] = "dynamic resource allocation (spec.resourceClaims)"
    if annotations:
        read_godel(annotations, fields)
    _read_group(metadata, spec, fields)
    demands: Demands = _validate(fields)
    return demands


def _tolerations(spec: Json) -> list[Json]:
    return [
        {
            "key": each.get("key") or "",
            "value": None if each.get("operator") == "Exists" else each.get("value") or "",
            "effect": each.get("effect") or "",
        }
        for each in spec.get("tolerations") or ()
        if (each.get("operator") or "Equal") in ("Equal", "Exists")
    ]


def _spread(constraint: Json, metadata: Json) -> Json:
    return {
        "term": pod_term(constraint, metadata),
        "max_skew": constraint.get("maxSkew") or 1,
        "is_hard": constraint.get("whenUnsatisfiable") != "ScheduleAnyway",
        "min_domains": constraint.get("minDomains") or 1,
        "honours_affinity": constraint.get("nodeAffinityPolicy") != "Ignore",
        "honours_taints": constraint.get("nodeTaintsPolicy") == "Honor",
    }


def _read_affinity(affinity: Json, metadata: Json, fields: Json) -> None:
    of_nodes = affinity.get("nodeAffinity") or {}
    fields["node_terms"] = node_terms(of_nodes.get(REQUIRED))
    fields["node_wishes"] = [
        (wish["weight"], term)
        for wish in of_nodes.get(PREFERRED) or ()
        if (term := node_term(wish.get("preference") or {}))
    ]
    fields["pod_wishes"] = []
    for field, key, sign in (("near", "podAffinity", 1), ("apart", "podAntiAffinity", -1)):
        rules = affinity.get(key) or {}
        fields[field] = [pod_term(term, metadata) for term in rules.get(REQUIRED) or ()]
        fields["pod_wishes"] += [
            (sign * wish["weight"], pod_term(wish["podAffinityTerm"], metadata))
            for wish in rules.get(PREFERRED) or ()
        ]


def _read_volumes(metadata: Json, spec: Json, fields: Json) -> None:
    claims = fields["claims"] = []
    for volume in spec.get("volumes") or ():
        if claim := volume.get("persistentVolumeClaim"):
            claims.append(claim["claimName"])
        elif volume.get("ephemeral") is not None:
            claims.append(f"{metadata['name']}-{volume['name']}")
        elif kind := next((kind for kind in EXCLUSIVE_VOLUMES if kind in volume), None):
            fields["unsupported"] = f"an inline {kind} volume"


def _read_group(metadata: Json, spec: Json, fields: Json) -> None:
    annotations = metadata.get("annotations") or {}
    if annotations.get(godel.GROUP):
        fields["group_kind"] = "GodelPodGroup"
    elif (metadata.get("labels") or {}).get(godel.PLUGINS_GROUP):
        fields["group_kind"] = "PodGroup"
    elif spec.get("schedulingGroup") or any(map(annotations.get, godel.VOLCANO_GROUPS)):
        whose = "spec.schedulingGroup" if spec.get("schedulingGroup") else "Volcano's annotation"
        fields.setdefault(
            "objection",
            f"Its gang is named by {whose}, which podledger does not handle; "
            f"use the label {godel.PLUGINS_GROUP}",
        )
