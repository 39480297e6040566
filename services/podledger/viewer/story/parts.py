"""A story is a list of parts. To say something new, add an entry to one of the lists."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from podledger.viewer import health, maintenance_story
from podledger.viewer.past import Json, Past, Subject, identity_json, moment
from podledger.viewer.questions import Scope
from podledger.viewer.story import failures, placement, pods_and_nodes, remarks, workloads
from podledger.viewer.story.finding import find
from podledger.viewer.words import count, listed

MOST_NAMESAKES = 5


class Part(NamedTuple):
    key: str  # in the story's JSON
    gather: Callable[[Past, Subject], Any]  # None or [] if there is nothing to say
    tell: Callable[[Any, Json], list[str]]  # given that and the story: a heading, then lines


OTHER = Part("decisions", remarks.unknown_to_other_parts, remarks.in_order("Other decisions"))
OF_A_WORKLOAD = (
    Part("status", workloads.status, workloads.tell_status),
    Part("wait", workloads.wait, workloads.tell_wait),
    Part("firstFailure", failures.first_failure, failures.tell_first_failure),
    Part("lastFailure", failures.last_failures, failures.tell_last_failures),
    Part("disruptions", failures.disruptions, failures.tell_disruptions),
    Part("restarts", failures.restarts, failures.tell_restarts),
    Part("verdict", workloads.verdict, workloads.tell_verdict),
    Part(
        "restartLimit", remarks.distinct(remarks.RESTART_LIMIT), remarks.in_order("Restart limit")
    ),
    Part("jobs", workloads.children, workloads.tell_children),
    Part("attempts", workloads.each_attempt, workloads.tell_attempts),
    Part("findings", remarks.distinct(remarks.FINDINGS), remarks.tell_findings),
    Part("shadow", remarks.distinct(remarks.SHADOW), remarks.in_order("Beside its own controller")),
    OTHER,
)
OF_A_POD = (
    Part("attempt", pods_and_nodes.attempt, pods_and_nodes.tell_attempt),
    Part("placement", placement.of_pod, placement.tell),
    Part("preemption", placement.preemptions, placement.tell_preemptions),
    Part("decisions", pods_and_nodes.pod_decisions, remarks.in_order("Decisions")),
)
OF_A_NODE = (
    Part("status", pods_and_nodes.node_status, pods_and_nodes.tell_node_status),
    Part("suspect", health.verdict, health.tell_verdict),
    Part("earlierSuspicions", health.history, health.tell_history),
    Part("maintenance", maintenance_story.of_node, maintenance_story.tell_of_node),
    Part("changes", pods_and_nodes.node_changes, pods_and_nodes.tell_node_changes),
    Part("failures", pods_and_nodes.node_failures, pods_and_nodes.tell_node_failures),
    Part("active", pods_and_nodes.node_active, pods_and_nodes.tell_node_active),
    OTHER,
)
OF_A_REQUEST = (
    Part("status", maintenance_story.status, maintenance_story.tell_status),
    Part("rank", maintenance_story.rank, maintenance_story.tell_rank),
    Part("evictions", maintenance_story.evictions, maintenance_story.tell_evictions),
    Part("decisions", maintenance_story.steps, maintenance_story.tell_steps),
)
OF_A_GROUP = (
    Part("placement", placement.of_group, placement.tell),
    Part("decisions", placement.group_decisions, remarks.in_order("Decisions")),
)
BY_KIND = {"Pod": OF_A_POD, "Node": OF_A_NODE, "NodeMaintenance": OF_A_REQUEST}
BY_KIND |= dict.fromkeys(("MaintenanceOperatorConfig", "Requestor"), (OTHER,))
BY_KIND |= dict.fromkeys(placement.GROUP_KINDS, OF_A_GROUP)


def gather_story(past: Past, kind: str, scope: Scope) -> Json:
    subject, others = find(past, kind, scope)
    story = {
        **identity_json(subject),
        "at": None if past.is_latest else moment(past.at_ms),
        "firstSeenAt": moment(subject.first_ms),
        "deletedAt": moment(subject.gone_ms) if past.is_gone(subject) else None,
        "trimmedUntil": moment(_trimmed_ms(past, subject)),
        "namesakes": {
            "total": len(others),
            "items": [
                {"uid": other.uid, "firstSeenAt": moment(other.first_ms)}
                for other in others[:MOST_NAMESAKES]
            ],
        },
    }
    parts = BY_KIND.get(subject.kind, OF_A_WORKLOAD)
    story |= {part.key: part.gather(past, subject) for part in parts}
    return {**story, "traceId": _trace_id(story)}


def _trimmed_ms(past: Past, subject: Subject) -> int | None:
    query = "SELECT max(trimmed_ms) FROM subjects WHERE id = :id OR parent = :id"
    trimmed_ms: int | None = past.all(query, id=subject.id)[0][0]
    if subject.kind == "Pod" and trimmed_ms and trimmed_ms < subject.first_ms:
        return None  # what its owner lost was before its time
    return trimmed_ms


def _trace_id(story: Json) -> str | None:
    """That of the failure if there was one, since it leads on to all that followed."""
    failure = (story.get("firstFailure") or story).get("attempt")
    sources = (failure, story.get("wait"), story.get("verdict"), story.get("suspect"))
    return next((each["traceId"] for each in sources if each and each["traceId"]), None)


def tell_story(story: Json) -> Iterator[list[str]]:
    """Its sections, each a heading and then lines. The text may hold anything."""
    place = Scope(story["cluster"], story["namespace"]).place().replace(" in cl", ", cl")
    then = f", as it stood at {story['at']}" if story["at"] else ""
    first, *rest = (
        part.tell(story[part.key], story) if story.get(part.key) else []
        for part in BY_KIND.get(story["kind"], OF_A_WORKLOAD)
    )
    yield [f"{story['kind']} {story['name']}{place}{then}", *first[1:], *_caveats(story)]
    yield from filter(None, rest)
    if story["traceId"]:
        yield [f"Trace ID: {story['traceId']}"]


def _caveats(story: Json) -> Iterator[str]:
    if story["trimmedUntil"]:
        yield f"The beginning of this story, up to {story['trimmedUntil']}, has been trimmed."
    if total := story["namesakes"]["total"]:
        times = listed([each["firstSeenAt"] for each in story["namesakes"]["items"]], total)
        yield (
            f"This one was first seen at {story['firstSeenAt']}. {count(total, 'other')} had the "
            f"name, first seen at {times}; choose with --at."
        )
