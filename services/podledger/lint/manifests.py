"""Finds the Kubernetes objects in a document, however they are wrapped."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from podledger.lint.fields import FieldPath, describe

# Volcano, for one, has a Job of its own. "v1" and none at all are slips of the pen.
_JOB_GROUPS = ("batch", "v1", "")
_OTHER_FORMS = {
    "auditID": "an audit log",
    "protoPayload": "an audit log",
    "logEvents": "an audit log",
    "appVersion": "a Helm chart's Chart.yaml; pipe in the output of `helm template`",
    "services": "a Compose file",
    "jobs": "a CI workflow or a report",
}


class Manifest(NamedTuple):
    kind: str  # empty when the object does not say and its shape does not tell
    value: dict[str, Any]
    path: FieldPath

    @property
    def is_job(self) -> bool:
        group = str(self.value.get("apiVersion") or "").partition("/")[0]
        return self.kind in ("Job", "CronJob") and group in _JOB_GROUPS

    @property
    def is_misspelt_job(self) -> bool:
        is_batch = str(self.value.get("apiVersion")).startswith("batch/")
        return is_batch and self.kind.removesuffix("List") not in ("Job", "CronJob", "")


def find_manifests(value: Any, path: FieldPath = (), kind: str = "") -> Iterator[Manifest]:
    """Looks inside arrays, lists and watch events. `kind` is for an object that names none."""
    if isinstance(value, list):
        for position, item in enumerate(value):
            yield from find_manifests(item, (*path, position), kind)
        return
    if not isinstance(value, dict) or "auditID" in value:
        return
    if isinstance(value.get("kind"), str):
        kind = value["kind"]
    if isinstance(value.get("object"), dict) and "metadata" not in value:
        yield from find_manifests(value["object"], (*path, "object"), kind)
    elif "items" in value and (not kind or kind.endswith("List")):
        if kind:
            yield Manifest(kind, value, path)
        yield from find_manifests(value["items"], (*path, "items"), kind.removesuffix("List"))
    elif kind or ("metadata" in value and "spec" in value):
        yield Manifest(kind or _kind_by_shape(value), value, path)


def looks_like(value: Any) -> str:
    """Words for a document that holds no manifest."""
    if isinstance(value, dict):
        forms = (form for key, form in _OTHER_FORMS.items() if key in value)
        return next(forms, "settings or records with no `kind`")
    return "plain text" if isinstance(value, str) else describe(value)


def _kind_by_shape(value: dict[str, Any]) -> str:
    """Items taken out of a JobList have no kind. No other template may end its pods."""
    if _dig(value, "spec", "jobTemplate"):
        return "CronJob"
    restart_policy = _dig(value, "spec", "template", "spec", "restartPolicy")
    return "Job" if restart_policy in ("Never", "OnFailure") else ""


def _dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
