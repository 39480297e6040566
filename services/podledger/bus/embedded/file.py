"""Making, checking and opening the ledger file, and saying what went wrong with it."""

from __future__ import annotations

import os
import sqlite3
from contextlib import AbstractContextManager
from pathlib import Path

from podledger import sqlite_files
from podledger.errors import Failure

APPLICATION_ID = int.from_bytes(b"PodL")
FORMAT_VERSION = 1
MAX_IDLE_WAL_BYTES = 16 * 1024 * 1024
START_AFRESH = "move it away and restart: podledger rebuilds what it needs from the cluster"
FORMAT = sqlite_files.Format("ledger", APPLICATION_ID, FORMAT_VERSION, START_AFRESH)

SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE clusters (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    position INTEGER NOT NULL DEFAULT -1,      -- the last event folded
    first_event INTEGER NOT NULL DEFAULT 0,    -- those before it are trimmed, or about to be
    last_decision INTEGER NOT NULL DEFAULT -1  -- so that trimming never frees an offset
);
CREATE TABLE events (
    cluster INTEGER NOT NULL, offset INTEGER NOT NULL, stored_at_ms INTEGER NOT NULL,
    opens_epoch INTEGER NOT NULL, traceparent TEXT, value BLOB NOT NULL,
    UNIQUE (cluster, offset)
);
CREATE INDEX epoch_starts ON events (cluster, offset) WHERE opens_epoch;
CREATE TABLE decisions (
    cluster INTEGER NOT NULL, offset INTEGER NOT NULL, stored_at_ms INTEGER NOT NULL,
    opens_epoch INTEGER NOT NULL, traceparent TEXT, value BLOB NOT NULL,
    UNIQUE (cluster, offset)
);
CREATE TABLE rows (
    cluster INTEGER NOT NULL, kind TEXT NOT NULL, uid TEXT NOT NULL, value BLOB NOT NULL,
    UNIQUE (cluster, kind, uid)
);
COMMIT;
PRAGMA journal_mode = WAL;
"""


def open_for_writing(path: Path) -> sqlite3.Connection:
    """The caller must hold the state folder's lock."""
    if not path.exists() or path.stat().st_size == 0:
        sqlite_files.create(path, SCHEMA)
    # Only a read-only connection is sure to leave a file that is not ours as it was.
    open_for_reading(path).close()
    if not os.access(path, os.W_OK) or not os.access(path.parent, os.W_OK):
        raise Failure(f"the ledger {path} is not writable: fix its permissions and restart")
    database = sqlite3.connect(path, isolation_level=None)
    database.execute("PRAGMA journal_mode = WAL")  # a copy made by VACUUM INTO has lost it
    # In WAL mode NORMAL never corrupts the file and loses nothing to a killed process. A power
    # cut can undo the last commits, which the next sync repairs; FULL would put two waits for
    # the disk between every event and its command.
    database.execute("PRAGMA synchronous = NORMAL")
    database.execute(f"PRAGMA journal_size_limit = {MAX_IDLE_WAL_BYTES}")
    return database


def open_for_reading(path: Path) -> sqlite3.Connection:
    if not path.exists():
        raise Failure(f"there is no ledger at {path}: is that the folder given to --state?")
    return sqlite_files.open_read_only(path, FORMAT.check)


def explaining_errors(path: Path) -> AbstractContextManager[None]:
    return FORMAT.explaining_errors(path, _failure)


def _failure(path: Path, code: int, error: Exception) -> Failure:
    return Failure(f"the ledger {path} {_trouble(code, error)}")


def _trouble(code: int, error: Exception) -> str:
    match code:
        case sqlite3.SQLITE_FULL:
            return "cannot grow, because the disk is full: free some space and restart"
        case sqlite3.SQLITE_IOERR:
            return (
                f"met an I/O error: check the disk's free space, quota and health, then restart. "
                f"If the file is lost, {START_AFRESH}"
            )
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
            return "is locked by another program: close that and restart"
        case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
            return f"cannot be opened ({error}): check that it is a file, and its permissions"
        case _:
            return f"is corrupt ({str(error)[:80]}): {START_AFRESH}"
