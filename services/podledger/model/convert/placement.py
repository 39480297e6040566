"""Views of the kinds that only placement reads."""

from __future__ import annotations

from podledger.model import godel
from podledger.model.convert.godel import protection_ms
from podledger.model.convert.metadata import Json, converter
from podledger.model.convert.terms import node_terms
from podledger.model.durations import LONGEST_MS
from podledger.model.placement_views import (
    ClaimView,
    NamespaceView,
    PodGroupView,
    PriorityClassView,
    VolumeView,
)
from podledger.model.quantities import amounts_of

GODEL_TIMEOUT_S, MOST_TOPOLOGY_KEYS = 300, 16
ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")


def _group(group: Json) -> Json:
    spec, status = group.get("spec") or {}, group.get("status") or {}
    counts = {key: status.get(key) or 0 for key in ("running", "succeeded", "failed")}
    return {
        "min_member": max(spec.get("minMember") or 1, 1),
        "status": {"phase": status.get("phase") or "", **counts},
    }


def _plugins_group(group: Json) -> Json:
    least = amounts_of((group.get("spec") or {}).get("minResources"))
    return _group(group) | {"kind": "PodGroup", "min_resources": least}


def _godel_group(group: Json) -> Json:
    spec = group.get("spec") or {}
    affinity = spec.get("affinity") or {}
    together = affinity.get("podGroupAffinity") or {}
    timeout_s = spec.get("scheduleTimeoutSeconds")
    fields: Json = _group(group) | {
        "kind": "GodelPodGroup",
        "priority_class": spec.get("priorityClassName") or None,
        "timeout_ms": min((GODEL_TIMEOUT_S if timeout_s is None else timeout_s) * 1000, LONGEST_MS),
        "required_keys": _topology_keys(together.get("required")),
        "preferred_keys": _topology_keys(together.get("preferred")),
        "node_terms": node_terms(together.get("nodeSelector")),
    }
    if (affinity.get("podGroupAntiAffinity") or {}).get("required"):
        fields["objection"] = "has a required podGroupAntiAffinity, which podledger does not handle"
    if len(fields["required_keys"]) + len(fields["preferred_keys"]) > MOST_TOPOLOGY_KEYS:
        fields["objection"] = f"has more than {MOST_TOPOLOGY_KEYS} topology keys"
        fields["required_keys"] = fields["preferred_keys"] = ()
    return fields


def _topology_keys(terms: list[Json] | None) -> list[str]:
    return list(dict.fromkeys(filter(None, (each.get("topologyKey") for each in terms or ()))))


def _priority_class(priority_class: Json) -> Json:
    annotations = priority_class["metadata"].get("annotations") or {}
    protection = protection_ms(annotations.get(godel.PROTECTION, "0"))
    return {
        "value": priority_class.get("value") or 0,
        "preemptible": annotations.get(godel.PREEMPTIBLE) == "true" and protection is not None,
        "protection_ms": protection or 0,
    }


def _claim(claim: Json) -> Json:
    spec, annotations = claim.get("spec") or {}, claim["metadata"].get("annotations") or {}
    is_bound = "pv.kubernetes.io/bind-completed" in annotations
    is_lost = (claim.get("status") or {}).get("phase") == "Lost"
    return {
        "volume": spec.get("volumeName") if is_bound and not is_lost else None,
        "for_one_pod": "ReadWriteOncePod" in (spec.get("accessModes") or ()),
    }


def _volume(volume: Json) -> Json:
    terms = node_terms(((volume.get("spec") or {}).get("nodeAffinity") or {}).get("required"))
    labels = volume["metadata"].get("labels") or {}
    # Older volumes say where they are only by label. That binds no node which lacks such labels.
    zones = [
        {"key": key, "operator": "In", "values": labels[key].split("__")}
        for key in ZONE_LABELS
        if key in labels
    ]
    if zones and terms is None:
        unlabelled = [{"key": key, "operator": "DoesNotExist"} for key in ZONE_LABELS]
        terms = [{"labels": zones}, {"labels": unlabelled}]
    return {"node_terms": terms}


PLACEMENT_CONVERTERS = {
    "GodelPodGroup": converter(PodGroupView, _godel_group),
    "PodGroup": converter(PodGroupView, _plugins_group),
    "PriorityClass": converter(PriorityClassView, _priority_class),
    "PersistentVolumeClaim": converter(ClaimView, _claim),
    "PersistentVolume": converter(VolumeView, _volume),
    "Namespace": converter(
        NamespaceView, lambda raw: {"labels": raw["metadata"].get("labels") or {}}
    ),
}
