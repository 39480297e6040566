"""Follows objects through an audit log's requests, which must come in order of time."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import orjson

from podledger.history.coverage import Coverage
from podledger.history.ordering import effects
from podledger.history.reading.objects import Views, is_removed, version_of
from podledger.history.reading.records import Entry, Key, Request
from podledger.history.reading.requests import compact_json
from podledger.model.convert import MalformedObject
from podledger.model.convert.metadata import Json
from podledger.model.events import Gone, Seen

# A request can be logged ahead of the creation of its object, by about this much at most.
EARLY_MS = 5000
MOST_EARLY_OBJECTS = 10_000
MOST_EARLY_REQUESTS = 16  # for one object

Name = tuple[str, str, str]  # kind, namespace and name
_WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)


@dataclass(slots=True)
class Change:
    position: int  # the highest resourceVersion so far, by which to merge it with other logs
    event: Seen | Gone
    is_inferred: bool  # then its version is that of the last response


@dataclass(slots=True)
class _Object:
    uid: str
    version: int
    json: bytes
    doubted_owner: str | None = None  # set while the log lacks what became of this pod


class Audit:
    def __init__(
        self, views: Views, coverage: Coverage, on_unseen_job: Callable[[Request], None]
    ) -> None:
        self._views, self._coverage, self._on_unseen_job = views, coverage, on_unseen_job
        self._objects: dict[Name, _Object] = {}
        self._early: OrderedDict[Name, list[Request]] = OrderedDict()
        self._doubted: set[str] = set()
        self._position = 0
        self._last_key: Key | None = None
        self._changes: list[Change] = []

    def take(self, entry: Entry) -> list[Change]:
        key, request = entry
        if key == self._last_key:
            self._coverage.repeated += 1
            return []
        self._last_key, self._changes = key, []
        self._give_up_on_early(request.at_ms - EARLY_MS)
        self._apply(request)
        return self._changes

    def finish(self) -> set[str]:
        """The UIDs of owners with a pod whose fate the log does not show."""
        self._give_up_on_early(None)
        waiting = {each.doubted_owner for each in self._objects.values() if each.doubted_owner}
        return self._doubted | waiting

    def _apply(self, request: Request) -> None:
        name = request.kind, request.namespace, request.name
        try:
            if request.response:
                self._take_response(name, request, orjson.loads(request.response))
            else:
                self._infer(name, request, request.request and orjson.loads(request.request))
        except MalformedObject as error:
            self._coverage.note_broken(f"{request.place}: {error}")
        except _WRONG_SHAPE:
            self._coverage.note_broken(f"{request.place}: the request does not fit its object")

    def _take_response(self, name: Name, request: Request, raw: Json) -> None:
        metadata, known = raw["metadata"], self._objects.get(name)
        if known and known.uid == _stand_in_uid(name):
            metadata["uid"] = known.uid
        version = version_of(metadata)
        is_gone = is_removed(metadata) or (
            request.verb == "delete"
            and not (metadata.get("deletionTimestamp") or metadata.get("finalizers"))
        )
        if known and known.uid != (metadata.get("uid") or known.uid):
            if version and version < known.version:
                return  # of an earlier object with that name
            self._publish(name, request, orjson.loads(known.json), is_gone=True)
        elif known and version and version <= known.version and not is_gone:
            return
        elif known and request.kind == "Pod" and not effects.has_finished(raw):
            _keep_ending(orjson.loads(known.json), raw)
        if known:
            known.doubted_owner = None
        self._position = max(self._position, version)
        self._publish(name, request, raw, is_gone=is_gone, is_inferred=False)
        for early in self._early.pop(name, ()):
            if request.verb == "create":
                self._apply(early)
            else:
                self._coverage.without_object += 1

    def _infer(self, name: Name, request: Request, body: Any) -> None:
        known = self._objects.get(name)
        raw = orjson.loads(known.json) if known else _stand_in(name, request)
        is_creation = request.verb == "create" and not request.subresource
        if raw is None and request.kind == "Job":
            self._on_unseen_job(request)
        if is_creation or (not body and (raw is None or effects.needs_body(request))):
            self._coverage.without_bodies += 1
            if known and raw and request.subresource == "status":
                known.doubted_owner = _owner_if_unfinished(request, raw)
        elif raw is None or _names_another(body, raw):
            self._hold(name, request)
        else:
            raw = effects.after(request, body, raw)
            is_unreported = not (raw.get("status") or {}).get("containerStatuses")
            if known and request.verb == "delete" and is_unreported:
                # On a node, yet never heard from: the log may leave the kubelet out.
                is_bound = (raw.get("spec") or {}).get("nodeName")
                known.doubted_owner = _owner_if_unfinished(request, raw) if is_bound else None
            self._publish(name, request, raw, is_gone=is_removed(raw["metadata"]))

    def _publish(
        self, name: Name, request: Request, raw: Json, *, is_gone: bool, is_inferred: bool = True
    ) -> None:
        view = self._views.of(request.kind, raw)
        known = self._objects.get(name)
        is_open = known and not effects.has_finished(raw)
        doubted_owner = known.doubted_owner if known and is_open else None
        if is_gone:
            self._objects.pop(name, None)
            self._doubted.update(filter(None, [doubted_owner]))
        else:
            self._objects[name] = _Object(view.uid, view.version, compact_json(raw), doubted_owner)
        event = (Gone if is_gone else Seen)(view=view, at_ms=request.at_ms, actor=request.actor)
        self._changes.append(Change(self._position, event, is_inferred))

    def _hold(self, name: Name, request: Request) -> None:
        held = self._early.setdefault(name, [])
        if len(held) < MOST_EARLY_REQUESTS:
            held.append(request)
        else:
            self._coverage.without_object += 1

    def _give_up_on_early(self, before_ms: int | None) -> None:
        while self._early:
            oldest = next(iter(self._early.values()))
            may_wait = before_ms is not None and oldest[0].at_ms >= before_ms
            if may_wait and len(self._early) <= MOST_EARLY_OBJECTS:
                return
            self._coverage.without_object += len(self._early.popitem(last=False)[1])


def _stand_in_uid(name: Name) -> str:
    return "/".join(name)


def _stand_in(name: Name, request: Request) -> Json | None:
    """Nodes are older than most logs, and their patches say enough by themselves."""
    if request.kind == "Node" and request.verb == "patch":
        return {"metadata": {"name": request.name, "uid": _stand_in_uid(name)}}
    return None


def _names_another(body: Any, raw: Json) -> bool:
    """The kubelet puts the pod's UID in each patch."""
    uid = (body.get("metadata") or {}).get("uid") if isinstance(body, dict) else None
    return bool(uid and uid != raw["metadata"]["uid"] and "namespace" in raw["metadata"])


def _keep_ending(known: Json, response: Json) -> None:
    """No pod comes back to life, so the response was stored before the patch that it follows."""
    if effects.has_finished(known):
        response["status"] = known["status"]


def _owner_if_unfinished(request: Request, pod: Json) -> str | None:
    if request.kind != "Pod" or effects.has_finished(pod):
        return None
    owners = pod["metadata"].get("ownerReferences") or ()
    return next((each["uid"] for each in owners if each.get("controller")), None)
