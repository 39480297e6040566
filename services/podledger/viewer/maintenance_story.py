"""The parts of a maintenance request's story, and what a node's story says of its requests."""

from __future__ import annotations

from podledger.viewer import maintenance, standing
from podledger.viewer.maintenance import ENTER, GONE, IN_PROGRESS, RANK, WAITING
from podledger.viewer.past import Json, Past, Subject, decision_json
from podledger.viewer.words import count, listed, reference, span, table

EVICT = "maintenance/evict"
MOST_STEPS = 40
MOST_LISTED = 10
MEANINGS = {
    "urgency": "its urgency annotation",
    "starvation": "it has waited too long",
    "idle": "its node runs no work",
    "together": "a workload on its node has just been interrupted",
    "lost_work": "more where less running work would be lost",
    "in_progress": "for a requestor that has a request in progress",
    "backlog": "100, less one for each waiting request of its requestor",
}


def status(past: Past, request: Subject) -> Json:
    queue = maintenance.queue(past, request.cluster, request.name)
    [found] = [item for item in queue if _is(item, request)]
    is_paced = found["wait"] and found["wait"]["reason"] == "NoSlot"
    next_start = maintenance.next_start(past, request.cluster) if is_paced else None
    holders = [item for item in queue if item["state"] == IN_PROGRESS]
    return found | {
        "waiting": sum(item["state"] == WAITING for item in queue),
        "inProgress": {"total": len(holders), "nodes": [each["node"] for each in holders[:5]]},
        "nextStartAt": next_start if next_start and next_start > found["wait"]["since"] else None,
    }


def tell_status(found: Json, story: Json) -> list[str]:
    lines = [f"{found['requestor']} asked for node {found['node']} at {found['createdAt']}."]
    if found["state"] == GONE:
        lasted = span(found["createdAt"], found["deletedAt"])
        lines.append(f"It went at {found['deletedAt']}, after {lasted}, from {found['phase']}.")
    else:
        lines.append(f"It has been {found['phase']} since {found['since']}.")
    if found["position"]:
        holders = found["inProgress"]
        lines.append(f"It is number {found['position']:,} of {found['waiting']:,} in the queue.")
        if holders["total"]:
            lines.append(f"In progress: {listed(holders['nodes'], holders['total'])}.")
    if wait := found["wait"]:
        lines.append(f"{wait['message'].rstrip('.')} ({wait['reason']}, since {wait['since']}).")
    if found["nextStartAt"]:
        lines.append(f"The rate and the pause allow no start before {found['nextStartAt']}.")
    return ["Status", *lines]


def rank(past: Past, request: Subject) -> Json | None:
    found = maintenance.describe(past, request)
    return {"points": found["points"], "rankers": found["rankers"]} if found["rankers"] else None


def tell_rank(found: Json, story: Json) -> list[str]:
    when = "" if story["status"]["phase"] in maintenance.NOT_STARTED else " when it started"
    rankers = sorted(found["rankers"].items(), key=lambda each: -each[1])
    rows = [(name, f"+{points:,}", MEANINGS.get(name)) for name, points in rankers]
    heading = f"Rank{when}: {count(found['points'], 'point')}"
    return [heading, *table(("RANKER", "POINTS", "FOR"), rows)]


def evictions(past: Past, request: Subject) -> Json | None:
    query = """SELECT pod FROM decisions WHERE subject = :id AND topic = :topic AND at_ms <= :at
        GROUP BY json_extract(facts, '$.pod_uid') ORDER BY min(id)"""
    pods = [pod for (pod,) in past.all(query, id=request.id, topic=EVICT)]
    return {"total": len(pods), "pods": pods[:MOST_LISTED]} if pods else None


def tell_evictions(found: Json, story: Json) -> list[str]:
    return [f"Evictions asked for: {found['total']:,}", listed(found["pods"], found["total"])]


def steps(past: Past, request: Subject) -> list[Json]:
    """A restart from nothing tells of the same phase again, which is no step."""
    untold = (RANK, EVICT, maintenance.PROCEED)
    topics = [topic for topic in past.topics(request.id) if topic not in untold]
    found, phase = [], None
    for row in past.decisions(request.id, topics, MOST_STEPS):
        if row["topic"] != ENTER or row["reason"] != phase:
            found.append(decision_json(row))
        phase = row["reason"] if row["topic"] == ENTER else phase
    return found


def tell_steps(found: list[Json], story: Json) -> list[str]:
    """No full stop is added, as a message may end in a command to copy."""

    def sentence(step: Json) -> str:
        return str(step["reason" if step["action"] == "enter" else "message"])

    return ["Latest steps", *(f"{step['at']} {sentence(step)}" for step in found)]


def of_node(past: Past, node: Subject) -> list[Json]:
    """Its latest requests, oldest first."""
    keys = past.all(
        f"SELECT subject AS id FROM decisions WHERE {standing.ON_NODE} AND topic = :topic "
        f"AND at_ms <= :at GROUP BY subject ORDER BY max(at_ms) DESC LIMIT {MOST_LISTED}",
        node=node.name,
        cluster=node.cluster,
        topic=ENTER,
    )
    return [maintenance.describe(past, past.subject(key["id"])) for key in reversed(keys)]


def tell_of_node(requests: list[Json], story: Json) -> list[str]:
    def line(each: Json) -> str:
        state = f"{each['phase']} since {each['since']}"
        if each["state"] == GONE:
            state = f"gone at {each['deletedAt']}, from {each['phase']}"
        why = f" {each['wait']['message']}" if each["wait"] else ""
        return f"{reference(each)} -n {each['namespace']}, of {each['requestor']}: {state}.{why}"

    return ["Maintenance", *map(line, requests)]


def _is(item: Json, request: Subject) -> bool:
    return (item["uid"], item["namespace"]) == (request.uid, request.namespace)
