"""The history as it stood at one time, and the questions that tables and stories both ask of it."""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from podledger.model.times import LATEST_MS, format_time
from podledger.viewer.file import FILE_NAME, explaining_errors, open_for_reading

Json = dict[str, Any]
Row = sqlite3.Row
STEPS_BETWEEN_CLOCK_CHECKS = 100_000
_IN_ORDER = itemgetter("at_ms", "id")

ENDED = "ended_ms <= :at"
FINISHED_MS = "ifnull(finished_at_ms, ended_ms)"
OUTCOMES = ("Succeeded", "Failed", "Disrupted", "Deleted", "Unknown")
SUMS = f"""count(*) AS total, count(*) FILTER (WHERE ended_ms IS NULL OR ended_ms > :at)
    AS active,
    {", ".join(f"count(*) FILTER (WHERE outcome = '{o}' AND {ENDED}) AS {o}" for o in OUTCOMES)},
    sum(gpu_hours) FILTER (WHERE {ENDED}) AS gpu_hours,
    max({FINISHED_MS}) FILTER (WHERE {ENDED}) AS last_ms,
    count(*) FILTER (WHERE {ENDED} AND gpu_hours IS NULL AND gpus > 0) AS unmeasured"""
SEEN = "seen_ms <= :at AND outcome IS NOT 'Adopted'"
TRIMMED = "total(trimmed_attempts) AS trimmed, sum(trimmed_gpu_hours) AS hours"
FAMILY = "subject IN (SELECT :id UNION ALL SELECT id FROM subjects WHERE parent = :id)"
IDS = "(SELECT value FROM json_each(:ids))"
FAMILIES = f"""(SELECT value AS head, value AS member FROM {IDS}
    UNION ALL SELECT parent, id FROM subjects WHERE parent IN {IDS})"""
LATEST_OF_EACH = """SELECT found.*
    FROM json_each(:ids) AS ids CROSS JOIN json_each(:topics) AS topics
    CROSS JOIN decisions AS found WHERE found.id = (SELECT id FROM decisions WHERE at_ms <= :at
    AND subject = ids.value AND topic = topics.value ORDER BY at_ms DESC, id DESC LIMIT 1)"""


class Subject(NamedTuple):
    """As the table `subjects` has it. A node that was never in trouble has `id` 0."""

    id: int
    cluster: str
    kind: str
    namespace: str
    name: str
    uid: str
    first_ms: int
    parent: int | None = None
    tracked: int = 0
    gone_ms: int | None = None
    trimmed_ms: int | None = None
    trimmed_attempts: int = 0
    trimmed_gpu_hours: float | None = None


class Past:
    def __init__(self, database: sqlite3.Connection, at_ms: int | None) -> None:
        self._database = database
        self._answers: dict[object, list[Row]] = {}
        self._subjects: dict[int, Subject] = {}
        self._latest: dict[int, dict[str, Row]] = {}  # by subject, then topic
        self._topics: frozenset[str] = frozenset()
        self._totals: dict[int, Json] = {}
        self.is_latest = at_ms is None
        self.at_ms = LATEST_MS if at_ms is None else at_ms

    def all(self, query: str, **arguments: object) -> list[Row]:
        """`:at` in the query is the time asked about."""
        return self._database.execute(query, {"at": self.at_ms, **arguments}).fetchall()

    def remembered(self, query: str, **arguments: object) -> list[Row]:
        """For a costly question that several parts of a story ask."""
        key = query, *arguments.items()
        if key not in self._answers:
            self._answers[key] = self.all(query, **arguments)
        return self._answers[key]

    def one(self, query: str, **arguments: object) -> Row | None:
        return next(iter(self.all(f"{query} LIMIT 1", **arguments)), None)

    def read_ahead(self, subjects: Sequence[int], topics: Sequence[str]) -> None:
        """Readies `subject`, `latest` and `family_totals` for the rows of a table, in a few
        queries for them all instead of ten for each. What was read ahead before is dropped."""
        ids = json.dumps(subjects)
        found = self.all(f"SELECT * FROM subjects WHERE id IN {IDS}", ids=ids)
        self._subjects = {row["id"]: Subject(*row) for row in found}
        self._latest, self._topics = {id_: {} for id_ in subjects}, frozenset(topics)
        for row in self.all(LATEST_OF_EACH, ids=ids, topics=json.dumps(topics)):
            self._latest[row["subject"]][row["topic"]] = row
        self._totals = self._totals_of_families(subjects)

    def subject(self, id_: int) -> Subject:
        query = "SELECT * FROM subjects WHERE id = :id"
        return self._subjects.get(id_) or Subject(*self.all(query, id=id_)[0])

    def is_gone(self, subject: Subject) -> bool:
        return subject.gone_ms is not None and subject.gone_ms <= self.at_ms

    def decisions(
        self, subject: int, topics: Sequence[str], limit: int, *, newest: bool = True
    ) -> list[Row]:
        """The newest of these topics, or the oldest, in order of time."""
        query = (
            "SELECT * FROM decisions WHERE subject = :id AND topic = :topic AND at_ms <= :at "
            f"ORDER BY {'at_ms DESC, id DESC' if newest else 'at_ms, id'} LIMIT {limit}"
        )
        found = [row for topic in topics for row in self.all(query, id=subject, topic=topic)]
        found.sort(key=_IN_ORDER)
        return found[-limit:] if newest else found[:limit]

    def latest(self, subject: int, *topics: str) -> Row | None:
        if (ready := self._latest.get(subject)) is None or not self._topics.issuperset(topics):
            return next(iter(self.decisions(subject, topics, 1)), None)
        found = [ready[topic] for topic in topics if topic in ready]
        return max(found, key=_IN_ORDER) if found else None

    def earliest(self, subject: int, *topics: str) -> Row | None:
        return next(iter(self.decisions(subject, topics, 1, newest=False)), None)

    def topics(self, subject: int) -> Iterator[str]:
        query = "SELECT topic FROM decisions WHERE subject = :id AND topic > :last ORDER BY topic"
        last = ""
        while row := self.one(query, id=subject, last=last):
            yield (last := row["topic"])

    def totals(self, which_attempts: str, **arguments: object) -> Json:
        query = f"SELECT {SUMS} FROM attempts WHERE {which_attempts} AND {SEEN}"
        return _totals_json(self.all(query, **arguments)[0])

    def family_totals(self, subject: Subject) -> Json:
        """Of its own attempts and those of its Jobs. Trimmed ones still count for GPU-hours."""
        return self._totals.get(subject.id) or self._totals_of_families([subject.id])[subject.id]

    def _totals_of_families(self, heads: Sequence[int]) -> dict[int, Json]:
        # Grouping sorts every attempt, which one workload of very many should be spared.
        grouped = " GROUP BY head" * (len(heads) > 1)
        kept, trimmed = (
            {row["head"]: row for row in self.all(query + grouped, ids=json.dumps(heads))}
            for query in (
                f"SELECT head, {SUMS} FROM {FAMILIES} CROSS JOIN attempts "
                f"WHERE subject = member AND {SEEN}",
                f"SELECT head, {TRIMMED} FROM {FAMILIES} CROSS JOIN subjects "
                "WHERE id = member AND trimmed_ms <= :at",
            )
        )
        nothing = self.totals("0")
        return {
            head: _with_trimmed(
                _totals_json(kept[head]) if head in kept else nothing, trimmed.get(head)
            )
            for head in heads
        }


def _totals_json(row: Row) -> Json:
    counts = {name.lower(): row[name] for name in ("total", "active", *OUTCOMES)}
    gpus = {"gpuHours": row["gpu_hours"], "gpuHoursUnknownFor": row["unmeasured"]}
    return {**counts, **gpus, "lastEndedAt": moment(row["last_ms"])}


def _with_trimmed(totals: Json, trimmed: Row | None) -> Json:
    number, hours = (int(trimmed["trimmed"]), trimmed["hours"]) if trimmed else (0, None)
    known = [each for each in (totals["gpuHours"], hours) if each is not None]
    return {**totals, "trimmed": number, "gpuHours": round(sum(known), 6) if known else None}


@contextmanager
def open_past(folder: Path, at_ms: int | None, patience_s: float | None) -> Iterator[Past]:
    """One consistent view, however the writer goes on."""
    path = Path(folder, FILE_NAME)
    with explaining_errors(path), closing(open_for_reading(path)) as database:
        database.row_factory = sqlite3.Row
        if patience_s is not None:
            end_s = time.monotonic() + patience_s
            database.set_progress_handler(
                lambda: time.monotonic() > end_s, STEPS_BETWEEN_CLOCK_CHECKS
            )
        database.execute("BEGIN")
        yield Past(database, at_ms)


def moment(at_ms: int | None) -> str | None:
    return None if at_ms is None else format_time(at_ms)


def facts_of(decision: Row | None) -> Json:
    facts: Json = json.loads(decision["facts"]) if decision else {}
    return facts


def trace_id(traceparent: str | None) -> str | None:
    parts = (traceparent or "").split("-")
    return parts[1] if len(parts) > 1 else None


def decision_json(decision: Row) -> Json:
    decider, _, action = decision["topic"].partition("/")
    return {
        "at": moment(decision["at_ms"]),
        "decider": decider,
        "action": action,
        "reason": decision["reason"],
        "message": decision["message"],
        "facts": facts_of(decision),
        "traceId": trace_id(decision["trace"]),
    }


def identity_json(subject: Subject) -> Json:
    return {key: getattr(subject, key) for key in ("cluster", "kind", "namespace", "name", "uid")}
