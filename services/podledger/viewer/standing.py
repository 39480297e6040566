"""How a workload or a node stands, worked out from the decisions about it."""

from __future__ import annotations

from podledger.viewer.past import Json, Past, Row, Subject, facts_of, moment

VERDICTS = ("jobs/fail", "jobs/complete")
WAITS = ("jobs/wait", "jobs/proceed")
DOUBT = "replay/doubt"
NEWS = (*VERDICTS, *WAITS, "jobs/withdraw", "jobs/note-status", "jobs/count", "jobs/track")
OF_A_WORKLOAD = (*NEWS, DOUBT)
LATE_MS = 5000  # a Job that is older than this when first seen may have had pods that are gone
NODE_CONDITION = "attempts/node-condition"
CHANGED_MS = "ifnull(json_extract(facts, '$.changed_at_ms'), at_ms)"
ON_NODE = "node = :node AND (SELECT cluster FROM subjects WHERE id = subject) = :cluster"


def workload_state(past: Past, subject: Subject, totals: Json) -> Json:
    """A verdict outlives its Job, so a Job is Deleted only if it went without one."""

    def state(name: str, decision: Row | None = None) -> Json:
        reason, at_ms = (decision["reason"], decision["at_ms"]) if decision else (None, None)
        return {"state": name, "reason": reason, "since": moment(at_ms)}

    verdict, stated = standing_verdict(past, subject), stated_end(past, subject)
    if stated and not (verdict and verdict["reason"] == facts_of(stated)["verdict"]):
        facts = facts_of(stated)
        since = moment(facts["verdict_at_ms"] or stated["at_ms"])
        return {
            "state": stated["reason"],
            "reason": facts["verdict"],
            "since": since,
            "fromStatus": True,
        }
    if verdict:
        return state("Failed" if verdict["topic"] == "jobs/fail" else "Complete", verdict)
    if doubt := standing_doubt(past, subject):
        return {**state("Unknown"), "doubt": doubt["message"]}
    if past.is_gone(subject):
        return {**state("Deleted"), "since": moment(subject.gone_ms)}
    if wait := current_wait(past, subject):
        return state("Suspended" if wait["reason"] == "Suspended" else "Waiting", wait)
    if totals["active"]:
        return state("Running")
    lost_track = totals["unknown"] or facts_of(past.latest(subject.id, "jobs/count")).get("unknown")
    lost_track = lost_track or lacks_pods(past, subject, totals)
    return {**state("Unknown" if lost_track else "Inactive"), "since": totals["lastEndedAt"]}


def lacks_pods(past: Past, subject: Subject, totals: Json) -> bool:
    """Whether it is a shadowed Job that was first seen late, and none of its pods at all."""
    if totals["total"] or totals["trimmed"] or subject.trimmed_ms:
        return False
    track = past.earliest(subject.id, "jobs/track")
    if track is None or track["reason"] == "Managed":
        return False
    created_ms = facts_of(track).get("created_at_ms")
    return not created_ms or track["at_ms"] - created_ms > LATE_MS


def standing_verdict(past: Past, subject: Subject) -> Row | None:
    last = past.latest(subject.id, *VERDICTS, "jobs/withdraw")
    if last is None or last["topic"] not in VERDICTS:
        return None
    doubt = standing_doubt(past, subject)
    # A log casts no doubt on what an earlier one showed.
    return None if doubt and facts_of(doubt)["from_ms"] <= last["at_ms"] else last


def standing_doubt(past: Past, subject: Subject) -> Row | None:
    """A replay's finding that its log does not show the outcome, unless news was filed since."""
    doubt = past.latest(subject.id, DOUBT)
    if doubt is None:
        return None
    news = filter(None, (past.latest(subject.id, topic) for topic in NEWS))
    return None if any(each["id"] > doubt["id"] for each in news) else doubt


def stated_end(past: Past, subject: Subject) -> Row | None:
    """The end that a shadowed Job's own status tells of, where its pods did not show it."""
    stated = past.latest(subject.id, "jobs/note-status")
    return stated if stated and stated["reason"] != "Running" else None


def current_wait(past: Past, subject: Subject) -> Row | None:
    last = past.latest(subject.id, *WAITS)
    if last is None or last["topic"] != "jobs/wait" or past.is_gone(subject):
        return None
    overruling = (standing_verdict, stated_end, standing_doubt)
    return None if any(found(past, subject) for found in overruling) else last


def node_named(past: Past, cluster: str, name: str, at_ms: int) -> Subject | None:
    """The newest node of that name to have been in trouble by then."""
    row = past.one(
        "SELECT * FROM subjects WHERE kind = 'Node' AND name = :name AND namespace = '' "
        "AND cluster = :cluster AND EXISTS (SELECT 1 FROM decisions WHERE subject = subjects.id "
        f"AND at_ms <= :at AND {CHANGED_MS} <= :then) ORDER BY first_ms DESC, id DESC",
        cluster=cluster,
        name=name,
        then=at_ms,
    )
    return Subject(*row) if row else None


def current_node(past: Past, cluster: str, name: str) -> Subject | None:
    """None if it was never in trouble, or if a new node has since run pods under its name."""
    node = node_named(past, cluster, name, past.at_ms)
    if node is None or not past.is_gone(node):
        return node
    later = f"SELECT 1 FROM attempts WHERE {ON_NODE} AND created_at_ms > :gone AND placed_ms <= :at"
    return None if past.one(later, node=name, cluster=cluster, gone=node.gone_ms) else node


def troubles(past: Past, node: int, at_ms: int) -> list[Json]:
    """The conditions that were abnormal at a time."""
    latest = past.all(
        "SELECT * FROM decisions WHERE id IN (SELECT max(id) FROM decisions WHERE subject = :id "
        f"AND topic = :topic AND at_ms <= :at AND {CHANGED_MS} <= :then "
        f"GROUP BY json_extract(facts, '$.condition')) ORDER BY {CHANGED_MS}, id",
        id=node,
        topic=NODE_CONDITION,
        then=at_ms,
    )
    return [change for row in latest if (change := condition_json(row))["abnormal"]]


def condition_json(decision: Row) -> Json:
    facts = facts_of(decision)
    condition, status = str(facts.get("condition")), facts.get("status")
    names_a_virtue = condition.endswith(("Ready", "Healthy")) or condition == "Exists"
    return {
        "condition": condition,
        "status": status,
        "reason": decision["reason"],
        "since": moment(facts.get("changed_at_ms") or decision["at_ms"]),
        "by": facts.get("actor"),
        "abnormal": status not in (None, "True" if names_a_virtue else "False"),
    }
