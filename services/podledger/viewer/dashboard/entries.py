"""What the roster lists, worked out for a few subjects at a time by the code behind `get`."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from podledger.model.times import parse_time_ms
from podledger.processor.engine import DECIDERS
from podledger.viewer import health, maintenance, standing
from podledger.viewer.listing import resource_named
from podledger.viewer.past import IDS, Json, Past, Subject, decision_json, identity_json
from podledger.viewer.story.placement import OWN_SUBJECT
from podledger.viewer.words import condition_name

WORKLOADS, NODES, PENDING, ASIDE = "workloads", "nodes", "pending", "aside"
PLACEMENT = ("placement/wait", "placement/bind", "placement/proceed")
PREEMPTION = ("placement/preempt", "placement/spare")
SET_ASIDE = json.dumps([f"{decider.name}/set-aside" for decider in DECIDERS])
EVER_ASIDE = f"""SELECT found.* FROM subjects AS own CROSS JOIN decisions AS found
    WHERE own.id IN {IDS} AND own.gone_ms IS NULL AND found.subject = own.id
    AND found.topic IN (SELECT value FROM json_each(:topics)) ORDER BY found.at_ms"""


class Entry(NamedTuple):
    section: str
    subject: Subject
    state: str
    at_ms: int  # by which a section is ordered, the latest first
    words: str  # to search by, besides its kind, namespace and name
    item: Json
    trouble_ms: int | None = None  # when it began to need attention
    attempts: int = 0


def entries_of(past: Past, ids: Sequence[int]) -> Iterator[Entry]:
    yield from _workloads(past, ids)
    yield from _set_aside(past, ids)
    living = f"SELECT * FROM subjects WHERE id IN {IDS} AND gone_ms IS NULL"
    for row in past.all(f"{living} AND +kind IN ('Node', 'Pod')", ids=json.dumps(ids)):
        subject = Subject(*row)
        if entry := (_node if subject.kind == "Node" else _pending)(past, subject):
            yield entry


def _workloads(past: Past, ids: Sequence[int]) -> Iterator[Entry]:
    workloads, jobs = resource_named("workloads"), resource_named("jobs")
    keys = past.all(f"SELECT * FROM ({workloads.keys}) WHERE id IN {IDS}", ids=json.dumps(ids))
    past.read_ahead([key["id"] for key in keys], workloads.topics)
    for key in keys:
        subject = past.subject(key["id"])
        item = (jobs if subject.kind == "Job" else workloads).describe(past, key)
        wait = standing.current_wait(past, subject) if item["state"] == "Waiting" else None
        item["why"] = wait["message"] if wait else None
        words, attempts = item["reason"] or "", item["attempts"]["total"]
        trouble_ms = parse_time_ms(item["since"]) if _is_in_trouble(item) else None
        state, first_ms = item["state"], subject.first_ms
        yield Entry(WORKLOADS, subject, state, first_ms, words, item, trouble_ms, attempts)


def _is_in_trouble(workload: Json) -> bool:
    if workload["state"] == "Inactive":  # only a Job gets a verdict
        attempts = workload["attempts"]
        has_only_failed = attempts["failed"] + attempts["disrupted"] and not attempts["succeeded"]
        return bool(has_only_failed) and workload["kind"] not in ("Job", "CronJob", "JobSet")
    return bool(workload["state"] == "Failed" or workload["reason"] == "CreateRefused")


def _set_aside(past: Past, ids: Sequence[int]) -> Iterator[Entry]:
    found = past.all(EVER_ASIDE, ids=json.dumps(ids), topics=SET_ASIDE)
    for id_, row in {row["subject"]: row for row in found}.items():
        subject = past.subject(id_)
        item = identity_json(subject) | decision_json(row)
        yield Entry(ASIDE, subject, "SetAside", row["at_ms"], "", item)


def _node(past: Past, node: Subject) -> Entry | None:
    troubles = standing.troubles(past, node.id, past.at_ms)
    # Suspicion goes by name, so of several nodes of one name only one must list it.
    suspect = health.standing(past, node.cluster, node.name)
    suspicion = health.verdict(past, node) if suspect and suspect[0]["subject"] == node.id else None
    if not (troubles or suspicion):
        return None
    names = [condition_name(each) for each in troubles]
    state = "Suspect" if suspicion else "Cordoned" if names == ["Cordoned"] else "Unhealthy"
    since_ms = parse_time_ms((suspicion or troubles[-1])["since"]) or node.first_ms
    item = identity_json(node) | {"state": state, "troubles": troubles, "suspicion": suspicion}
    return Entry(NODES, node, state, since_ms, " ".join(names), item)


def placement_of(past: Past, pod: Json, limit: int) -> list[Json]:
    """The latest decisions. Those are filed under the pod, and its attempt under its owner."""
    own = past.one(OWN_SUBJECT, **pod)
    rows = past.decisions(own["id"], (*PLACEMENT, *PREEMPTION), limit) if own else []
    return [decision_json(row) for row in rows]


def _pending(past: Past, pod: Subject) -> Entry | None:
    last = maintenance.still_current(past, pod.cluster, past.latest(pod.id, *PLACEMENT))
    if last is None or last["topic"] != "placement/wait":
        return None
    began = past.earliest(pod.id, "placement/wait") or last
    item = identity_json(pod) | decision_json(last) | {"since": decision_json(began)["at"]}
    # Whichever has waited longest comes first.
    return Entry(PENDING, pod, last["reason"], -began["at_ms"], last["message"], item)
