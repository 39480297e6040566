"""The parts of a pod's story and of a node's."""

from __future__ import annotations

from podledger.viewer import standing
from podledger.viewer.past import (
    ENDED,
    FINISHED_MS,
    Json,
    Past,
    Subject,
    decision_json,
    identity_json,
)
from podledger.viewer.story import attempts
from podledger.viewer.story.workloads import tell_totals
from podledger.viewer.words import count, hours, listed, reference

MOST_LISTED = 20
PLACED_ON_NODE = f"{standing.ON_NODE} AND placed_ms <= :at"


def attempt(past: Past, pod: Subject) -> Json | None:
    query = "SELECT * FROM attempts WHERE subject = :id AND pod_uid = :uid"
    if (row := past.one(query, id=pod.id, uid=pod.uid)) is None:
        return None
    owner = past.subject(pod.id)
    return {
        **attempts.with_its_node(past, pod.cluster, row),
        "owner": None if owner.kind == "Pod" else identity_json(owner),
    }


def tell_attempt(found: Json, story: Json) -> list[str]:
    owner = f" for {reference(found['owner'])}" if found["owner"] else ""
    lines = [f"It was created{owner} at {found['createdAt'] or story['firstSeenAt']}."]
    if found["outcome"]:
        lines += attempts.describe(found)
    else:
        lines.append(
            f"It is active on node {found['node']}." if found["node"] else "It has no node."
        )
    if found["gpuHours"]:
        lines.append(f"It took {hours(found['gpuHours'])} GPU-hours.")
    return ["Status", *lines]


def pod_decisions(past: Past, pod: Subject) -> list[Json]:
    """A name can be used again, so a decision that gives a UID must give this one."""
    rows = past.all(
        "SELECT * FROM decisions INDEXED BY decisions_by_pod WHERE subject = :id AND pod = :name "
        "AND at_ms <= :at AND ifnull(json_extract(facts, '$.pod_uid'), :uid) = :uid "
        f"ORDER BY at_ms DESC, id DESC LIMIT {MOST_LISTED}",
        id=pod.id,
        name=pod.name,
        uid=pod.uid,
    )
    return [decision_json(row) for row in reversed(rows)]


def node_status(past: Past, node: Subject) -> Json:
    return {
        "troubles": standing.troubles(past, node.id, past.at_ms),
        "attempts": past.totals(PLACED_ON_NODE, node=node.name, cluster=node.cluster),
    }


def tell_node_status(found: Json, story: Json) -> list[str]:
    states = [attempts.describe_condition(each, "since") for each in found["troubles"]]
    state = f"Its state: {listed(states)}." if states else "No trouble is recorded on it."
    return ["Status", state, tell_totals(found["attempts"])]


def node_changes(past: Past, node: Subject) -> list[Json]:
    changes = past.decisions(node.id, [standing.NODE_CONDITION], MOST_LISTED)
    return [standing.condition_json(row) for row in changes]


def tell_node_changes(changes: list[Json], story: Json) -> list[str]:
    return ["Latest changes", *(attempts.describe_condition(each, "at") for each in changes)]


def node_failures(past: Past, node: Subject) -> list[Json]:
    which = f"outcome IN ('Failed', 'Disrupted', 'Unknown') AND {ENDED}"
    return _on_node(past, node, which, f"{FINISHED_MS} DESC")[::-1]


def node_active(past: Past, node: Subject) -> list[Json]:
    return _on_node(past, node, "(ended_ms IS NULL OR ended_ms > :at)", "seen_ms")


def tell_node_failures(found: list[Json], story: Json) -> list[str]:
    return ["Latest attempts that ended badly here", *_with_owners(found)]


def tell_node_active(found: list[Json], story: Json) -> list[str]:
    return [f"Active here: {story['status']['attempts']['active']:,}", *_with_owners(found)]


def _with_owners(found: list[Json]) -> list[str]:
    owners = sorted(
        {f"{reference(each['owner'])} -n {each['owner']['namespace']}" for each in found}
    )
    belong = f"They belong to {count(len(owners), 'workload')}: {listed(owners[:5], len(owners))}."
    return [*attempts.attempts_table(found, with_node=False), belong]


def _on_node(past: Past, node: Subject, which: str, order: str) -> list[Json]:
    rows = past.all(
        f"SELECT * FROM attempts WHERE {PLACED_ON_NODE} AND {which} "
        f"ORDER BY {order} LIMIT {MOST_LISTED}",
        node=node.name,
        cluster=node.cluster,
    )
    return [
        {
            **attempts.with_its_node(past, node.cluster, row),
            "owner": identity_json(past.subject(row["subject"])),
        }
        for row in rows
    ]
