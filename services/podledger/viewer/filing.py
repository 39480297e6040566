"""Turns decisions into rows of the history."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Sequence
from functools import cache
from hashlib import blake2b
from itertools import chain
from typing import TYPE_CHECKING, Any

import orjson

from podledger.viewer import changes

if TYPE_CHECKING:
    from podledger.model.decisions import Decision

MOST_REMEMBERED_SUBJECTS = 20_000
# Many rows go in one statement, because a thread must win the interpreter back after each.
ROWS_IN_A_STATEMENT = (256, 32, 4, 1)
ATTEMPT_ACTIONS = ("start", "place", "end")
ATTEMPT_FACTS = (
    *("gpu_hours", "finished_at_ms", "created_at_ms", "pod", "node", "index", "role", "gpus"),
    *("started_at_ms", "container", "exit_code", "exit_reason", "restarts"),
    *("disruption", "disruption_message", "disrupted_by"),
)
LATER_COLUMNS = ("outcome", *("rank" if fact == "index" else fact for fact in ATTEMPT_FACTS))

ADD_DECISIONS = "INSERT OR IGNORE INTO decisions VALUES {}"
# A lost ledger tells of the same pods again, later: the first telling stands, if it knew the end.
ADD_ATTEMPTS = f"""INSERT INTO attempts VALUES {{}} ON CONFLICT DO UPDATE SET
    seen_ms = min(seen_ms, excluded.seen_ms), placed_ms = ifnull(placed_ms, excluded.placed_ms),
    told_ms = max(told_ms, excluded.told_ms), ended_ms = excluded.ended_ms,
    trace = ifnull(excluded.trace, trace),
    {", ".join(f"{name} = ifnull(excluded.{name}, {name})" for name in LATER_COLUMNS)}
    WHERE outcome IS NULL OR (outcome = 'Unknown' AND excluded.outcome != 'Unknown')"""
END_UNDER_OLD_OWNER = """UPDATE attempts SET outcome = 'Adopted', ended_ms = ?1
    WHERE subject != ?2 AND pod = ?3 AND pod_uid = ?4 AND outcome IS NULL AND seen_ms <= ?1"""
ADD_SUBJECT = """INSERT INTO subjects (cluster, kind, namespace, name, uid, first_ms)
    VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (kind, name, namespace, cluster, uid)
    DO UPDATE SET first_ms = min(first_ms, excluded.first_ms) RETURNING id"""

Row = Sequence[Any]


def digest_of(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8).digest(), signed=True)


class Filing:
    """Remembers subjects, so it must be thrown away when a transaction is undone."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._subjects: dict[tuple[str, ...], int] = {}
        self._with_parent: set[int] = set()

    def file(self, batches: Iterable[tuple[str, Iterable[Decision]]]) -> None:
        if len(self._subjects) > MOST_REMEMBERED_SUBJECTS:
            self._subjects, self._with_parent = {}, set()
        rows: list[Row] = []
        attempts: list[Row] = []
        adoptions: list[Row] = []
        for cluster, decisions in batches:
            for decision in decisions:
                ref = decision.subject
                key = cluster, ref.kind, ref.namespace, ref.name, ref.uid
                subject = self._subjects.get(key) or self._add_subject(key, decision.at_ms)
                if decision.decider == "attempts" and decision.action in ATTEMPT_ACTIONS:
                    attempts.append(_attempt_row(subject, decision))
                    self._link_parent(cluster, subject, decision)
                    if decision.reason == "Adopted":
                        pod = decision.facts.get("pod"), decision.facts.get("pod_uid")
                        adoptions.append((decision.at_ms, subject, *pod))
                else:
                    rows.append(_decision_row(subject, decision))
                    self._note_life(subject, decision)
        self._insert(ADD_DECISIONS, rows)
        self._insert(ADD_ATTEMPTS, attempts)
        self._database.executemany(END_UNDER_OLD_OWNER, adoptions)
        changed = {row[1] for row in rows} | {row[0] for row in attempts}
        changes.note(self._database, [changes.EVERYTHING] if adoptions else changed)

    def _add_subject(self, key: tuple[str, ...], at_ms: int) -> int:
        subject: int = self._database.execute(ADD_SUBJECT, (*key, at_ms)).fetchall()[0][0]
        self._subjects[key] = subject
        return subject

    def _link_parent(self, cluster: str, subject: int, decision: Decision) -> None:
        facts = decision.facts
        if subject in self._with_parent or not facts.get("parent_name"):
            return
        kind, name, uid = (str(facts.get(f"parent_{part}")) for part in ("kind", "name", "uid"))
        key = cluster, kind, decision.subject.namespace, name, uid
        parent = self._subjects.get(key) or self._add_subject(key, decision.at_ms)
        self._database.execute("UPDATE subjects SET parent = ? WHERE id = ?", (parent, subject))
        self._with_parent.add(subject)

    def _note_life(self, subject: int, decision: Decision) -> None:
        """Any decider's `track` says that its subject lives until a `note-deletion`."""
        action, facts = decision.action, decision.facts
        is_existence = action == "node-condition" and facts.get("condition") == "Exists"
        if action == "note-deletion" or (is_existence and facts.get("status") == "False"):
            change = "UPDATE subjects SET gone_ms = ifnull(gone_ms, ?) WHERE id = ?"
            self._database.execute(change, (decision.at_ms, subject))
        elif decision.decider == "placement" and decision.subject.kind == "Pod":
            # Placement tells of a pod's deletion only while it waits.
            if action in ("wait", "proceed", "bind"):
                change = "UPDATE subjects SET tracked = ? WHERE id = ?"
                self._database.execute(change, (action == "wait", subject))
        elif action in ("track", "node-condition", "follow", "enter", "rank", "halt", "suspect"):
            self._database.execute(
                "UPDATE subjects SET tracked = 1, gone_ms = iif(gone_ms < ?, NULL, gone_ms) "
                "WHERE id = ?",
                (decision.at_ms, subject),
            )

    def _insert(self, statement: str, rows: list[Row]) -> None:
        done = 0
        for count in ROWS_IN_A_STATEMENT:
            while len(rows) - done >= count:
                values = list(chain.from_iterable(rows[done : done + count]))
                self._database.execute(_for_rows(statement, count, len(rows[0])), values)
                done += count


@cache
def _for_rows(statement: str, rows: int, columns: int) -> str:
    return statement.format(",".join([f"({','.join('?' * columns)})"] * rows))


def _decision_row(subject: int, decision: Decision) -> Row:
    facts, at_ms = orjson.dumps(decision.facts).decode(), decision.at_ms
    rest = f"{decision.event} {decision.reason} {decision.message} {facts}"
    return (
        *(None, subject, f"{decision.decider}/{decision.action}", at_ms),
        *(digest_of(rest.encode()), at_ms, decision.reason, decision.message, facts),
        *(decision.trace, decision.facts.get("pod"), decision.facts.get("node")),
    )


def _attempt_row(subject: int, decision: Decision) -> Row:
    fact, at_ms, ended = decision.facts.get, decision.at_ms, decision.action == "end"
    return (
        *(subject, fact("pod_uid") or "", at_ms, at_ms, at_ms if fact("node") else None),
        *((at_ms, decision.reason) if ended else (None, None)),
        *map(fact, ATTEMPT_FACTS),
        decision.trace,
    )
