"""One attempt, and what its node was doing when it ended."""

from __future__ import annotations

from podledger.viewer import standing
from podledger.viewer.past import Json, Past, Row, moment, trace_id
from podledger.viewer.words import condition_name, count, hours, listed, span, table

# A node is marked unreachable some time after it dies, so its next changes are evidence too.
AFTERMATH_MS = 5 * 60_000
MOST_NODE_CHANGES = 5
BAD_OUTCOMES = ("Failed", "Disrupted", "Deleted", "Unknown")
ENDING_COLUMNS = {
    "container": "container",
    "exitCode": "exit_code",
    "exitReason": "exit_reason",
    "restarts": "restarts",
    "disruption": "disruption",
    "disruptionMessage": "disruption_message",
    "disruptedBy": "disrupted_by",
    "gpuHours": "gpu_hours",
}
VERBS = {
    "Succeeded": "succeeded",
    "Failed": "failed",
    "Disrupted": "was disrupted",
    "Deleted": "was deleted",
    "Unknown": "was found gone",
}
DISRUPTION_VERBS = {
    "EvictionByEvictionAPI": "was evicted",
    "DeletionByTaintManager": "was evicted",
    "PreemptionByScheduler": "was preempted",
}


def attempt_json(past: Past, row: Row) -> Json:
    """Leaves out what was not yet known at the time asked about."""
    ended = row["ended_ms"] is not None and row["ended_ms"] <= past.at_ms
    placed = row["placed_ms"] is not None and row["placed_ms"] <= past.at_ms
    return {
        "pod": row["pod"],
        "uid": row["pod_uid"],
        "role": row["role"],
        "index": row["rank"],
        "node": row["node"] if placed else None,
        "gpus": row["gpus"],
        "createdAt": moment(row["created_at_ms"]),
        "startedAt": moment(row["started_at_ms"]) if ended else None,
        "finishedAt": moment(row["finished_at_ms"]) if ended else None,
        "endSeenAt": moment(row["ended_ms"]) if ended else None,
        "outcome": row["outcome"] if ended else None,
        **{name: row[column] if ended else None for name, column in ENDING_COLUMNS.items()},
        "traceId": trace_id(row["trace"]) if ended else None,
    }


def with_its_node(past: Past, cluster: str, row: Row) -> Json:
    attempt = attempt_json(past, row)
    if attempt["node"] and attempt["outcome"] in BAD_OUTCOMES:
        at_ms = row["finished_at_ms"] or row["ended_ms"]
        attempt["nodeThen"] = node_then(past, cluster, row["node"], at_ms, row["created_at_ms"])
    return attempt


def node_then(past: Past, cluster: str, name: str, at_ms: int, since_ms: int | None) -> Json:
    at_ms += 999 - at_ms % 1000  # a pod's times are whole seconds
    node = standing.node_named(past, cluster, name, at_ms + AFTERMATH_MS)
    if node is None or (node.gone_ms and since_ms and node.gone_ms < since_ms):
        return {"troubles": [], "soonAfter": []}
    after = past.all(
        "SELECT * FROM decisions WHERE subject = :id AND topic = :topic AND at_ms <= :at "
        f"AND at_ms > :then AND {standing.CHANGED_MS} BETWEEN :then + 1 AND :then + {AFTERMATH_MS} "
        f"ORDER BY at_ms, id LIMIT {MOST_NODE_CHANGES}",
        id=node.id,
        topic=standing.NODE_CONDITION,
        then=at_ms,
    )
    return {
        "troubles": standing.troubles(past, node.id, at_ms),
        "soonAfter": [standing.condition_json(row) for row in after],
    }


def ended_at(attempt: Json) -> str:
    return str(attempt["finishedAt"] or attempt["endSeenAt"])


def rank(attempt: Json) -> str | None:
    if attempt["index"] is None:
        return attempt["role"] and str(attempt["role"])
    return f"{attempt['role'] or 'index'} {attempt['index']}"


def describe(attempt: Json) -> list[str]:
    """An attempt that has ended: where and when, how, at whose hand, and the state of its node."""
    about = [rank(attempt), attempt["gpus"] and count(attempt["gpus"], "GPU")]
    who = f"Pod {attempt['pod']}" + (f" ({', '.join(filter(None, about))})" if any(about) else "")
    verb = VERBS.get(attempt["outcome"], "ended")
    if attempt["outcome"] == "Disrupted":
        verb = DISRUPTION_VERBS.get(attempt["disruption"], verb)
    where = f"on node {attempt['node']}" if attempt["node"] else "before it had a node,"
    when = f"at {attempt['finishedAt']}" if attempt["finishedAt"] else f"by {attempt['endSeenAt']}"
    ran = span(attempt["startedAt"], attempt["finishedAt"])
    lines = [f"{who} {verb} {where} {when}{f', after {ran}' if ran else ''}."]
    return lines + _cause(attempt) + _exit(attempt) + describe_node_then(attempt)


def _cause(attempt: Json) -> list[str]:
    if attempt["outcome"] == "Unknown":
        return ["How it ended was not seen."]
    if not (attempt["disruption"] or attempt["outcome"] == "Deleted"):
        return []
    how, detail = attempt["disruption"], (attempt["disruptionMessage"] or "").rstrip(".")
    who = attempt["disruptedBy"] or "not recorded (an audit log would say)"
    return [f"By whom: {who}." + (f" Cause: {how}{f' ({detail})' * bool(detail)}." if how else "")]


def _exit(attempt: Json) -> list[str]:
    reason = attempt["exitReason"]
    lines = [f"The reason given is {reason}."] if reason else []
    if attempt["exitCode"] is not None:
        because = f" ({reason})" if reason else ""
        lines = [
            f"Container {attempt['container']} exited with code {attempt['exitCode']}{because}."
        ]
    if attempt["restarts"]:
        lines.append(f"It had {count(attempt['restarts'], 'restart')} in place.")
    return lines


def describe_node_then(attempt: Json) -> list[str]:
    if not (then := attempt.get("nodeThen")):
        return []
    lines = []
    if then["troubles"]:
        states = [describe_condition(each, "since") for each in then["troubles"]]
        lines.append(f"Its node then: {listed(states)}.")
    if then["soonAfter"]:
        changes = [describe_condition(each, "at") for each in then["soonAfter"]]
        lines.append(f"Its node soon after: {listed(changes)}.")
    return lines or ["No trouble is recorded on its node at that time."]


def describe_condition(change: Json, preposition: str) -> str:
    name = condition_name(change)
    if change["status"] is None:
        return f"{name} as of {change['since']}"
    because = (
        f" ({change['reason']})" if change["reason"] not in (name, change["condition"]) else ""
    )
    by = f" by {change['by']}" if change["by"] else ""
    return f"{name}{because}{by} {preposition} {change['since']}"


def attempts_table(attempts: list[Json], *, with_node: bool = True) -> list[str]:
    """Columns with nothing in them are left out."""
    columns = {
        "POD": [each["pod"] for each in attempts],
        "RANK": [rank(each) for each in attempts],
        "NODE": [with_node and each["node"] for each in attempts],
        "ENDED": [each["outcome"] and ended_at(each) for each in attempts],
        "RAN": [span(each["startedAt"], each["finishedAt"]) for each in attempts],
        "GPU-HOURS": [hours(each["gpuHours"] or None) for each in attempts],
        "OUTCOME": [_outcome(each) for each in attempts],
        "NODE THEN": [_node_in_brief(each) for each in attempts],
    }
    shown = {heading: cells for heading, cells in columns.items() if any(cells)}
    return table(list(shown), zip(*shown.values(), strict=True))


def _outcome(attempt: Json) -> str:
    outcome: str | None = attempt["outcome"]
    if outcome is None:
        return "Active" if attempt["node"] else "Waiting for a node"
    if attempt["disruptedBy"]:
        return f"{outcome} by {attempt['disruptedBy']}"
    if outcome != "Failed":
        return outcome
    code, reason = attempt["exitCode"], attempt["exitReason"]
    details = [None if code is None else f"exit {code}", None if reason == "Error" else reason]
    return ", ".join(filter(None, (outcome, *details)))


def _node_in_brief(attempt: Json) -> str:
    then = attempt.get("nodeThen") or {"troubles": [], "soonAfter": []}
    after = [f"then {condition_name(each)}" for each in then["soonAfter"] if each["abnormal"]]
    return ", ".join([*map(condition_name, then["troubles"]), *after[:1]])
