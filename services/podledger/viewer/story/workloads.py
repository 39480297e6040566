"""The parts of a workload's story: how it stands, why, and what it ran."""

from __future__ import annotations

from podledger.viewer import standing
from podledger.viewer.past import (
    ENDED,
    FAMILY,
    FINISHED_MS,
    Json,
    Past,
    Subject,
    decision_json,
    facts_of,
    identity_json,
    moment,
)
from podledger.viewer.story import attempts
from podledger.viewer.words import count, hours, listed, reference, table

MOST_ATTEMPTS = 500
MOST_ATTEMPTS_TOLD = 20
MOST_CHILDREN = 10
STATES = {
    "Failed": "It failed at {since}: {reason}.",
    "Complete": "It completed at {since}.",
    "Deleted": "It was deleted at {since}, with no verdict.",
    "Suspended": "It has been suspended since {since}.",
    "Waiting": "It has been waiting since {since}.",
    "Running": "It is running.",
    "Unknown": "Its outcome is unknown: some or all of its pods went unseen.",
    "Inactive": "None of its pods is active.",
}
RULES = {
    "BackoffLimitExceeded": "A Job fails when more of its pods have failed than backoffLimit "
    "allows, or when restarts in place reach that limit.",
    "DeadlineExceeded": "A Job fails when it is still active after activeDeadlineSeconds.",
    "PodFailurePolicy": "A Job fails at once when a pod matches a FailJob rule of its "
    "podFailurePolicy.",
    "MaxFailedIndexesExceeded": "A Job fails when more indexes have failed than maxFailedIndexes.",
    "FailedIndexes": "A Job fails when every index has ended and some ran out of retries.",
    "SuccessPolicy": "A Job succeeds when a rule of its successPolicy holds.",
    "CompletionsReached": "A Job succeeds when enough pods have succeeded and none is active.",
}
NO_BACKOFF_LIMIT = 2**31 - 1  # the default beside backoffLimitPerIndex
TOLD_EVEN_IF_ZERO = ("succeeded", "failed", "backoff_limit")
FACT_NAMES = {"backoff_limit": "backoffLimit", "deadline_at_ms": "deadline"}


def status(past: Past, subject: Subject) -> Json:
    totals, track = past.family_totals(subject), past.latest(subject.id, "jobs/track")
    return {
        **standing.workload_state(past, subject, totals),
        "attempts": totals,
        "owner": identity_json(past.subject(subject.parent)) if subject.parent else None,
        "managed": track["reason"] == "Managed" if track else None,
    }


def tell_status(found: Json, story: Json) -> list[str]:
    sentences = [STATES.get(found["state"], "It is {state}.").format(**found)]
    if doubt := found.get("doubt"):
        sentences = [f"Its outcome is unknown. {doubt}."]
        if found["attempts"]["active"]:
            sentences.append("An attempt is called active if the log does not show its end.")
    if found["state"] == "Inactive" and found["since"]:
        sentences.append(f"The last ended at {found['since']}.")
    if story["deletedAt"] and found["state"] != "Deleted":
        sentences.append(f"It was deleted at {story['deletedAt']}.")
    if found["owner"]:
        sentences.append(f"It belongs to {reference(found['owner'])}.")
    if found.get("fromStatus"):
        sentences.append("That is what its own status says: its pods, as seen, do not show it.")
    elif found["managed"] is False and not doubt:
        sentences.append("podledger only watches it, and works this out from its pods.")
    return ["Status", " ".join(sentences), tell_totals(found["attempts"])]


def tell_totals(totals: Json) -> str:
    outcomes = ("active", "succeeded", "failed", "disrupted", "deleted", "unknown")
    shares = [f"{totals[name]:,} {name}" for name in outcomes if totals[name]]
    text = "No attempt is on record."
    if len(shares) == 1:
        only = next(name for name in outcomes if totals[name])
        text = f"{count(totals['total'], 'attempt')}, {'all ' * (totals['total'] > 1)}{only}."
    elif shares:
        text = f"{count(totals['total'], 'attempt')}: {listed(shares)}."
    if totals.get("trimmed"):
        text += f" {totals['trimmed']:,} earlier were trimmed."
    if totals["gpuHours"]:
        text += f" {'Those that have ended' if totals['active'] else 'That'} took"
        text += f" {hours(totals['gpuHours'])} GPU-hours."
    if totals["gpuHoursUnknownFor"]:
        text += f" GPU-hours are not known for {count(totals['gpuHoursUnknownFor'], 'attempt')}."
    return text


def wait(past: Past, subject: Subject) -> Json | None:
    found = standing.current_wait(past, subject)
    if found is None:
        return None
    return {**decision_json(found), "until": moment(facts_of(found).get("until_ms"))}


def tell_wait(found: Json, story: Json) -> list[str]:
    return ["Why it waits", f"{found['message']}."]


def verdict(past: Past, subject: Subject) -> Json | None:
    found = standing.standing_verdict(past, subject)
    return decision_json(found) if found else None


def tell_verdict(found: Json, story: Json) -> list[str]:
    facts = [
        f"{FACT_NAMES.get(name, name.replace('_', ' '))} "
        f"{moment(value) if name.endswith('_ms') else value}"
        for name, value in found["facts"].items()
        if value not in (None, NO_BACKOFF_LIMIT) and (value or name in TOLD_EVEN_IF_ZERO)
    ]
    rule = [RULES[found["reason"]]] if found["reason"] in RULES else []
    return ["Verdict", f"{found['message']}.", *rule, f"At that moment: {', '.join(facts)}."]


def children(past: Past, subject: Subject) -> Json | None:
    known = "FROM subjects WHERE parent = :id AND first_ms <= :at"
    newest = f"SELECT * {known} ORDER BY first_ms DESC, id DESC LIMIT {MOST_CHILDREN}"
    items = [
        {**identity_json(child), **status(past, child)}
        for child in (Subject(*row) for row in reversed(past.all(newest, id=subject.id)))
    ]
    total = past.all(f"SELECT count(*) {known}", id=subject.id)[0][0]
    return {"total": total, "items": items} if items else None


def tell_children(found: Json, story: Json) -> list[str]:
    shown = len(found["items"])
    rows = [
        (reference(each), each["state"], each["reason"], each["since"], each["attempts"]["total"])
        for each in found["items"]
    ]
    heading = (
        "Jobs" if shown == found["total"] else f"Jobs: the latest {shown} of {found['total']:,}"
    )
    return [heading, *table(("NAME", "STATE", "REASON", "SINCE", "ATTEMPTS"), rows)]


def each_attempt(past: Past, subject: Subject) -> list[Json]:
    """Those that ended badly come first, the earliest first; then the active; then the rest."""
    group = f"CASE WHEN {ENDED} THEN iif(outcome = 'Succeeded', 2, 0) ELSE 1 END"
    when = f"iif({ENDED}, {FINISHED_MS}, seen_ms) / 1000"
    chosen = (
        f"SELECT subject, pod_uid, {group} AS a, {when} AS b, outcome = 'Failed' AND {ENDED} AS c, "
        f"rank AS d FROM attempts WHERE {FAMILY} AND seen_ms <= :at AND outcome IS NOT 'Adopted' "
        f"ORDER BY a, b, c, d LIMIT {MOST_ATTEMPTS}"
    )
    rows = past.all(
        f"SELECT attempts.* FROM ({chosen}) CROSS JOIN attempts USING (subject, pod_uid) "
        "ORDER BY a, b, c, d, created_at_ms, pod",
        id=subject.id,
    )
    return [attempts.with_its_node(past, subject.cluster, row) for row in rows]


def is_each_told(story: Json) -> bool:
    return bool(story["status"]["attempts"]["total"] <= MOST_ATTEMPTS_TOLD)


def tell_attempts(found: list[Json], story: Json) -> list[str]:
    total = story["status"]["attempts"]["total"]
    if is_each_told(story):
        in_order = sorted(found, key=lambda each: each["createdAt"] or "")
        return ["Attempts", *attempts.attempts_table(in_order)]
    return [
        f"Attempts: {MOST_ATTEMPTS_TOLD} of {total:,}, failures first",
        *attempts.attempts_table(found[:MOST_ATTEMPTS_TOLD]),
        f"-o json lists {len(found):,}, and `explain pod/NAME` tells of any.",
    ]
