"""The parts of a workload's story that say what went wrong first, last, and at whose hand."""

from __future__ import annotations

from podledger.viewer.past import (
    ENDED,
    FAMILY,
    FINISHED_MS,
    Json,
    Past,
    Row,
    Subject,
    decision_json,
    facts_of,
    moment,
)
from podledger.viewer.story import attempts
from podledger.viewer.story.workloads import is_each_told
from podledger.viewer.words import count, listed

WAVE_MS = 2 * 60_000
MOST_TIES_NAMED = 3
MOST_DISRUPTERS = 5
FAILED = "outcome IN ('Failed', 'Disrupted')"
# A deletion is a failure if its Job counted it, or, for other owners, if failures soon followed.
COUNTED = """EXISTS (SELECT 1 FROM decisions INDEXED BY decisions_by_pod
    WHERE subject = attempts.subject AND pod = attempts.pod AND topic = 'jobs/note-failure')"""
UNSUCCESSFUL = "attempts INDEXED BY bad_attempts_in_order WHERE outcome != 'Succeeded'"
FAILURES = f"""FROM {UNSUCCESSFUL} AND {FAMILY} AND {ENDED} AND (
    {FAILED} OR outcome = 'Deleted' AND ({FINISHED_MS} BETWEEN :since AND :until OR {COUNTED}))"""
SECOND = f"{FINISHED_MS} / 1000"
# Within a second a disruption goes first: it kills its peers, and a crash evicts nobody.
LIKELY_CAUSE = f"{SECOND}, outcome = 'Failed', ended_ms, pod"


def first_failure(past: Past, subject: Subject) -> Json | None:
    if (bounds := _bounds(past, subject)) is None:
        return None
    return _wave(past, subject, bounds[0], 0)


def last_failures(past: Past, subject: Subject) -> Json | None:
    """Only if they came well after the first."""
    bounds = _bounds(past, subject)
    if bounds is None or bounds[1] - WAVE_MS <= bounds[0]:
        return None
    wave = _wave(past, subject, bounds[1], bounds[1] - WAVE_MS)
    return wave and {**wave, "lastAt": moment(bounds[1])}


def _keeps_count(past: Past, subject: Subject) -> bool:
    """A Job that is known only from its pods has counted nothing."""
    if subject.kind == "Job":
        return bool(subject.tracked)
    return subject.kind in ("CronJob", "JobSet")


def _bounds(past: Past, subject: Subject) -> tuple[int, int] | None:
    query = f"SELECT min({FINISHED_MS}), max({FINISHED_MS}) {FAILURES}"
    [(first_ms, last_ms)] = past.remembered(query, id=subject.id, since=0, until=-1)
    return None if first_ms is None else (first_ms, last_ms)


def _wave(past: Past, subject: Subject, until_ms: int, from_ms: int) -> Json | None:
    """The earliest of the failures between two times, and those that tie with it."""
    since_ms = until_ms + 1000 if _keeps_count(past, subject) else until_ms - WAVE_MS
    end_ms = until_ms + 999 - until_ms % 1000
    given = {"id": subject.id, "since": since_ms, "until": end_ms, "start": from_ms}
    within = f"{FAILURES} AND {FINISHED_MS} BETWEEN :start AND :until"
    seconds = past.all(f"SELECT {SECOND}, count(*) {within} GROUP BY 1 ORDER BY 1", **given)
    if not seconds:
        return None
    first, *ties = past.all(
        f"SELECT * {within} AND {SECOND} = :second ORDER BY {LIKELY_CAUSE} "
        f"LIMIT {1 + MOST_TIES_NAMED}",
        second=seconds[0][0],
        **given,
    )
    wave = {
        "attempt": attempts.with_its_node(past, subject.cluster, first),
        "ties": seconds[0][1] - 1,
        "tiedWith": [attempts.attempt_json(past, row) for row in ties],
    }
    return {**wave, "failures": sum(row[1] for row in seconds)} if from_ms else wave


def tell_first_failure(wave: Json, story: Json) -> list[str]:
    heading = "Earliest failure still on record" if story["trimmedUntil"] else "First failure"
    return [heading, *_tell_wave(wave)]


def tell_last_failures(wave: Json, story: Json) -> list[str]:
    if wave["failures"] == 1:
        return ["Latest failure", *_tell_wave(wave)]
    heading = f"Latest failures: {wave['failures']:,} in the two minutes to {wave['lastAt']}"
    return [f"{heading}, of which the first", *_tell_wave(wave)]


def _tell_wave(wave: Json) -> list[str]:
    lines = attempts.describe(wave["attempt"])
    if wave["ties"]:
        names = [f"{each['pod']} on {each['node'] or 'no node'}" for each in wave["tiedWith"]]
        lines.append(
            f"This is a tie: {count(wave['ties'], 'other pod')} ended in the same second "
            f"({listed(names, wave['ties'])}). Kubernetes keeps whole seconds, so which came first "
            "is not known."
        )
        if wave["attempt"]["outcome"] != "Failed":
            lines[-1] += " This one is told as the likelier cause."
    return lines


def disruptions(past: Past, subject: Subject) -> list[Json]:
    """The latest few causes, each with the first attempt that it hit."""
    causes = past.all(
        f"SELECT *, count(*) AS hit, min({FINISHED_MS}) AS first_ms FROM {UNSUCCESSFUL} "
        f"AND {FAMILY} AND {ENDED} AND (outcome = 'Disrupted' OR outcome = 'Deleted' AND "
        f"(:any_deletion OR {COUNTED})) "
        f"GROUP BY outcome, disruption, disrupted_by, {FINISHED_MS} / 3600000 "
        f"ORDER BY first_ms DESC LIMIT {MOST_DISRUPTERS}",
        id=subject.id,
        any_deletion=not _keeps_count(past, subject),
    )
    return [
        {"attempts": row["hit"], "first": attempts.with_its_node(past, subject.cluster, row)}
        for row in reversed(causes)
    ]


def tell_disruptions(causes: list[Json], story: Json) -> list[str]:
    waves = (story.get("firstFailure"), story.get("lastFailure"))
    told = {wave["attempt"]["uid"] for wave in waves if wave}
    lines = []
    for cause in causes:
        first, more = cause["first"], count(cause["attempts"] - 1, "more pod")
        if first["uid"] not in told:
            lines += attempts.describe(first)
        if cause["attempts"] > 1 and (first["uid"] not in told or not is_each_told(story)):
            lines.append(f"{more} went the same way as {first['pod']} within the hour.")
    return ["Latest disruptions and deletions", *lines] if lines else []


def restarts(past: Past, subject: Subject) -> Json | None:
    restarted = f"FROM decisions WHERE {FAMILY} AND topic = 'attempts/restart' AND at_ms <= :at"
    first = past.one(f"SELECT * {restarted} ORDER BY at_ms, id", id=subject.id)
    if first is None:
        return None
    [(total, containers)] = past.all(
        "SELECT sum(most), count(*) FROM (SELECT max(json_extract(facts, '$.restarts')) AS most "
        f"{restarted} GROUP BY json_extract(facts, '$.pod_uid', '$.container'))",
        id=subject.id,
    )
    last = past.all(f"SELECT * {restarted} ORDER BY at_ms DESC, id DESC LIMIT 1", id=subject.id)[0]
    return {
        "total": total,
        "containers": containers,
        "first": _restart_json(past, subject, first),
        "latest": _restart_json(past, subject, last),
    }


def _restart_json(past: Past, subject: Subject, restart: Row) -> Json:
    at_ms = facts_of(restart).get("finished_at_ms") or restart["at_ms"]
    node = restart["node"]
    then = attempts.node_then(past, subject.cluster, node, at_ms, at_ms) if node else None
    return {**decision_json(restart), "at": moment(at_ms), "node": node, "nodeThen": then}


def tell_restarts(found: Json, story: Json) -> list[str]:
    first, latest = found["first"], found["latest"]
    failure = story.get("firstFailure")
    lines = [f"Restarts in place: {found['total']:,}, of {count(found['containers'], 'container')}"]
    which = "The first" if first["facts"].get("restarts") == 1 else "The first on record"
    lines += [_tell_restart(which, first), *attempts.describe_node_then(first)]
    if failure and first["at"] < attempts.ended_at(failure["attempt"]):
        lines.append("That was before any pod failed.")
    return lines if latest == first else [*lines, _tell_restart("The latest", latest)]


def _tell_restart(which: str, restart: Json) -> str:
    place = f"at {restart['at']} on node {restart['node']}"
    why = (
        "" if restart["reason"] in ("Error", "Unknown") else f" The reason was {restart['reason']}."
    )
    return f"{which} was {place}. {restart['message']}.{why}"
