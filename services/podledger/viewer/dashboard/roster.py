"""A summary of the history in memory, which can be counted, searched and paged at once.

A workload's state is not stored: it follows from its decisions. So the roster works each one out
once, and again only when the history's log of changes names it. It does so only while somebody
looks, and in bounded steps.
"""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import orjson

from podledger.viewer.changes import EVERYTHING
from podledger.viewer.dashboard.entries import WORKLOADS, entries_of
from podledger.viewer.past import IDS, Json, Past

STEP_SUBJECTS = 200
BUDGET_S = 0.2  # of CPU for catching up, in one request
MOST_ENTRIES = 50_000
MANY_ATTEMPTS = 5000
REST_FOR_AN_ATTEMPT_S = 50e-6  # counting them again takes about a fiftieth of this
SCHEMA = """
CREATE TABLE entries (
    id INTEGER, section TEXT, cluster TEXT, state TEXT, at_ms INTEGER, trouble_ms INTEGER,
    words TEXT, item BLOB, UNIQUE (id, section)
);
CREATE INDEX in_order ON entries (section, at_ms, id, cluster, state, words);
CREATE INDEX by_trouble ON entries (section, trouble_ms) WHERE trouble_ms IS NOT NULL;
CREATE TABLE counts (section, cluster, state, number, PRIMARY KEY (section, cluster, state));
CREATE TRIGGER added AFTER INSERT ON entries BEGIN
    INSERT INTO counts VALUES (new.section, new.cluster, new.state, 1)
    ON CONFLICT DO UPDATE SET number = number + 1;
END;
CREATE TRIGGER removed AFTER DELETE ON entries BEGIN
    UPDATE counts SET number = number - 1
    WHERE (section, cluster, state) = (old.section, old.cluster, old.state);
END;
"""
# With each, those whose entries depend on it: its parent, and other nodes of its name.
CHANGED = """SELECT DISTINCT subject, own.parent, namesake.id FROM changes
    LEFT JOIN subjects AS own ON own.id = subject
    LEFT JOIN subjects AS namesake ON own.kind = 'Node' AND (namesake.kind, namesake.name,
        namesake.namespace, namesake.cluster) = (own.kind, own.name, '', own.cluster)
    WHERE changes.id > :last"""
DROP_OLDEST_ENDED = f"""DELETE FROM entries WHERE rowid IN (
    SELECT rowid FROM entries WHERE section = '{WORKLOADS}'
    AND state NOT IN ('Running', 'Waiting', 'Suspended') ORDER BY at_ms LIMIT ?)"""


class Choice(NamedTuple):
    """Which entries. What is empty chooses all."""

    section: str
    cluster: str = ""
    state: str = ""
    search: str = ""

    def where(self) -> tuple[str, list[object]]:
        named = {"section": self.section, "cluster": self.cluster, "state": self.state}
        tests = [(f"{column} = ?", value) for column, value in named.items() if value]
        tests += [("instr(words, ?)", word) for word in self.search.casefold().split()]
        return " AND ".join(test for test, _ in tests), [value for _, value in tests]


class Roster:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.executescript(SCHEMA)
        self._last_change: int | None = None
        self._sweep_below = 0  # subjects with lower ids are yet to be looked at
        self._must_sweep = False
        self._changed: set[int] = set()
        self._resting_until_s: dict[int, float] = {}
        self.is_behind = False
        self.has_left_out = False

    def catch_up(self, past: Past) -> None:
        end_s = time.thread_time() + BUDGET_S
        self._read_changes(past)
        now_s = time.monotonic()
        self._resting_until_s = {i: s for i, s in self._resting_until_s.items() if s > now_s}
        due = iter(self._changed - self._resting_until_s.keys())
        self.is_behind = True
        while self.is_behind and time.thread_time() < end_s:
            some = list(islice(due, STEP_SUBJECTS))
            self._update(past, some)
            self._changed.difference_update(some)
            self._sweep(past)
            self.is_behind = len(some) == STEP_SUBJECTS or self._must_sweep or self._sweep_below > 0

    def count(self, choice: Choice, by: str = "state") -> dict[str, int]:
        where, values = choice.where()
        source = "count(*) FROM entries" if choice.search.strip() else "sum(number) FROM counts"
        found = self._all(f"SELECT {by}, {source} WHERE {where} GROUP BY 1", *values)
        return {name: number for name, number in found if number}

    def items(self, choice: Choice, limit: int, skip: int = 0) -> list[Json]:
        where, values = choice.where()
        query = f"SELECT item FROM entries WHERE {where} ORDER BY at_ms DESC, id DESC"
        found = self._all(f"{query} LIMIT ? OFFSET ?", *values, limit, skip)
        return [orjson.loads(item) for (item,) in found]

    def in_trouble(self, choice: Choice, since_ms: int, limit: int) -> tuple[int, list[Json]]:
        """How many, and the latest few. Trouble that has ended counts only if it came lately."""
        where, values = choice.where()
        which = (
            f"FROM entries INDEXED BY by_trouble WHERE {where} AND trouble_ms IS NOT NULL "
            "AND (trouble_ms >= ? OR state = 'Waiting')"
        )
        latest = f"SELECT item {which} ORDER BY trouble_ms DESC LIMIT {limit}"
        [(total,)] = self._all(f"SELECT count(*) {which}", *values, since_ms)
        return total, [orjson.loads(item) for (item,) in self._all(latest, *values, since_ms)]

    def _read_changes(self, past: Past) -> None:
        [(oldest, newest)] = past.all(
            "SELECT ifnull((SELECT min(id) FROM changes), 1), ifnull(max(id), 0) FROM changes"
        )
        last = self._last_change
        if last is None or not oldest - 1 <= last <= newest:
            self._must_sweep = True
        elif last < newest:
            changed = past.all(CHANGED, last=last)
            self._changed.update(id_ for row in changed for id_ in row if id_ is not None)
            self._must_sweep |= EVERYTHING in self._changed
            self._changed.discard(EVERYTHING)
        self._last_change = newest

    def _sweep(self, past: Past) -> None:
        """One step, from the newest subject to the oldest. A sweep is never cut short."""
        if self._must_sweep and not self._sweep_below:
            self._sweep_below, self._must_sweep = 2**63 - 1, False
        if not self._sweep_below:
            return
        query = f"SELECT id FROM subjects WHERE id < :below ORDER BY id DESC LIMIT {STEP_SUBJECTS}"
        ids = [id_ for (id_,) in past.all(query, below=self._sweep_below)]
        lowest = ids[-1] if len(ids) == STEP_SUBJECTS else 0
        self._update(past, ids)
        trimmed = "DELETE FROM entries WHERE id >= ? AND id < ? AND id NOT IN"
        with self._database:
            kept = "(SELECT value FROM json_each(?))"
            self._all(f"{trimmed} {kept}", lowest, self._sweep_below, json.dumps(ids))
        self._sweep_below = lowest

    def _update(self, past: Past, ids: Sequence[int]) -> None:
        if not ids:
            return
        rows = []
        for entry in entries_of(past, ids):
            subject, name = entry.subject, entry.subject.name
            words = f"{subject.kind}/{name} {subject.namespace}/{name} {entry.words}".casefold()
            keys = subject.id, entry.section, subject.cluster, entry.state, entry.at_ms
            rows.append((*keys, entry.trouble_ms, words, orjson.dumps(entry.item)))
            if entry.attempts > MANY_ATTEMPTS:
                rest_s = entry.attempts * REST_FOR_AN_ATTEMPT_S
                self._resting_until_s[subject.id] = time.monotonic() + rest_s
        with self._database as database:
            database.execute(f"DELETE FROM entries WHERE id IN {IDS}", {"ids": json.dumps(ids)})
            database.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
            [(total,)] = self._all("SELECT total(number) FROM counts")
            if total > MOST_ENTRIES:
                database.execute(DROP_OLDEST_ENDED, (int(total) - MOST_ENTRIES,))
                self.has_left_out = True

    def _all(self, query: str, *values: object) -> list[Any]:
        return self._database.execute(query, values).fetchall()
