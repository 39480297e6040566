"""What the API server does to an object on a request whose response is not in the log."""

from __future__ import annotations

from typing import Any

from podledger.history.ordering.patches import patched
from podledger.history.reading.objects import is_built_in
from podledger.history.reading.records import Request
from podledger.model.convert.metadata import Json
from podledger.model.times import format_time, parse_time_ms

DEFAULT_GRACE_S = 30
_SERVERS_OWN = (
    *("uid", "name", "namespace", "resourceVersion", "generation"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)


def needs_body(request: Request) -> bool:
    return request.verb != "delete" and request.subresource != "eviction"


def has_finished(pod: Json) -> bool:
    return (pod.get("status") or {}).get("phase") in ("Succeeded", "Failed")


def after(request: Request, body: Any, raw: Json) -> Json:
    """May edit `raw`."""
    if request.verb == "delete":
        _delete(request, raw, body or {})
    elif request.subresource == "eviction":
        if not has_finished(raw):
            cause = {"reason": "EvictionByEvictionAPI", "message": "Eviction API: evicting"}
            _set_condition(request, raw, {"type": "DisruptionTarget", **cause})
        _delete(request, raw, (body or {}).get("deleteOptions") or {})
    elif request.subresource == "binding":
        raw["spec"]["nodeName"] = body["target"]["name"]
        _set_condition(request, raw, {"type": "PodScheduled", "reason": None, "message": None})
    else:
        return _write(request, body, raw)
    return raw


def _write(request: Request, body: Any, raw: Json) -> Json:
    kept = {key: raw["metadata"][key] for key in _SERVERS_OWN if key in raw["metadata"]}
    old_spec = repr(raw.get("spec")) if "generation" in kept and not request.subresource else None
    if request.verb == "patch":
        raw = patched(raw, body, strategic=is_built_in(request.kind))
    else:
        part = "status" if request.subresource == "status" else "spec"
        raw |= {"metadata": body["metadata"], part: body.get(part) or {}}
    raw["metadata"] |= kept
    if old_spec and repr(raw.get("spec")) != old_spec:
        raw["metadata"]["generation"] += 1
    if request.kind == "Node" and (status := raw.get("status")):
        # A heartbeat names a condition without saying what its status is.
        status["conditions"] = [each for each in status.get("conditions") or () if "status" in each]
    return raw


def _delete(request: Request, raw: Json, options: Json) -> None:
    metadata, spec, grace_s = raw["metadata"], raw.get("spec") or {}, 0
    if request.kind == "Pod" and spec.get("nodeName") and not has_finished(raw):
        asked = options.get("gracePeriodSeconds"), spec.get("terminationGracePeriodSeconds")
        grace_s = int(next((each for each in asked if each is not None), DEFAULT_GRACE_S))
    is_deleting = parse_time_ms(metadata.get("deletionTimestamp")) is not None
    if not is_deleting or grace_s < (metadata.get("deletionGracePeriodSeconds") or 0):
        metadata["deletionTimestamp"] = format_time(request.at_ms + grace_s * 1000)
        metadata["deletionGracePeriodSeconds"] = grace_s


def _set_condition(request: Request, pod: Json, condition: Json) -> None:
    condition |= {"status": "True", "lastTransitionTime": format_time(request.at_ms)}
    patched(pod, {"status": {"conditions": [condition]}}, strategic=True)
