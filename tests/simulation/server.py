"""A modelled API server. Objects are plain dicts, never changed once stored.

What differs between kinds is in a `Kind`, so a new kind needs only an entry in `kinds`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import orjson

from podledger.model.times import format_time, parse_time_ms

START_MS = parse_time_ms("2030-01-01T00:00:00Z")


class Refused(Exception):
    """`reason` is one of the refusals of a command's result."""

    def __init__(self, reason, message="", current=None):
        super().__init__(message or reason)
        self.reason, self.message, self.current = reason, message, current


class Invalid(AssertionError):
    """A 422. Whoever provokes one has a bug."""


class Actor(NamedTuple):
    name: str
    decided_at_ms: int | None = None


class Change(NamedTuple):
    at_ms: int
    actor: Actor
    kind: str
    before: dict | None
    after: dict | None
    version: int


USER, COLLECTOR = Actor("user"), Actor("collector")


@dataclass
class Kind:
    problems: object = lambda old, new: ()  # why an update is invalid
    grace_s: object = lambda obj: 0


def copy(obj):
    return orjson.loads(orjson.dumps(obj))


def uid_of(obj):
    return obj["metadata"]["uid"]


def owner_of(obj):
    owners = obj["metadata"].get("ownerReferences", ())
    return next((each["uid"] for each in owners if each.get("controller")), None)


def drop_finalizer(obj, name):
    metadata = obj["metadata"]
    metadata["finalizers"] = [each for each in metadata.get("finalizers", ()) if each != name]


class Server:
    def __init__(self, kinds):
        self.kinds = kinds
        self.now_ms = START_MS
        self.objects = {}  # by UID
        self.last_state = {}  # by UID, of gone objects too
        self.names = {}  # (kind, namespace, name): the UID that had it last
        self.history = []
        self.listeners = []
        self.admission = []  # each is called with (verb, object), and may raise Refused

    @property
    def now(self):
        return format_time(self.now_ms)

    def list(self, kind):
        return [each for each in self.objects.values() if each["kind"] == kind]

    def named(self, kind, namespace, name):
        return self.objects.get(self.names.get((kind, namespace, name)))

    def get(self, uid, version=None):
        obj = self.objects.get(uid)
        if obj is None:
            raise Refused("NotFound")
        if version is not None and int(obj["metadata"]["resourceVersion"]) != version:
            raise Refused("Conflict", "the object has been modified", obj)
        return obj

    def create(self, obj, actor=USER):
        obj = copy(obj)
        metadata = obj["metadata"]
        self._admit("create", obj)
        key = obj["kind"], metadata.get("namespace", ""), metadata["name"]
        if existing := self.named(*key):
            raise Refused("Conflict", "already exists", existing)
        # Scrambled, so that nothing can rely on UIDs sorting by age.
        metadata.setdefault("uid", f"{(len(self.history) + 1) * 2654435761 % 2**32:08x}")
        metadata.update(creationTimestamp=self.now, generation=1)
        self.names[key] = metadata["uid"]
        return self._store(None, obj, actor)

    def update(self, uid, edit, actor=USER, version=None):
        """`edit` changes a copy in place."""
        old = self.get(uid, version)
        new = copy(old)
        edit(new)
        if new == old:
            return old
        self._admit("update", new)
        if problems := list(self.kinds[old["kind"]].problems(old, new)):
            raise Invalid(f"{old['kind']} {old['metadata']['name']}: {problems}\n{old}\n{new}")
        new["metadata"]["generation"] += new.get("spec") != old.get("spec")
        return self._store(old, new, actor)

    def delete(self, uid, actor=USER, version=None, grace_s=None, propagation="Background"):
        old = self.get(uid, version)
        self._admit("delete", old)
        usual_s = self.kinds[old["kind"]].grace_s(old)
        grace_s = usual_s if grace_s is None else min(grace_s, usual_s)
        new = copy(old)
        metadata, asked_at_ms = new["metadata"], self.now_ms
        if "deletionTimestamp" in metadata:
            old_s = metadata["deletionGracePeriodSeconds"]
            if grace_s >= old_s:
                return old
            asked_at_ms = parse_time_ms(metadata["deletionTimestamp"]) - old_s * 1000
        elif propagation != "Background":
            finalizer = "orphan" if propagation == "Orphan" else "foregroundDeletion"
            metadata.setdefault("finalizers", []).append(finalizer)
        metadata["deletionTimestamp"] = format_time(asked_at_ms + grace_s * 1000)
        metadata["deletionGracePeriodSeconds"] = grace_s
        return self._store(old, new, actor)

    def collect_garbage(self):
        for uid in list(self.objects):
            owner_uid = owner_of(self.objects[uid])
            owner = self.objects.get(owner_uid)
            finalizers = owner["metadata"].get("finalizers", ()) if owner else ()
            if "orphan" in finalizers:
                self.update(uid, lambda obj: obj["metadata"].pop("ownerReferences"), COLLECTOR)
            elif (owner_uid and not owner) or "foregroundDeletion" in finalizers:
                self.delete(uid, COLLECTOR)
        owners = {owner_of(each) for each in self.objects.values()}
        for uid, obj in list(self.objects.items()):
            for name in {"orphan", "foregroundDeletion"} & {*obj["metadata"].get("finalizers", ())}:
                if uid not in owners:
                    self.update(uid, lambda obj, name=name: drop_finalizer(obj, name), COLLECTOR)

    def _admit(self, verb, obj):
        for admit in self.admission:
            admit(verb, obj)

    def _store(self, old, new, actor):
        metadata, version = new["metadata"], len(self.history) + 1
        gone = metadata.get("deletionGracePeriodSeconds") == 0 and not metadata.get("finalizers")
        if gone:
            # As in Kubernetes, the answer keeps the old version and watches get the old state.
            del self.objects[metadata["uid"]]
        else:
            metadata["resourceVersion"] = str(version)
            self.objects[metadata["uid"]] = self.last_state[metadata["uid"]] = new
        change = Change(self.now_ms, actor, new["kind"], old, None if gone else new, version)
        self.history.append(change)
        for listener in self.listeners:
            listener(change)
        return new
