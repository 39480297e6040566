"""One stand-in cluster's objects, with the API server's rules for versions and deletion.

It validates nothing and keeps only its latest changes, so it can be large and run for long.
"""

import asyncio
import time
import uuid
from collections import defaultdict, deque
from hashlib import blake2b

import orjson

from podledger.model.times import format_time

CHANGES_KEPT = 5000
REASONS = {404: "NotFound", 409: "Conflict", 410: "Expired", 422: "Invalid", 403: "Forbidden"}


class Refused(Exception):
    def __init__(self, code, reason=None):
        self.status = {"kind": "Status", "code": code, "reason": reason or REASONS[code]}
        self.status["message"] = self.status["reason"]


def uid_for(text):
    return str(uuid.UUID(bytes=blake2b(text.encode(), digest_size=16).digest(), version=4))


def merged(old, patch):
    """A merge patch, with the one directive of a strategic patch that a Job's pods need."""
    if not isinstance(patch, dict):
        return patch
    new = dict(old) if isinstance(old, dict) else {}
    for key, value in patch.items():
        if key == "$deleteFromPrimitiveList/finalizers":
            new["finalizers"] = [each for each in new.get("finalizers", ()) if each not in value]
        elif value is None:
            new.pop(key, None)
        else:
            new[key] = merged(new.get(key), value)
    return new


class Cluster:
    def __init__(self, name):
        self.name, self.version, self.ahead_ms = name, 1, 0
        self.objects = defaultdict(dict)  # by resource, then by namespace and name
        self.ballast = {}  # by resource: how many more objects a list shows, and a maker of each
        self.changes = defaultdict(lambda: deque(maxlen=CHANGES_KEPT))  # version, name, line
        self.changed = defaultdict(asyncio.Event)
        self.compacted = defaultdict(int)  # by resource: a watch from before this gets a 410
        self.listeners = []  # each is called with the resource and the object, after a change
        self.writes = 0  # by clients, apart from Events and the Lease
        self.admit = None  # awaited with the method and the path before each write; may refuse

    @property
    def now_ms(self):
        return time.time_ns() // 1_000_000 + self.ahead_ms

    @property
    def now(self):
        return format_time(self.now_ms)

    def all(self, resource):
        return list(self.objects[resource].values())

    def get(self, resource, namespace, name):
        if found := self.objects[resource].get((namespace, name)):
            return found
        raise Refused(404)

    def latest(self, resource, obj):
        return self.objects[resource].get(_key(obj))

    def create(self, resource, obj):
        if self.latest(resource, obj):
            raise Refused(409, "AlreadyExists")
        uid = uid_for(f"{self.name}/{self.version}")
        made = {"uid": uid, "creationTimestamp": self.now, "generation": 1}
        return self._store(resource, "ADDED", obj | {"metadata": made | obj["metadata"]})

    def patch(self, resource, obj, patch):
        old = self.get(resource, *_key(obj))
        _check(old, patch.get("metadata") or {})
        new = merged(old, patch)
        if new.get("spec") != old.get("spec"):
            new = merged(new, {"metadata": {"generation": old["metadata"]["generation"] + 1}})
        return old if new == old else self._store(resource, "MODIFIED", new)

    def delete(self, resource, obj, preconditions=None):
        """With no grace period."""
        old = self.get(resource, *_key(obj))
        _check(old, preconditions or {})
        at = old["metadata"].get("deletionTimestamp", self.now)
        return self.patch(resource, old, {"metadata": {"deletionTimestamp": at}})

    def expire_watches(self, resource):
        self.version += 1
        self.compacted[resource] = self.version
        self._wake(resource)

    def _store(self, resource, change, obj):
        self.version += 1
        metadata = obj["metadata"] | {"resourceVersion": str(self.version)}
        obj = self.objects[resource][_key(obj)] = obj | {"metadata": metadata}
        if "deletionTimestamp" in metadata and not metadata.get("finalizers"):
            del self.objects[resource][_key(obj)]
            change = "DELETED"
        changes = self.changes[resource]
        if len(changes) == CHANGES_KEPT:
            self.compacted[resource] = max(self.compacted[resource], changes[0][0])
        line = orjson.dumps({"type": change, "object": obj}) + b"\n"
        changes.append((self.version, metadata["name"], line))
        self._wake(resource)
        for listener in self.listeners:
            listener(resource, obj)
        return obj

    def _wake(self, resource):
        if waiting := self.changed.pop(resource, None):
            waiting.set()


def _key(obj):
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def _check(obj, expected):
    for field in ("uid", "resourceVersion"):
        if expected.get(field, obj["metadata"][field]) != obj["metadata"][field]:
            raise Refused(409)
