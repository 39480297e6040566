"""Which subjects of the history changed lately, so that a reader can keep up without a scan."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable

MOST_KEPT = 10_000
EVERYTHING = 0  # no subject has this id


def note(database: sqlite3.Connection, subjects: Iterable[int]) -> None:
    add = "INSERT INTO changes (subject) SELECT value FROM json_each(?)"
    database.execute(add, (json.dumps(list(subjects)),))


def forget_the_oldest(database: sqlite3.Connection) -> None:
    database.execute(f"DELETE FROM changes WHERE id <= (SELECT max(id) FROM changes) - {MOST_KEPT}")
