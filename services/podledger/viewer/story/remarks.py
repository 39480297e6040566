"""The parts of a story that are decisions told in their own words."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from podledger.viewer import health, standing
from podledger.viewer.past import Json, Past, Row, Subject, decision_json, moment

MOST_LISTED = 20
FINDINGS = ("findings/warn", "findings/advise", "jobs/warn")
SHADOW = ("shadow/differ", "shadow/compare", "shadow/leave-out")
RESTART_LIMIT = ("kubeflow/exceed", "kubeflow/suspend")
# Other parts tell of these, or they are routine and belong in a pod's own story.
TOLD_ELSEWHERE = {
    *(*FINDINGS, *SHADOW, *RESTART_LIMIT, *standing.VERDICTS, *standing.WAITS),
    *(standing.NODE_CONDITION, "attempts/restart", "jobs/note-failure", "jobs/note-deletion"),
    *("jobs/track", "jobs/count", "jobs/create", "jobs/remove", "jobs/release"),
    *("maintenance/enter", "maintenance/evict", standing.DOUBT, *health.TOPICS),
}
SAYING_THEIR_REASON = ("shadow/compare", "attempts/restart", "jobs/note-status")
FAILURE_COSTS = {
    "Count": "it counts against the Job's retries",
    "Ignore": "it uses no retry",
    "Forgive": "it is forgiven, and uses no retry",
    "FailIndex": "it fails its index",
    "FailJob": "it fails the Job",
}


def distinct(topics: Sequence[str]) -> Callable[[Past, Subject], list[Json]]:
    """The latest decisions of these topics, saying nothing twice."""

    def gather(past: Past, subject: Subject) -> list[Json]:
        rows = {row["message"]: row for row in past.decisions(subject.id, topics, MOST_LISTED)}
        return [decision_json(row) for row in rows.values()]

    return gather


def unknown_to_other_parts(past: Past, subject: Subject) -> list[Json]:
    topics = [topic for topic in past.topics(subject.id) if topic not in TOLD_ELSEWHERE]
    rows = past.decisions(subject.id, topics, MOST_LISTED)
    if subject.kind == "Node":
        rows = sorted({*rows, *_naming_node(past, subject)}, key=lambda r: (r["at_ms"], r["id"]))
    return [decision_json(row) for row in rows[-MOST_LISTED:]]


def _naming_node(past: Past, node: Subject) -> list[Row]:
    told = ", ".join(f"'{topic}'" for topic in TOLD_ELSEWHERE - {"attempts/restart"})
    return past.all(
        f"SELECT * FROM decisions WHERE {standing.ON_NODE} AND at_ms <= :at "
        f"AND topic NOT IN ({told}) ORDER BY at_ms DESC, id DESC LIMIT {MOST_LISTED}",
        node=node.name,
        cluster=node.cluster,
    )


def in_order(heading: str) -> Callable[[list[Json], Json], list[str]]:
    def tell(decisions: list[Json], story: Json) -> list[str]:
        return [heading, *(f"{each['at']} {_sentence(each)}" for each in decisions)]

    return tell


def _sentence(decision: Json) -> str:
    message, facts = decision["message"].rstrip("."), decision["facts"]
    if decision["action"] == "note-failure" and decision["reason"] in FAILURE_COSTS:
        due = (
            f"; the next attempt is due at {moment(due)}" if (due := facts.get("due_at_ms")) else ""
        )
        return f"{message[:1].upper()}{message[1:]}: {FAILURE_COSTS[decision['reason']]}{due}."
    if explanation := facts.get("explained_by"):
        return f"{message} (explained by {explanation})."
    if f"{decision['decider']}/{decision['action']}" in SAYING_THEIR_REASON:
        return f"{message}."
    return f"{message} ({decision['reason']})."


def tell_findings(findings: list[Json], story: Json) -> list[str]:
    labels = {"warn": "Warning", "advise": "Advice"}
    return ["Findings", *(f"{labels[each['action']]}: {each['message']}" for each in findings)]
