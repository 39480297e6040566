"""What placement decided about a pod or a gang: why it waits, where it went, whom it displaced."""

from __future__ import annotations

from podledger.viewer.maintenance import still_current
from podledger.viewer.past import Json, Past, Row, Subject, decision_json, identity_json, moment
from podledger.viewer.story.remarks import MOST_LISTED

WAIT, BIND, PROCEED = "placement/wait", "placement/bind", "placement/proceed"
CONCLUDE = "placement/conclude"
PREEMPTION = ("placement/nominate", "placement/preempt", "placement/spare")
GROUP_KINDS = ("PodGroup", "GodelPodGroup")
OWN_SUBJECT = """SELECT * FROM subjects WHERE kind = 'Pod' AND name = :name
    AND namespace = :namespace AND cluster = :cluster AND uid = :uid"""


def own_subject(past: Past, pod: Subject) -> Subject | None:
    """Placement's decisions are filed under the pod, though its attempt is under its owner."""
    row = past.one(OWN_SUBJECT, **identity_json(pod))
    return Subject(*row) if row else None


def of_pod(past: Past, pod: Subject) -> Json | None:
    own = own_subject(past, pod)
    last = past.latest(own.id, WAIT, BIND, PROCEED) if own else None
    if own is None or last is None:
        return None
    # A refused binding is sent again with no new decision, and its success ends the wait.
    was_sent_again = last["topic"] == PROCEED and last["reason"] == "BindingRefused"
    is_placed = last["topic"] == BIND or was_sent_again
    return _standing(past, own, last, past.latest(own.id, BIND) if is_placed else None)


def of_group(past: Past, group: Subject) -> Json | None:
    if (last := past.latest(group.id, WAIT, BIND)) is None:
        return None
    found = _standing(past, group, last, last if last["topic"] == BIND else None)
    return found | {"pending": found["pending"] and past.latest(group.id, CONCLUDE) is None}


def _standing(past: Past, subject: Subject, last: Row, binding: Row | None) -> Json:
    is_gone = past.is_gone(subject)
    is_current = not is_gone and still_current(past, subject.cluster, last) is not None
    first_wait, wait = past.earliest(subject.id, WAIT), past.latest(subject.id, WAIT)
    return {
        "pending": is_current and last["topic"] == WAIT,
        "waitedFrom": moment(first_wait["at_ms"]) if first_wait else None,
        "lastWait": decision_json(wait) if wait else None,
        "binding": decision_json(binding) if binding else None,
        "deletedAt": moment(subject.gone_ms) if is_gone else None,
    }


def tell(found: Json, story: Json) -> list[str]:
    wait, binding, lines = found["lastWait"], found["binding"], []
    why = f"{wait['message'].rstrip('.')}." if wait else ""
    if found["pending"]:
        state = "is Pending" if story["kind"] == "Pod" else "waits"
        lines += [f"It {state}, since {found['waitedFrom']}.", f"As of {wait['at']}: {why}"]
    elif wait:
        lines.append(f"It waited from {found['waitedFrom']}. The last reason: {why}")
    if binding:
        node, nodes = map(binding["facts"].get, ("node", "nodes"))
        where = f"node {node}" if node else f"{nodes:,} node(s)"
        lines.append(f"podledger placed it on {where} at {binding['at']}.")
        if ignored := binding["facts"].get("ignored_constraints"):
            lines.append(f"These constraints are unknown to it, and were ignored: {ignored}.")
    if found["deletedAt"]:
        lines.append(f"It was deleted at {found['deletedAt']}.")
    return ["Placement", *lines] if lines else []


def preemptions(past: Past, pod: Subject) -> list[Json]:
    """Those that it made, and those that it suffered."""
    own = own_subject(past, pod)
    rows = past.decisions(own.id, PREEMPTION, MOST_LISTED) if own else []
    return [decision_json(row) for row in rows]


def tell_preemptions(decisions: list[Json], story: Json) -> list[str]:
    spared = "It was spared, because the API server refused to remove it: "
    return [
        "Preemption",
        *(
            f"{each['at']} {spared * (each['action'] == 'spare')}{each['message'].rstrip('.')}."
            for each in decisions
        ),
    ]


def group_decisions(past: Past, group: Subject) -> list[Json]:
    topics = [topic for topic in past.topics(group.id) if topic not in (WAIT, BIND)]
    return [decision_json(row) for row in past.decisions(group.id, topics, MOST_LISTED)]
