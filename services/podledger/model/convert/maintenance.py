"""Views of the kinds that only node maintenance reads, with the defaults of their schemas."""

from __future__ import annotations

from podledger.model import names
from podledger.model.convert.metadata import LONGEST_TEXT, Json, converter
from podledger.model.convert.terms import label_selector
from podledger.model.durations import LONGEST_MS
from podledger.model.maintenance_views import (
    BudgetView,
    ConfigView,
    DaemonSetView,
    LeaseView,
    RequestView,
)
from podledger.model.times import parse_time_ms

ANNOTATIONS = (
    names.INITIAL_STATE,
    names.WAIT_STARTED,
    names.READY_TIME,
    names.NEVER_COLLECT,
    names.URGENCY,
    names.TAKEN,
)


def _request(request: Json) -> Json:
    metadata, spec = request["metadata"], request["spec"]
    annotations = metadata.get("annotations") or {}
    wait, drain = spec.get("waitForPodCompletion"), spec.get("drainSpec")
    return {
        "generation": metadata.get("generation") or 1,
        "requestor": spec["requestorID"],
        "node": spec["nodeName"],
        "additional_requestors": spec.get("additionalRequestors") or (),
        "cordon": spec.get("cordon") is not False,
        "wait": None if wait is None else _selection(wait, default_timeout_s=0),
        "drain": None if drain is None else _drain(drain),
        "finalizers": metadata.get("finalizers") or (),
        "owned_by_node": any(
            owner.get("kind") == "Node" for owner in metadata.get("ownerReferences") or ()
        ),
        "annotations": {
            key: annotations[key][:LONGEST_TEXT] for key in ANNOTATIONS if key in annotations
        },
        "status": _status(request.get("status") or {}),
    }


def _selection(spec: Json, default_timeout_s: int) -> Json:
    timeout_ms = _seconds_as_ms(spec.get("timeoutSeconds"), default_timeout_s)
    return {"selector": spec.get("podSelector") or "", "timeout_ms": timeout_ms}


def _drain(drain: Json) -> Json:
    return _selection(drain, default_timeout_s=300) | {
        "force": drain.get("force") or False,
        "delete_empty_dir": drain.get("deleteEmptyDir") or False,
        "filters": [
            (entry or {}).get("byResourceNameRegex")
            for entry in drain.get("podEvictionFilters") or ()
        ],
    }


def _status(status: Json) -> Json:
    drain = status.get("drain")
    return {
        "conditions": [
            {
                "type": condition["type"],
                "status": condition["status"],
                "reason": condition.get("reason") or "",
                "message": condition.get("message") or "",
                "changed_at_ms": parse_time_ms(condition.get("lastTransitionTime")),
                "generation": condition.get("observedGeneration"),
            }
            for condition in status.get("conditions") or ()
        ],
        "waiting_for": status.get("waitForCompletion") or (),
        "drain": None
        if drain is None
        else {
            "total_pods": drain.get("totalPods") or 0,
            "eviction_pods": drain.get("evictionPods") or 0,
            "progress": drain.get("drainProgress") or 0,
            "waiting_for": drain.get("waitForEviction") or (),
        },
    }


def _config(config: Json) -> Json:
    spec = config.get("spec") or {}
    parallel = spec.get("maxParallelOperations")
    halted = (config["metadata"].get("annotations") or {}).get(names.HALTED)
    return {
        "max_parallel": 1 if parallel is None else parallel,
        "max_unavailable": spec.get("maxUnavailable"),
        "lifetime_ms": _seconds_as_ms(spec.get("maxNodeMaintenanceTimeSeconds"), 3600),
        "halted": halted and halted[:LONGEST_TEXT],
    }


def _budget(budget: Json) -> Json:
    status = budget.get("status") or {}
    generation = budget["metadata"].get("generation", 0)
    is_current = status.get("observedGeneration", generation) >= generation
    return {
        "allowed": (status.get("disruptionsAllowed") or 0) if is_current else 0,
        "selector": label_selector((budget.get("spec") or {}).get("selector")),
        "disrupted": sorted(status.get("disruptedPods") or ()),
    }


def _lease(lease: Json) -> Json:
    spec = lease.get("spec") or {}
    renewed_at_ms = parse_time_ms(spec.get("renewTime") or spec.get("acquireTime"))
    if not spec.get("holderIdentity") or renewed_at_ms is None:
        return {}
    return {"held_until_ms": renewed_at_ms + _seconds_as_ms(spec.get("leaseDurationSeconds"), 15)}


def _seconds_as_ms(seconds: int | None, default_s: int) -> int:
    return min((default_s if seconds is None else seconds) * 1000, 100 * LONGEST_MS)


MAINTENANCE_CONVERTERS = {
    "NodeMaintenance": converter(RequestView, _request),
    "MaintenanceOperatorConfig": converter(ConfigView, _config),
    "DaemonSet": converter(DaemonSetView, lambda _: {}),
    "PodDisruptionBudget": converter(BudgetView, _budget),
    "Lease": converter(LeaseView, _lease),
}
