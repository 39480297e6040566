"""What `get` lists. To add a resource, add an entry to RESOURCES."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from podledger.deciders.shadow.headline import headline
from podledger.viewer import health, maintenance, standing
from podledger.viewer.past import Json, Past, Row, facts_of, identity_json, moment
from podledger.viewer.questions import Scope
from podledger.viewer.words import age, condition_name, hours, reference

KEYS = "SELECT cluster, namespace, name, id FROM subjects"
FAILURES = "outcome IN ('Failed', 'Disrupted')"
# A lost ledger finds the same differences again.
DIFFERENCES = """subjects CROSS JOIN decisions AS found
    WHERE kind = 'Job' AND subject = subjects.id AND topic = 'shadow/differ'
    AND NOT EXISTS (SELECT 1 FROM decisions WHERE subject = found.subject AND topic = found.topic
        AND at_ms < found.at_ms AND (message, facts) = (found.message, found.facts))"""


class Resource(NamedTuple):
    names: tuple[str, ...]  # the plural first
    keys: str  # a query for the cluster, namespace, name and id of each item
    describe: Callable[[Past, Row], Json]
    columns: Mapping[str, Callable[[Json], object]]  # after the cluster, namespace and name
    namespaced: bool = True
    # Given a condition on the cluster, namespace and name, and that condition's arguments.
    summarise: Callable[[Past, str, Json], Json] | None = None
    # For items that have an order of their own: all of them, and any summary.
    arrange: Callable[[Past, Scope], Json] | None = None
    topics: tuple[str, ...] = ()  # to read ahead, where each item's id is that of a workload


def _workload(past: Past, key: Row) -> Json:
    subject = past.subject(key["id"])
    totals = past.family_totals(subject)
    return {
        **identity_json(subject),
        **standing.workload_state(past, subject, totals),
        "owner": identity_json(past.subject(subject.parent)) if subject.parent else None,
        "firstSeenAt": moment(subject.first_ms),
        "deletedAt": moment(subject.gone_ms),
        "attempts": totals,
    }


def _job(past: Past, key: Row) -> Json:
    track = past.latest(key["id"], "jobs/track")
    spec, counts = facts_of(track), facts_of(past.latest(key["id"], "jobs/count"))
    if stated := facts_of(past.latest(key["id"], "jobs/note-status")):
        counts = {name: max(stated[name], counts.get(name, 0)) for name in ("succeeded", "failed")}
    workload = _workload(past, key)
    if workload.get("doubt") and not stated:
        doubt = facts_of(past.latest(key["id"], standing.DOUBT))
        counts = {name: counts.get(name) or doubt[name] for name in ("succeeded", "failed")}
    is_unseen = standing.lacks_pods(past, past.subject(key["id"]), workload["attempts"])
    nothing_ended = 0 if track and not is_unseen else None
    return {
        **workload,
        "managed": track["reason"] == "Managed" if track else None,
        "createdAt": moment(spec.get("created_at_ms") or None),
        "completions": spec.get("completions"),
        "succeeded": counts.get("succeeded", nothing_ended),
        "failed": counts.get("failed", nothing_ended),
    }


def _node(past: Past, key: Row) -> Json:
    cluster, name = key["cluster"], key["name"]
    node = standing.current_node(past, cluster, name)
    last_failure = f"SELECT max(ended_ms) FROM attempts WHERE {standing.ON_NODE} AND {FAILURES}"
    suspicion = health.standing(past, cluster, name)
    return {
        "cluster": cluster,
        "name": name,
        "suspect": suspicion and suspicion[1],
        "troubles": standing.troubles(past, node.id, past.at_ms) if node else [],
        "attempts": past.totals(standing.ON_NODE, node=name, cluster=cluster),
        "lastFailureAt": moment(past.all(last_failure, node=name, cluster=cluster)[0][0]),
    }


def _cluster(past: Past, key: Row) -> Json:
    named = "SELECT id FROM subjects WHERE kind = 'Cluster' AND cluster = :name"
    follows = (past.latest(id_, "engine/follow") for (id_,) in past.all(named, name=key["name"]))
    last = max(filter(None, follows), key=lambda row: (row["at_ms"], row["id"]), default=None)
    jobs = (
        "SELECT count(*) FROM subjects WHERE kind = 'Job' AND cluster = :name AND gone_ms IS NULL"
    )
    return {
        "name": key["name"],
        "state": last["reason"] if last else "Unknown",
        "since": moment(last["at_ms"]) if last else None,
        "message": last["message"] if last else None,
        "readOnly": facts_of(last).get("read_only"),
        "watchNamespace": facts_of(last).get("namespace"),
        "jobs": past.all(jobs, name=key["name"])[0][0],
    }


def _difference(past: Past, key: Row) -> Json:
    [found] = past.all("SELECT * FROM decisions WHERE id = :id", id=key["id"])
    facts = facts_of(found)
    return {
        **identity_json(past.subject(found["subject"])),
        "at": moment(found["at_ms"]),
        "reason": found["reason"],
        "message": found["message"],
        **{name: facts.get(name) for name in ("aspect", "ours", "theirs")},
        "explainedBy": facts.get("explained_by"),
    }


def _shadow_report(past: Past, scope: str, arguments: Json) -> Json:
    [(jobs,)] = past.all(
        f"SELECT count(*) FROM subjects WHERE kind = 'Job' AND {scope} AND EXISTS (SELECT 1 FROM "
        "decisions WHERE subject = subjects.id AND topic IN ('shadow/compare', 'shadow/differ'))",
        **arguments,
    )
    cause = "json_extract(facts, '$.explained_by')"
    query = f"SELECT {cause}, count(*) FROM {DIFFERENCES} AND {scope} GROUP BY 1"
    by_cause = {row[0]: row[1] for row in past.all(query, **arguments)}
    return {
        "headline": headline(jobs, by_cause),
        "jobs": jobs,
        "differences": sum(by_cause.values()),
        "unexplained": by_cause.get(None, 0),
    }


def _state(item: Json) -> str:
    return f"{item['state']}{',Deleted' * bool(item['deletedAt'] and item['state'] != 'Deleted')}"


def _completions(job: Json) -> str | None:
    return None if job["succeeded"] is None else f"{job['succeeded']}/{job['completions'] or '-'}"


def _attempts(*outcomes: str) -> dict[str, Callable[[Json], object]]:
    def column(outcome: str) -> Callable[[Json], object]:
        return lambda item: item["attempts"][outcome]

    return {outcome.upper(): column(outcome) for outcome in outcomes}


RESOURCES = (
    Resource(
        ("jobs", "job", "jobs.batch", "job.batch"),
        f"{KEYS} WHERE kind = 'Job'",
        _job,
        {
            "STATE": _state,
            "REASON": lambda job: job["reason"],
            "COMPLETIONS": _completions,
            **_attempts("active"),
            "FAILED": lambda job: job["failed"],
            "MODE": lambda job: {True: "Managed", False: "Shadowed"}.get(job["managed"]),
            "AGE": lambda job: age(job["createdAt"] or job["firstSeenAt"]),
        },
        topics=standing.OF_A_WORKLOAD,
    ),
    Resource(
        ("workloads", "workload"),
        f"""{KEYS} AS each WHERE kind = 'Job' OR trimmed_attempts
            OR EXISTS (SELECT 1 FROM attempts WHERE subject = each.id)
            OR EXISTS (SELECT 1 FROM subjects WHERE parent = each.id)""",
        _workload,
        {
            "KIND": lambda item: item["kind"],
            "STATE": _state,
            **_attempts("active", "succeeded", "failed", "disrupted", "deleted"),
            "GPU-HOURS": lambda item: hours(item["attempts"]["gpuHours"]),
            "OWNER": lambda item: item["owner"] and reference(item["owner"]),
            "SEEN": lambda item: age(item["firstSeenAt"]),
        },
        topics=standing.OF_A_WORKLOAD,
    ),
    Resource(
        ("nodes", "node", "no"),
        """SELECT cluster, namespace, name, 0 AS id FROM subjects WHERE kind = 'Node'
            UNION SELECT DISTINCT cluster, '', node, 0 FROM attempts CROSS JOIN subjects
            WHERE id = subject AND node IS NOT NULL""",
        _node,
        {
            "SUSPECT": lambda node: node["suspect"] and node["suspect"]["state"],
            "TROUBLE": lambda node: ",".join(map(condition_name, node["troubles"])),
            **_attempts("active", "succeeded", "failed", "disrupted"),
            "LAST FAILURE": lambda node: node["lastFailureAt"],
        },
        namespaced=False,
    ),
    Resource(
        ("maintenance", "nodemaintenance", "nodemaintenances"),
        maintenance.KEYS,
        lambda past, key: maintenance.describe(past, past.subject(key["id"])),
        maintenance.COLUMNS,
        arrange=maintenance.listing,
    ),
    Resource(
        ("clusters", "cluster"),
        "SELECT DISTINCT cluster, '' AS namespace, cluster AS name, 0 AS id FROM subjects",
        _cluster,
        {
            "STATE": lambda cluster: cluster["state"],
            "SINCE": lambda cluster: cluster["since"],
            "MODE": lambda cluster: {True: "ReadOnly", False: "ReadWrite"}.get(cluster["readOnly"]),
            "WATCHES": lambda cluster: cluster["watchNamespace"] or "all namespaces",
            "JOBS": lambda cluster: cluster["jobs"],
        },
        namespaced=False,
    ),
    Resource(
        ("differences", "difference"),
        f"SELECT cluster, namespace, name, found.id FROM {DIFFERENCES}",
        _difference,
        {
            "AT": lambda item: item["at"],
            "DIFFERENCE": lambda item: item["reason"],
            "OURS": lambda item: item["ours"],
            "THEIRS": lambda item: item["theirs"],
            "EXPLAINED BY": lambda item: item["explainedBy"] or "nothing known",
        },
        summarise=_shadow_report,
    ),
)
