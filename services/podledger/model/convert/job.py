"""A Job's view. It applies the API server's defaults, which files and logs may lack."""

from __future__ import annotations

from pydantic import TypeAdapter

from podledger.model import names
from podledger.model.convert.metadata import LARGEST_INT32, LONGEST_TEXT, Json, common_fields
from podledger.model.convert.terms import label_selector
from podledger.model.durations import LONGEST_MS
from podledger.model.times import parse_time_ms
from podledger.model.views import JobView

SETTINGS = (
    names.BACKOFF_BASE,
    names.BACKOFF_CAP,
    names.FORGIVE_DISRUPTIONS,
    names.AVOID_FAILED_NODES,
    names.MAX_REFUNDS,
)
LONGEST_REFUNDS = 8192  # characters: room for the most refunds that a Job can have
_validate = TypeAdapter(JobView).validator.validate_python


def job_view(job: Json) -> JobView:
    metadata = job["metadata"]
    annotations = metadata.get("annotations") or {}
    fields = common_fields(metadata)
    fields["generation"] = metadata.get("generation") or 1
    fields["annotations"] = {
        key: annotations[key][:LONGEST_TEXT] for key in SETTINGS if key in annotations
    }
    fields["spec"] = _spec(job["spec"])
    fields["status"] = _status(job.get("status") or {})
    fields["status"]["next_attempt"] = annotations.get(names.NEXT_ATTEMPT)
    if names.REFUNDS in annotations:
        fields["status"]["refunds"] = annotations[names.REFUNDS][:LONGEST_REFUNDS]
    view: JobView = _validate(fields)
    return view


def _spec(spec: Json) -> Json:
    parallelism, completions = spec.get("parallelism"), spec.get("completions")
    limit, limit_per_index = spec.get("backoffLimit"), spec.get("backoffLimitPerIndex")
    if limit is None:
        limit = 6 if limit_per_index is None else LARGEST_INT32
    deadline_s = spec.get("activeDeadlineSeconds")
    pod_spec = (spec.get("template") or {}).get("spec") or {}
    failure_policy = spec.get("podFailurePolicy")
    return {
        "managed_by": spec.get("managedBy"),
        "selector": label_selector(spec.get("selector") or {}),
        "parallelism": 1 if parallelism is None else parallelism,
        "completions": 1 if completions is None and parallelism is None else completions,
        "indexed": spec.get("completionMode") == "Indexed",
        "suspend": spec.get("suspend") or False,
        "backoff_limit": limit,
        "backoff_limit_per_index": limit_per_index,
        "max_failed_indexes": spec.get("maxFailedIndexes"),
        # The API takes any int64 of seconds, which in milliseconds no record could hold.
        "deadline_ms": None if deadline_s is None else min(deadline_s * 1000, 100 * LONGEST_MS),
        "restart_policy": pod_spec.get("restartPolicy") or "Never",
        "replaces_terminating": failure_policy is None
        and spec.get("podReplacementPolicy") != "Failed",
        "failure_rules": [_failure_rule(rule) for rule in _rules(failure_policy)],
        "success_rules": [
            {"indexes": rule.get("succeededIndexes"), "count": rule.get("succeededCount")}
            for rule in _rules(spec.get("successPolicy"))
        ],
    }


def _rules(policy: Json | None) -> list[Json]:
    return (policy or {}).get("rules") or []


def _failure_rule(rule: Json) -> Json:
    exit_codes = rule.get("onExitCodes") or {}
    return {
        "action": rule["action"],
        "container": exit_codes.get("containerName"),
        "operator": exit_codes.get("operator"),
        "exit_codes": exit_codes.get("values") or (),
        "conditions": [
            (pattern["type"], pattern.get("status") or "True")
            for pattern in rule.get("onPodConditions") or ()
        ],
    }


def _status(status: Json) -> Json:
    uncounted = status.get("uncountedTerminatedPods") or {}
    return {
        "started_at_ms": parse_time_ms(status.get("startTime")),
        "completed_at_ms": parse_time_ms(status.get("completionTime")),
        "active": status.get("active") or 0,
        "ready": status.get("ready"),
        "terminating": status.get("terminating"),
        "succeeded": status.get("succeeded") or 0,
        "failed": status.get("failed") or 0,
        "uncounted_succeeded": uncounted.get("succeeded") or (),
        "uncounted_failed": uncounted.get("failed") or (),
        "completed_indexes": status.get("completedIndexes") or "",
        "failed_indexes": status.get("failedIndexes"),
        "conditions": [
            {
                "type": condition["type"],
                "status": condition["status"],
                "reason": condition.get("reason") or "",
                "message": condition.get("message") or "",
                "changed_at_ms": parse_time_ms(condition.get("lastTransitionTime")),
                "probed_at_ms": parse_time_ms(condition.get("lastProbeTime")),
            }
            for condition in status.get("conditions") or ()
        ],
    }
