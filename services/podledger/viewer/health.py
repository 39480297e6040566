"""Whether a node is suspect, and on what evidence."""

from __future__ import annotations

from podledger.model.health_names import SUSPECT_TAINT
from podledger.viewer.past import Json, Past, Row, Subject, facts_of, moment, trace_id
from podledger.viewer.words import reference, table

SUSPECT, CLEAR, BLAME, FILE = "health/suspect", "health/clear", "health/blame", "health/file"
STATES = {"health/taint": "Tainted", "health/hold": "Held", "health/report": "Reported"}
TOPICS = (SUSPECT, CLEAR, BLAME, FILE, *STATES)
MOST_EVIDENCE, MOST_EARLIER = 32, 10

# By name: a log may show a node's pods before it shows the node.
ABOUT_NODE = """SELECT decisions.* FROM subjects CROSS JOIN decisions WHERE kind = 'Node'
    AND name = :name AND namespace = '' AND cluster = :cluster AND subject = subjects.id
    AND topic IN ({topics}) AND at_ms BETWEEN :since AND :at
    ORDER BY at_ms DESC, decisions.id DESC LIMIT {limit}"""
# A new ledger says again which nodes are suspect, and cannot clear those that it never knew.
LEDGER_BEGAN_SINCE = """SELECT 1 FROM subjects CROSS JOIN decisions WHERE kind = 'Cluster'
    AND cluster = :cluster AND subject = subjects.id AND topic = 'engine/follow'
    AND at_ms > :since AND at_ms <= :at AND json_extract(facts, '$.first')"""


def verdict(past: Past, node: Subject) -> Json | None:
    """None unless the node is suspect at the time asked about."""
    found = standing(past, node.cluster, node.name)
    if found is None:
        return None
    since_ms = facts_of(found[0])["since_ms"]
    blames = _latest(past, node.cluster, node.name, (BLAME,), 2 * MOST_EVIDENCE)
    evidence = {
        (facts["owner_uid"], facts["failed_pod"]): _evidence(node.cluster, row)
        for row in reversed(blames)
        if (facts := facts_of(row))["since_ms"] == since_ms
    }
    return {**found[1], "evidence": list(evidence.values())}


def standing(past: Past, cluster: str, name: str) -> tuple[Row, Json] | None:
    """The decision that made it suspect, and the verdict without its evidence."""
    last = next(iter(_latest(past, cluster, name, (SUSPECT, CLEAR), 1)), None)
    if last is None or last["topic"] == CLEAR:
        return None
    if past.one(LEDGER_BEGAN_SINCE, cluster=cluster, since=last["at_ms"]):
        return None

    def since_then(*topics: str) -> Row | None:
        rows = _latest(past, cluster, name, topics, 1, last["at_ms"])
        return rows[0] if rows and rows[0]["id"] > last["id"] else None

    facts, stance, filed = facts_of(last), since_then(*STATES), facts_of(since_then(FILE))
    state = STATES[stance["topic"]] if stance else "Reported"
    state = "Tainted" if not stance and last["reason"] == "FoundTainted" else state
    request = {"namespace": filed["namespace"], "name": filed["name"]} if filed else None
    return last, {
        "state": state,
        "reason": last["reason"],
        "message": last["message"],
        "since": moment(facts["since_ms"]),
        "score": facts.get("score"),
        "heldBecause": stance["message"] if stance and state == "Held" else None,
        "request": request if state == "Tainted" else None,
        "traceId": trace_id(last["trace"]),
    }


def tell_verdict(found: Json, story: Json) -> list[str]:
    lines = [f"Suspect since {found['since']}", f"{found['message']}.", _consequence(found, story)]
    if evidence := found["evidence"]:
        rows = (
            (
                *(each["at"], each["owner"]["namespace"], reference(each["owner"])),
                *(f"{each['vote']:g}", each["message"]),
            )
            for each in evidence
        )
        lines += table(("LAST FAILURE", "NAMESPACE", "WORKLOAD", "VOTE", "EVIDENCE"), rows)
        lines.append("A vote is how many times likelier those failures are on a faulty node.")
    return lines


def history(past: Past, node: Subject) -> list[Json]:
    """The suspicions that have ended, oldest first."""
    ended, begun = [], None
    for row in reversed(_latest(past, node.cluster, node.name, (SUSPECT, CLEAR), 2 * MOST_EARLIER)):
        if row["topic"] == SUSPECT:
            begun = row
            continue
        since = moment(facts_of(begun).get("since_ms"))
        until = moment(facts_of(row)["cleared_at_ms"])
        ended.append(
            {"since": since, "until": until, "reason": row["reason"], "message": row["message"]}
        )
        begun = None
    return ended


def tell_history(ended: list[Json], story: Json) -> list[str]:
    rows = ((each["since"], each["until"], each["message"].partition(": ")[2]) for each in ended)
    return ["Earlier suspicions", *table(("SINCE", "UNTIL", "ENDED BECAUSE"), rows)]


def _consequence(found: Json, story: Json) -> str:
    if found["state"] == "Held":
        return f"{found['heldBecause']}."
    if found["state"] == "Reported":
        return "It is only reported. With health.mode=act it would be tainted."
    untaint = f"kubectl taint node {story['name']} {SUSPECT_TAINT}-"
    if request := found["request"]:
        return (
            f"It is tainted, and its repair is requested in {request['namespace']}/"
            f"{request['name']}. To clear it, delete that request or run: {untaint}"
        )
    return f"It is tainted. To clear it, run: {untaint}"


def _evidence(cluster: str, blame: Row) -> Json:
    facts = facts_of(blame)
    owner = {key: facts[f"owner_{key}"] for key in ("kind", "namespace", "name", "uid")}
    return {
        "at": moment(facts["failed_at_ms"]),
        "pod": facts["failed_pod"],
        "owner": {"cluster": cluster, **owner},
        "failures": facts["failures"],
        "failedElsewhere": facts["failed_elsewhere"],
        "succeededElsewhere": facts["succeeded_elsewhere"],
        "vote": facts["vote"],
        "message": blame["message"],
    }


def _latest(
    past: Past, cluster: str, name: str, topics: tuple[str, ...], limit: int, since_ms: int = 0
) -> list[Row]:
    """Newest first."""
    query = ABOUT_NODE.format(topics=", ".join(f"'{topic}'" for topic in topics), limit=limit)
    return past.all(query, cluster=cluster, name=name, since=since_ms)
