"""The maintenance queue, worked out from the decisions about its requests."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from podledger.viewer.past import Json, Past, Row, Subject, facts_of, identity_json, moment
from podledger.viewer.questions import Scope
from podledger.viewer.words import age

ENTER, RANK, ADMIT = "maintenance/enter", "maintenance/rank", "maintenance/admit"
WAIT, PROCEED = "maintenance/wait", "maintenance/proceed"
HALT, RESUME = "maintenance/halt", "maintenance/resume"
NOT_STARTED = ("Uninitialised", "Pending")
IN_PROGRESS, WAITING, GONE = STATES = "InProgress", "Waiting", "Gone"  # in the order shown

KEYS = "SELECT cluster, namespace, name, id FROM subjects WHERE kind = 'NodeMaintenance'"
REQUESTS = """SELECT * FROM subjects WHERE kind = 'NodeMaintenance' AND first_ms <= :at
    AND cluster = ifnull(:cluster, cluster)
    AND (gone_ms IS NULL OR gone_ms > :at OR name = :name)"""
OF_A_KIND = "FROM subjects CROSS JOIN decisions WHERE subject = subjects.id AND at_ms <= :at"
NEWEST = "ORDER BY at_ms DESC, decisions.id DESC LIMIT 1"
FIRST_SYNC = f"""SELECT at_ms {OF_A_KIND} AND kind = 'Cluster' AND cluster = :cluster
    AND topic = 'engine/follow' AND json_extract(facts, '$.first') {NEWEST}"""
REQUESTOR_RANK = f"""SELECT decisions.* {OF_A_KIND} AND kind = 'Requestor' AND name = :name
    AND cluster = :cluster AND topic = '{RANK}' {NEWEST}"""
QUEUE_NEWS = f"""SELECT decisions.* {OF_A_KIND} AND kind = 'MaintenanceOperatorConfig'
    AND cluster = :cluster AND topic IN (:one, :other) {NEWEST}"""


def describe(past: Past, subject: Subject) -> Json:
    """One request, all but its position."""
    entered = past.latest(subject.id, ENTER)
    facts, phase = facts_of(entered), entered["reason"] if entered else None
    state = WAITING if phase is None or phase in NOT_STARTED else IN_PROGRESS
    last = still_current(past, subject.cluster, past.latest(subject.id, WAIT, PROCEED, ADMIT))
    if last and last["topic"] == ADMIT:
        state = IN_PROGRESS  # it has the slot before its status says so
    points = _points(past, subject, facts.get("requestor"), state)
    if past.is_gone(subject):
        state, last, points = GONE, None, points if state == IN_PROGRESS else {}
    return {
        **identity_json(subject),
        "node": facts.get("node"),
        "requestor": facts.get("requestor"),
        "createdAt": moment(facts.get("created_at_ms") or subject.first_ms),
        "deletedAt": moment(subject.gone_ms) if state == GONE else None,
        "state": state,
        "phase": phase,
        "since": moment(entered["at_ms"]) if entered else None,
        "position": None,
        "points": sum(points.values()) if points else None,
        "rankers": points,
        "wait": _wait_json(last) if last and last["topic"] == WAIT else None,
    }


def queue(past: Past, cluster: str | None, name: str | None = None) -> list[Json]:
    """Those in progress, each cluster's waiting ones by rank, then any gone one called `name`."""
    items = [
        describe(past, Subject(*row)) for row in past.all(REQUESTS, cluster=cluster, name=name)
    ]
    items.sort(key=_place)
    positions: Counter[str] = Counter()
    for item in items:
        if item["state"] == WAITING:
            positions[item["cluster"]] += 1
            item["position"] = positions[item["cluster"]]
    return items


def listing(past: Past, scope: Scope) -> Json:
    """A position is that in the cluster's whole queue, whatever the scope leaves out."""
    wanted = scope.arguments().items()
    items = [each for each in queue(past, scope.cluster, scope.name) if wanted <= each.items()]
    named = "SELECT DISTINCT cluster FROM subjects WHERE kind = 'MaintenanceOperatorConfig'"
    clusters = [name for (name,) in past.all(named) if scope.cluster in (None, name)]
    halted = {name: halt["message"] for name in clusters if (halt := current_halt(past, name))}
    if not (items or halted):
        return {"items": []}
    states = Counter(item["state"] for item in items)
    sentences = [f"{states[IN_PROGRESS]:,} in progress, {states[WAITING]:,} waiting."]
    sentences += [f"Cluster {name}: {why}." for name, why in halted.items()]
    summary = {"inProgress": states[IN_PROGRESS], "waiting": states[WAITING], "halted": halted}
    return {"items": items, "summary": {"headline": " ".join(sentences), **summary}}


def current_halt(past: Past, cluster: str) -> Row | None:
    last = _queue_news(past, cluster, HALT, RESUME)
    return last if last and last["topic"] == HALT else None


def next_start(past: Past, cluster: str) -> str | None:
    """The earliest that the rate and the pause allow, as last announced."""
    return moment(facts_of(_queue_news(past, cluster, WAIT, WAIT)).get("until_ms"))


def _queue_news(past: Past, cluster: str, one: str, other: str) -> Row | None:
    found = past.all(QUEUE_NEWS, cluster=cluster, one=one, other=other)
    return still_current(past, cluster, found[0] if found else None)


def still_current(past: Past, cluster: str, decision: Row | None) -> Row | None:
    """An engine that starts with no rows says again what still holds, and nothing of the rest."""
    syncs = past.remembered(FIRST_SYNC, cluster=cluster)
    return None if decision and syncs and decision["at_ms"] < syncs[0][0] else decision


def _points(past: Past, subject: Subject, requestor: str | None, state: str) -> Json:
    if state == IN_PROGRESS:
        return facts_of(past.latest(subject.id, ADMIT))
    own = still_current(past, subject.cluster, past.latest(subject.id, RANK))
    shared = past.remembered(REQUESTOR_RANK, cluster=subject.cluster, name=requestor)
    return facts_of(own) | facts_of(shared[0] if shared else None)


def _wait_json(decision: Row) -> Json:
    return {
        "reason": decision["reason"],
        "message": decision["message"],
        "since": moment(decision["at_ms"]),
        "until": moment(facts_of(decision).get("until_ms")),
    }


def _place(item: Json) -> tuple[object, ...]:
    rank = -(item["points"] or 0) if item["state"] == WAITING else 0
    ties = item["node"] or "", item["requestor"] or "", f"{item['namespace']}/{item['name']}"
    return STATES.index(item["state"]), item["cluster"], rank, item["createdAt"], *ties


COLUMNS: dict[str, Callable[[Json], object]] = {
    "NODE": lambda item: item["node"],
    "REQUESTOR": lambda item: item["requestor"],
    "PHASE": lambda item: GONE if item["state"] == GONE else item["phase"],
    "PLACE": lambda item: item["position"],
    "POINTS": lambda item: item["points"] and f"{item['points']:,}",
    "AGE": lambda item: age(item["createdAt"]),
    "WHY": lambda item: item["wait"] and item["wait"]["message"],
}
