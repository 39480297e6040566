"""The life of each object, as an audit log tells it.

The log's order is not the order of the writes. A write took effect at some moment between its
request's arrival and its answer, so each rule reasons on those bounds and reports only what is
sure. An API server that is killed logs some arrivals and never their answers: such a write may or
may not have happened.
"""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from math import inf
from typing import NamedTuple

OUR_USERS = "podledger:"
CENSUS_USER = "census"
NOTES = "chaos.podledger.io/"  # annotations by which a workload says what it expects


class Write(NamedTuple):
    action: str  # the verb, or else the subresource "binding" or "eviction"
    user: str
    began_s: float
    ended_s: float
    state: dict | None  # the object afterwards, if the answer shows it
    node: str | None = None  # of a binding

    @property
    def is_ours(self):
        return self.user.startswith(OUR_USERS)


class Moment(NamedTuple):
    """When something came true. Both bounds are infinite if it surely never did."""

    earliest_s: float
    latest_s: float


class Span(NamedTuple):
    """A time throughout which something surely held."""

    from_s: float
    until_s: float
    name: str
    weight: float = 1


@dataclass
class Life:
    uid: str
    name: str
    writes: list[Write] = field(default_factory=list)
    unanswered_s: list[float] = field(default_factory=list)

    @property
    def versions(self):
        """The writes that show the object, oldest first."""
        shown = (write for write in self.writes if write.state)
        return sorted(shown, key=lambda write: (_version(write.state), write.ended_s))

    @property
    def first(self):
        return next(write.state for write in self.writes if write.state)

    def note(self, key):
        return self.first["metadata"].get("annotations", {}).get(NOTES + key)

    def ever(self, holds):
        return any(write.state and holds(write.state) for write in self.writes)

    def when(self, shows):
        """The moment of a change that is never undone, from the writes that show it."""
        showing = [write for write in self.writes if shows(write)]
        began_s = [write.began_s for write in showing] + self.unanswered_s
        ended_s = [write.ended_s for write in showing]
        return Moment(min(began_s, default=inf), min(ended_s, default=inf))

    def when_state(self, holds):
        return self.when(lambda write: write.state and holds(write.state))

    @property
    def created(self):
        return self.when(lambda write: True)

    @property
    def deleted(self):
        """When its deletion was asked for."""
        return self.when(
            lambda write: (
                write.action in ("delete", "eviction") or (write.state and is_deleted(write.state))
            )
        )

    def spans(self, holds):
        """For a state that comes and goes."""
        from_s = None
        for write in self.versions:
            if holds(write.state) and from_s is None:
                from_s = write.ended_s
            elif not holds(write.state) and from_s is not None:
                yield self._span(from_s, write.began_s)
                from_s = None
        if from_s is not None:
            yield self._span(from_s, inf)

    def _span(self, from_s, until_s):
        doubts_s = (at_s for at_s in self.unanswered_s if at_s > from_s)
        return Span(from_s, min(until_s, min(doubts_s, default=inf)), self.name)


class History:
    """`census` holds, by resource, what the census user's last list found."""

    def __init__(self, lines):
        self.census = {}
        self._lives = defaultdict(dict)  # by resource, then UID
        self._named = {}  # the latest life of each resource and name
        unanswered, stateless = {}, []
        for record in map(json.loads, lines):
            code = record.get("responseStatus", {}).get("code", 500)
            if record["stage"] == "RequestReceived":
                unanswered[record["auditID"]] = record
            elif code < 300 and record["verb"] == "list":
                self._take_census(record)
            elif code < 300 and not self._take_state(record):
                stateless.append(record)
            if code < 500:
                unanswered.pop(record["auditID"], None)
        for record in stateless:
            if life := self._life_named(record):
                target = record.get("requestObject", {}).get("target", {})
                life.writes.append(_write(record, None, target.get("name")))
        for record in unanswered.values():
            if life := self._life_named(record):
                life.unanswered_s.append(_seconds(record["requestReceivedTimestamp"]))

    def of(self, resource):
        return list(self._lives[resource].values())

    def _take_census(self, record):
        if record["user"]["username"] == CENSUS_USER:
            self.census[record["objectRef"]["resource"]] = record["responseObject"]["items"]

    def _take_state(self, record):
        state, resource = record.get("responseObject", {}), record["objectRef"]["resource"]
        metadata = state.get("metadata", {})
        if "uid" not in metadata or state["kind"] == "PartialObjectMetadata":
            return False
        life = self._lives[resource].get(metadata["uid"])
        if life is None:
            life = self._lives[resource][metadata["uid"]] = Life(metadata["uid"], metadata["name"])
            self._named[resource, life.name] = life
        life.writes.append(_write(record, state))
        return True

    def _life_named(self, record):
        target, request = record["objectRef"], record.get("requestObject") or {}
        if isinstance(request, dict):
            options = request.get("deleteOptions", request)
            uid = (options.get("preconditions") or request.get("metadata") or {}).get("uid")
            if uid:
                return self._lives[target["resource"]].get(uid)
        return self._named.get((target["resource"], target.get("name")))


def overloads(spans, limit):
    """The names of the spans that are open, each time that their weight rises past the limit."""
    spans = [span for span in spans if span.from_s < span.until_s]
    edges = [(span.from_s, True, span) for span in spans]
    edges += [(span.until_s, False, span) for span in spans]
    held = []
    for _, opens, span in sorted(edges):
        (held.append if opens else held.remove)(span)
        if opens and sum(each.weight for each in held) > limit:
            yield ", ".join(each.name for each in held)


def is_deleted(state):
    return "deletionTimestamp" in state["metadata"]


def condition(state, kind):
    conditions = state.get("status", {}).get("conditions") or ()
    return next((each for each in conditions if each["type"] == kind), {})


def has(state, kind):
    return condition(state, kind).get("status") == "True"


def pod_ended(pod):
    """When it stopped using its node: it finished, or was removed with no grace."""
    return pod.when_state(
        lambda state: (
            state["status"].get("phase") in ("Succeeded", "Failed")
            or state["metadata"].get("deletionGracePeriodSeconds") == 0
        )
    )


def _write(record, state, node=None):
    part = record["objectRef"].get("subresource")
    return Write(
        part if part in ("binding", "eviction") else record["verb"],
        record["user"]["username"],
        _seconds(record["requestReceivedTimestamp"]),
        _seconds(record["stageTimestamp"]),
        state,
        node,
    )


def _version(state):
    return int(state["metadata"].get("resourceVersion", 0))


def _seconds(stamp):
    return datetime.fromisoformat(stamp).timestamp()
