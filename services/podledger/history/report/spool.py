"""A temporary database for what the report will say, so that memory need not hold it."""

from __future__ import annotations

import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from podledger.history import pickling
from podledger.history.report import workload
from podledger.history.report.workload import Workload
from podledger.model.decisions import Decision

pickling.speed_up(workload)

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA temp_store = FILE;
CREATE TABLE workloads (
    cluster, uid, is_job, namespace, name, kind, first_ms, workload, UNIQUE (cluster, uid)
);
CREATE TABLE unseen_jobs (cluster, namespace, name, UNIQUE (cluster, namespace, name));
CREATE TABLE notes (topic, note);
CREATE TABLE decisions (cluster, packed);
"""
_JOBS = """
SELECT cluster, namespace, name, first_ms, uid, workload FROM workloads WHERE is_job
UNION ALL SELECT *, 0, NULL, NULL FROM (
    SELECT * FROM unseen_jobs EXCEPT SELECT cluster, namespace, name FROM workloads
    WHERE is_job AND EXISTS (SELECT * FROM unseen_jobs)
) ORDER BY 1, 2, 3, 4, 5
"""
_OTHERS = """
SELECT cluster, workload FROM workloads WHERE NOT is_job
ORDER BY cluster, namespace, kind, name, first_ms, uid
"""


class Spool:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # a private file, which SQLite unlinks at once
        self._database.executescript(_SCHEMA)

    def close(self) -> None:
        self._database.close()

    def put_workloads(self, cluster: str, workloads: Iterable[Workload]) -> None:
        rows = (
            (cluster, ref.uid, ref.kind == "Job", ref.namespace, ref.name, ref.kind, first_ms, data)
            for ref, first_ms, data in (
                (each.ref, each.first_ms, pickling.dumps(each)) for each in workloads
            )
        )
        self._database.executemany("REPLACE INTO workloads VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def workload(self, cluster: str, uid: str) -> Workload | None:
        query = "SELECT workload FROM workloads WHERE cluster = ? AND uid = ?"
        found = self._database.execute(query, (cluster, uid)).fetchone()
        return pickle.loads(found[0]) if found else None

    def put_unseen_jobs(self, cluster: str, names: Iterable[tuple[str, str]]) -> None:
        rows = ((cluster, *name) for name in names)
        self._database.executemany("INSERT OR IGNORE INTO unseen_jobs VALUES (?, ?, ?)", rows)

    def jobs(self) -> Iterator[tuple[str, str, str, Workload | None]]:
        """Cluster, namespace, name, and the workload unless only its name is known."""
        for cluster, namespace, name, _, _, data in self._database.execute(_JOBS):
            yield cluster, namespace, name, pickle.loads(data) if data else None

    def other_workloads(self) -> Iterator[tuple[str, Workload]]:
        for cluster, data in self._database.execute(_OTHERS):
            yield cluster, pickle.loads(data)

    def put_note(self, topic: str, note: dict[str, Any]) -> None:
        self._database.execute("INSERT INTO notes VALUES (?, ?)", (topic, orjson.dumps(note)))

    def notes(self, topic: str) -> Iterator[dict[str, Any]]:
        query = "SELECT note FROM notes WHERE topic = ? ORDER BY rowid"
        return (orjson.loads(note) for (note,) in self._database.execute(query, (topic,)))

    def put_decisions(self, cluster: str, decisions: list[Decision]) -> None:
        packed = pickling.dumps(decisions)
        self._database.execute("INSERT INTO decisions VALUES (?, ?)", (cluster, packed))

    def decisions(self, cluster: str) -> Iterator[Decision]:
        query = "SELECT packed FROM decisions WHERE cluster = ? ORDER BY rowid"
        for (packed,) in self._database.execute(query, (cluster,)):
            yield from pickle.loads(packed)
