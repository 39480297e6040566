"""Kubernetes objects as logs have them: some lack their kind, and none says when it was seen."""

from __future__ import annotations

from functools import lru_cache

from podledger.lint.live import with_findings
from podledger.model.convert import CONVERTERS, view_of
from podledger.model.convert.metadata import Json
from podledger.model.policy import Policy
from podledger.model.times import parse_time_ms
from podledger.model.views import JobView, View

# Leases are most of an audit log, and matter only to a podledger that acts.
KIND_OF_RESOURCE = {f"{kind.lower()}s": kind for kind in CONVERTERS if kind != "Lease"}
_KINDS = frozenset(KIND_OF_RESOURCE.values())
# Volcano has a Job of its own and Longhorn a Node.
_BUILT_IN_GROUPS = {"Pod": "", "Node": "", "Job": "batch"}
_TELLING_FIELDS = (
    ("Pod", "spec", "containers"),
    ("Node", "status", "nodeInfo"),
    ("Node", "status", "allocatable"),
)
_MOST_VERSION_DIGITS = 18
MOST_LINTED_JOBS = 2048  # remembered, so that a Job is not linted at each change


def is_wanted(kind: str, group: str | None) -> bool:
    return kind in _KINDS and (group is None or _BUILT_IN_GROUPS.get(kind, group) == group)


def is_built_in(kind: str) -> bool:
    return kind in _BUILT_IN_GROUPS


def wanted_kind(raw: Json, hint: str | None) -> str | None:
    return _kind_if_wanted(raw.get("kind") or hint or _kind_by_shape(raw), raw.get("apiVersion"))


@lru_cache(maxsize=256)
def _kind_if_wanted(kind: str | None, api_version: str | None) -> str | None:
    group = api_version.rpartition("/")[0] if api_version else None
    return kind if kind and is_wanted(kind, group) else None


def _kind_by_shape(raw: Json) -> str | None:
    for kind, part, name in _TELLING_FIELDS:
        if name in (raw.get(part) or ()):
            return kind
    template = (raw.get("spec") or {}).get("template") or {}
    runs_to_completion = (template.get("spec") or {}).get("restartPolicy") in ("Never", "OnFailure")
    return "Job" if runs_to_completion else None


def version_of(metadata: Json) -> int:
    """0 if there is none that can be compared."""
    text = str(metadata.get("resourceVersion"))
    return int(text) if text.isdecimal() and len(text) <= _MOST_VERSION_DIGITS else 0


class Views:
    def __init__(self, policy: Policy | None) -> None:
        self._policy = policy
        self._linted: dict[str, JobView] = {}

    def of(self, kind: str, raw: Json) -> View:
        """Mends the object in place: files that were edited by hand lack the server's fields."""
        metadata = raw["metadata"]
        metadata["resourceVersion"] = version_of(metadata)
        if not metadata.get("uid"):
            metadata["uid"] = f"{kind}/{metadata.get('namespace') or ''}/{metadata.get('name')}"
        view = view_of(kind, raw)
        if view.kind == "Job" and self._policy:
            if len(self._linted) == MOST_LINTED_JOBS:
                self._linted.clear()
            view = with_findings(view, raw, self._linted.get(view.uid), self._policy)
            self._linted[view.uid] = view
        return view


def is_removed(metadata: Json) -> bool:
    """The API server keeps no deleted object that has neither grace nor a finalizer left."""
    if not metadata.get("deletionTimestamp"):
        return False
    return metadata.get("deletionGracePeriodSeconds") == 0 and not metadata.get("finalizers")


def newest_time_ms(raw: Json, view: View) -> int:
    """The object cannot have looked like this any earlier."""
    # The API server writes every time in UTC, so the greatest text is the latest.
    newest, status = "", raw.get("status") or {}
    for writer in raw["metadata"].get("managedFields") or ():
        if (time := writer.get("time")) and time > newest:
            newest = time
    for condition in status.get("conditions") or ():
        if (time := condition.get("lastTransitionTime")) and time > newest:
            newest = time
        if "lastHeartbeatTime" in condition:
            newest = max(newest, condition["lastHeartbeatTime"] or "")
    if (time := status.get("completionTime") or status.get("startTime")) and time > newest:
        newest = time
    for field in ("containerStatuses", "initContainerStatuses"):
        for container in status.get(field) or ():
            state = container.get("state") or {}
            run = state.get("terminated") or state.get("running")
            run = run or (container.get("lastState") or {}).get("terminated")
            if run and (time := run.get("finishedAt") or run.get("startedAt")) and time > newest:
                newest = time
    return max(parse_time_ms(newest) or 0, view.created_at_ms, view.deleted_at_ms or 0)
