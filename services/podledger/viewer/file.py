"""Making and opening the history file, and saying what went wrong with it."""

from __future__ import annotations

import sqlite3
from contextlib import AbstractContextManager
from pathlib import Path

from podledger import sqlite_files
from podledger.errors import BadInput, Failure

FILE_NAME = "history.db"
APPLICATION_ID = int.from_bytes(b"PodH")
FORMAT_VERSION = 1
MAX_IDLE_WAL_BYTES = 8 * 1024 * 1024
CACHE_KIB = 32 * 1024
REBUILD = "move it away, and `podledger run` rebuilds it from the decisions that the bus still has"
FORMAT = sqlite_files.Format("history", APPLICATION_ID, FORMAT_VERSION, REBUILD)

SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE positions (partition TEXT PRIMARY KEY, offset INTEGER NOT NULL, digest INTEGER);
CREATE TABLE subjects (
    id INTEGER PRIMARY KEY,
    cluster TEXT NOT NULL, kind TEXT NOT NULL COLLATE NOCASE, namespace TEXT NOT NULL,
    name TEXT NOT NULL, uid TEXT NOT NULL,
    first_ms INTEGER NOT NULL,
    parent INTEGER,                       -- a Job's CronJob or JobSet
    tracked INTEGER NOT NULL DEFAULT 0,   -- we shall be told when it goes
    gone_ms INTEGER,
    trimmed_ms INTEGER,                   -- the time of the newest thing trimmed
    trimmed_attempts INTEGER NOT NULL DEFAULT 0,
    trimmed_gpu_hours REAL,
    UNIQUE (kind, name, namespace, cluster, uid)
);
CREATE INDEX subjects_in_order ON subjects (cluster, namespace, name);
CREATE INDEX children ON subjects (parent) WHERE parent IS NOT NULL;
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    subject INTEGER NOT NULL,
    topic TEXT NOT NULL,                  -- decider/action
    at_ms INTEGER NOT NULL,
    digest INTEGER NOT NULL,              -- of the rest, so that nothing is stored twice
    aged_ms INTEGER NOT NULL,             -- at_ms, or when trimming last spared it
    reason TEXT NOT NULL, message TEXT NOT NULL, facts TEXT NOT NULL, trace TEXT,
    pod TEXT, node TEXT,
    UNIQUE (subject, topic, at_ms, digest)
);
CREATE INDEX decisions_by_age ON decisions (aged_ms);
CREATE INDEX decisions_by_pod ON decisions (subject, pod) WHERE pod IS NOT NULL;
CREATE INDEX decisions_by_node ON decisions (node, at_ms) WHERE node IS NOT NULL;
-- A pod's start, place and end decisions, folded into one row.
CREATE TABLE attempts (
    subject INTEGER NOT NULL, pod_uid TEXT NOT NULL,
    told_ms INTEGER NOT NULL,             -- the time of the latest of them
    seen_ms INTEGER NOT NULL, placed_ms INTEGER, ended_ms INTEGER,  -- when each was decided
    outcome TEXT, gpu_hours REAL, finished_at_ms INTEGER, created_at_ms INTEGER,
    pod TEXT, node TEXT, rank INTEGER, role TEXT, gpus NUMERIC, started_at_ms INTEGER,
    container TEXT, exit_code INTEGER, exit_reason TEXT, restarts INTEGER,
    disruption TEXT, disruption_message TEXT, disrupted_by TEXT, trace TEXT,
    PRIMARY KEY (subject, pod_uid)
) WITHOUT ROWID;
CREATE INDEX attempts_by_pod ON attempts (pod);
CREATE INDEX attempts_by_node ON attempts (node, outcome, ended_ms) WHERE node IS NOT NULL;
CREATE INDEX attempts_by_age ON attempts (ended_ms) WHERE ended_ms IS NOT NULL;
-- Partial only so that a query must ask for it: one that reads every attempt is faster without.
CREATE INDEX attempts_in_order ON attempts (subject, seen_ms) WHERE seen_ms >= 0;
CREATE INDEX bad_attempts_in_order ON attempts (subject, seen_ms) WHERE outcome != 'Succeeded';
CREATE TABLE pulses (cluster TEXT PRIMARY KEY, at_ms INTEGER NOT NULL);
CREATE TABLE changes (id INTEGER PRIMARY KEY, subject INTEGER NOT NULL);
CREATE TRIGGER on_trimming AFTER UPDATE OF trimmed_ms ON subjects
    BEGIN INSERT INTO changes (subject) VALUES (new.id); END;
COMMIT;
PRAGMA journal_mode = WAL;
"""


class Corrupt(Failure):
    """The file is beyond use."""


def open_for_writing(path: Path) -> sqlite3.Connection:
    """The caller must hold the state folder's lock."""
    if not path.exists() or path.stat().st_size == 0:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        sqlite_files.create(path, SCHEMA)
    # Only a read-only connection is sure to leave a file that is not ours as it was.
    open_for_reading(path).close()
    database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    database.execute("PRAGMA journal_mode = WAL")
    # A power cut can undo the last commits, position and all, and the bus then repeats them.
    database.execute("PRAGMA synchronous = NORMAL")
    database.execute(f"PRAGMA journal_size_limit = {MAX_IDLE_WAL_BYTES}")
    database.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
    database.execute("PRAGMA temp_store = MEMORY")
    return database


def open_for_reading(path: Path) -> sqlite3.Connection:
    if not path.exists():
        raise BadInput(
            f"there is no history at {path}: give --state the folder of `podledger run` or "
            "`podledger replay`, or ask a viewer with --server"
        )
    database = sqlite_files.open_read_only(path, FORMAT.check)
    database.execute("PRAGMA temp_store = MEMORY")
    return database


def set_aside(path: Path) -> Path:
    """Makes way for a new file. Only the latest corrupt one is kept."""
    with explaining_errors(path):
        return path.replace(sqlite_files.beside(path, ".corrupt"))


def explaining_errors(path: Path) -> AbstractContextManager[None]:
    return FORMAT.explaining_errors(path, _failure)


def _failure(path: Path, code: int, error: Exception) -> Failure:
    match code:
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            return Corrupt(f"the history {path} is corrupt ({error}): {REBUILD}")
        case sqlite3.SQLITE_INTERRUPT:
            return Failure("the question took too long: ask a narrower one")
    return Failure(f"the history {path} cannot be used: {error}")
