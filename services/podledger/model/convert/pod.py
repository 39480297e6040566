"""A Pod's view."""

from __future__ import annotations

from pydantic import TypeAdapter

from podledger.model import godel, names
from podledger.model.convert.gpus import gpus_of
from podledger.model.convert.metadata import LONGEST_TEXT, Json, common_fields, whole_number
from podledger.model.times import parse_time_ms
from podledger.model.views import PodView

LARGEST_SERIAL = 2**53
OOM = "OOMKilled"
_GANG_KEYS = frozenset((godel.GROUP, godel.PLUGINS_GROUP, *godel.VOLCANO_GROUPS, godel.KUEUE_GROUP))
_validate = TypeAdapter(PodView).validator.validate_python


def pod_view(pod: Json) -> PodView:
    metadata, spec, status = pod["metadata"], pod.get("spec") or {}, pod.get("status") or {}
    fields = common_fields(metadata)
    fields["labels"] = metadata.get("labels") or {}
    fields["tracked"] = names.TRACKING_FINALIZER in (metadata.get("finalizers") or ())
    fields["node"] = spec.get("nodeName")
    fields["phase"] = status.get("phase") or "Pending"
    fields["reason"] = status.get("reason")
    fields["restart_policy"] = spec.get("restartPolicy")
    fields["started_at_ms"] = parse_time_ms(status.get("startTime"))
    fields["gpus"] = gpus_of(spec)
    fields["containers"] = _containers(spec, status)
    _read_drain_traits(spec, fields)
    _read_conditions(status, fields)
    if annotations := metadata.get("annotations"):
        _read_annotations(annotations, fields)
    fields["gang"] = _gang(fields["labels"], annotations or {}, spec)
    view: PodView = _validate(fields)
    return view


def _gang(labels: Json, annotations: Json, spec: Json) -> str | None:
    if _GANG_KEYS.isdisjoint(labels) and _GANG_KEYS.isdisjoint(annotations):
        return spec["schedulingGroup"].get("podGroupName") if spec.get("schedulingGroup") else None
    named = (
        annotations.get(godel.GROUP),
        labels.get(godel.PLUGINS_GROUP),
        *map(annotations.get, godel.VOLCANO_GROUPS),
        labels.get(godel.KUEUE_GROUP) or annotations.get(godel.KUEUE_GROUP),
    )
    return next((name[:LONGEST_TEXT] for name in named if name), None)


def _read_drain_traits(spec: Json, fields: Json) -> None:
    requests = fields["requests"] = []
    for container in spec.get("containers") or ():
        requests += (container.get("resources") or {}).get("requests") or ()
    for volume in spec.get("volumes") or ():
        if volume.get("emptyDir") is not None:
            fields["has_empty_dir"] = True


def _read_annotations(annotations: Json, fields: Json) -> None:
    fields["mirror"] = "kubernetes.io/config.mirror" in annotations
    if names.SERIAL in annotations:
        fields["serial"] = whole_number(annotations[names.SERIAL], LARGEST_SERIAL)
    if names.COMPLETION_INDEX in annotations:
        fields["index"] = whole_number(annotations[names.COMPLETION_INDEX])
    if names.INDEX_FAILURES in annotations:
        fields["index_failures"] = whole_number(annotations[names.INDEX_FAILURES]) or 0
    if names.INDEX_IGNORED_FAILURES in annotations:
        ignored = whole_number(annotations[names.INDEX_IGNORED_FAILURES])
        fields["index_ignored_failures"] = ignored or 0


def _read_conditions(status: Json, fields: Json) -> None:
    conditions = fields["conditions"] = {}
    for condition in status.get("conditions") or ():
        kind = condition["type"]
        conditions[kind] = condition.get("status") or "Unknown"
        if kind == "Ready":
            fields["ready_changed_at_ms"] = parse_time_ms(condition.get("lastTransitionTime"))
        elif kind == "DisruptionTarget" and conditions[kind] == "True":
            fields["disruption"] = {
                "reason": condition.get("reason") or "",
                "message": (condition.get("message") or "")[:LONGEST_TEXT],
                "at_ms": parse_time_ms(condition.get("lastTransitionTime")),
            }


def _containers(spec: Json, status: Json) -> list[Json]:
    containers = [_container(each, "main", spec) for each in status.get("containerStatuses") or ()]
    if init_statuses := status.get("initContainerStatuses"):
        sidecars = {
            each["name"]
            for each in spec.get("initContainers") or ()
            if each.get("restartPolicy") == "Always"
        }
        containers += [
            _container(each, "sidecar" if each["name"] in sidecars else "init", spec)
            for each in init_statuses
        ]
    return containers


def _container(status: Json, role: str, spec: Json) -> Json:
    fields = {"name": status["name"], "role": role, "restarts": status.get("restartCount") or 0}
    terminated = (status.get("state") or {}).get("terminated")
    if terminated is not None:
        fields["exit_code"] = terminated.get("exitCode") or 0
        fields["reason"] = terminated.get("reason")
        fields["finished_at_ms"] = parse_time_ms(terminated.get("finishedAt"))
    if (last_state := status.get("lastState")) and (last := last_state.get("terminated")):
        fields["last"] = {
            "exit_code": last.get("exitCode") or 0,
            "reason": last.get("reason"),
            "finished_at_ms": parse_time_ms(last.get("finishedAt")),
        }
    if fields.get("reason") == OOM or ("last" in fields and fields["last"]["reason"] == OOM):
        fields["has_memory_limit"] = _has_memory_limit(spec, status["name"])
    return fields


def _has_memory_limit(spec: Json, name: str) -> bool:
    containers = (*(spec.get("containers") or ()), *(spec.get("initContainers") or ()))
    holders = (spec, *(each for each in containers if each.get("name") == name))
    return any("memory" in ((each.get("resources") or {}).get("limits") or ()) for each in holders)
