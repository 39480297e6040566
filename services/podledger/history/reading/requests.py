"""Reads audit events, and GKE's rendering of them, as requests."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson

from podledger.history.coverage import Coverage
from podledger.history.reading.objects import KIND_OF_RESOURCE, is_wanted, version_of
from podledger.history.reading.records import BrokenRecord, Entry, Request
from podledger.model.convert.metadata import Json
from podledger.model.times import EPOCH

WRITES = ("create", "update", "patch", "delete", "deletecollection")
_SUBRESOURCES = ("", "status", "binding", "eviction", "resize", "ephemeralcontainers")
_DRY_RUN = re.compile(r"[?&]dryRun=[^&]")
_GKE_METHOD = re.compile(r"(?:io\.k8s\.)?([\w.-]+?)\.v\d\w*\.(\w+)(?:\.(\w+))?\.(\w+)")
_MICROSECOND = timedelta(microseconds=1)


def audit_event_of(entry: Json) -> Json:
    """The audit event that GKE made this LogEntry from, as far as the entry tells."""
    payload = entry["protoPayload"]
    method = _GKE_METHOD.fullmatch(payload.get("methodName") or "")
    if not method:
        return {}
    group, resource, subresource, verb = method.groups()
    path = (payload.get("resourceName") or "").split("/")
    namespace = ""
    if "namespaces" in path[:3]:
        namespace, *path = path[path.index("namespaces") + 1 :]
    name, *rest = (path[path.index(resource) + 1 :] if resource in path else None) or [""]
    response = payload.get("response")
    # The URI is not logged. A dry run's answer shows that it was never stored.
    metadata = (response or {}).get("metadata") or {}
    is_dry_run = metadata.get("managedFields") and not metadata.get("resourceVersion")
    return {
        "verb": verb,
        "requestURI": "?dryRun=All" if is_dry_run else "",
        "user": {"username": (payload.get("authenticationInfo") or {}).get("principalEmail")},
        "objectRef": {
            "apiGroup": "" if group == "core" else group,
            "resource": resource,
            "subresource": subresource or (rest[0] if rest else ""),
            "namespace": namespace,
            "name": name,
        },
        "responseStatus": {
            "code": 400 if int((payload.get("status") or {}).get("code") or 0) else 200
        },
        "requestObject": payload.get("request"),
        "responseObject": response,
        "stageTimestamp": entry.get("timestamp"),
    }


def requests_in(event: Json, place: str, coverage: Coverage) -> Iterator[Entry]:
    target, verb = event.get("objectRef") or {}, event.get("verb")
    resource, subresource = target.get("resource"), target.get("subresource") or ""
    if resource == "bindings":
        resource, subresource = "pods", "binding"
    kind = KIND_OF_RESOURCE.get(resource or "", "")
    is_write = verb in WRITES and event.get("stage", "ResponseComplete") == "ResponseComplete"
    if not (is_write and subresource in _SUBRESOURCES and is_wanted(kind, target.get("apiGroup"))):
        coverage.ignored += 1
    elif _changed_nothing(event):
        coverage.refused += 1
    elif verb != "deletecollection":
        yield _entry(event, place, kind, subresource, _object_in(event.get("responseObject"), kind))
    elif items := (event.get("responseObject") or {}).get("items"):
        for item in items:
            yield _entry(event | {"verb": "delete"}, place, kind, "", _object_in(item, kind))
    else:
        coverage.without_bodies += 1


def _changed_nothing(event: Json) -> bool:
    request, response = event.get("requestObject"), event.get("responseObject") or {}
    code = int((event.get("responseStatus") or {}).get("code") or 200)
    if not 200 <= code < 300 or response.get("status") == "Failure":
        return True
    options = (request.get("deleteOptions") or request) if isinstance(request, dict) else {}
    return bool(options.get("dryRun") or _DRY_RUN.search(event.get("requestURI") or ""))


def _object_in(response: Json | None, kind: str) -> Json | None:
    """A response may be a Status, or only the object's metadata."""
    is_object = response and response.get("kind", kind) == kind and "spec" in response
    return response if is_object else None


def _entry(event: Json, place: str, kind: str, subresource: str, response: Json | None) -> Entry:
    target, body = event["objectRef"], response or event.get("requestObject")
    metadata = (body.get("metadata") if isinstance(body, dict) else None) or {}
    metadata.pop("managedFields", None)
    text = compact_json(body) if body else b""
    # A request cannot arrive before its cause is stored, but it can be answered before its cause.
    at_us = _microseconds(event.get("requestReceivedTimestamp") or event.get("stageTimestamp"))
    actor = (event.get("user") or {}).get("username")
    request = Request(
        at_ms=at_us // 1000,
        place=place,
        verb=event["verb"],
        kind=kind,
        subresource=subresource,
        namespace="" if kind == "Node" else str(target.get("namespace") or ""),
        name=str(target.get("name") or metadata.get("name") or ""),
        actor=str(actor) if actor else None,
        request=text if text and not response else None,
        response=text if response else None,
    )
    identity = f"{request.verb} {kind} {request.namespace} {request.name} {subresource}"
    return (at_us, version_of(metadata) if response else 0, zlib.crc32(text), identity), request


def compact_json(value: Any) -> bytes:
    """A copy, because orjson leaves room to spare in its result and these are kept."""
    return bytes(memoryview(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)))


def _microseconds(text: Any) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        raise BrokenRecord("the audit event has no valid timestamp") from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // _MICROSECOND
