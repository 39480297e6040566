"""Keeps the history within its age and size: oldest first, a bounded step at a time.

A living subject keeps its latest decision of each sort, and an attempt stays until it has ended.
"""

from __future__ import annotations

import shutil
from typing import Any

import orjson

from podledger.viewer.file import explaining_errors
from podledger.viewer.store import History

STEP_ROWS = 500
SHRINK_STEP_PAGES = 500
DISK_RESERVE_BYTES = 256 * 1024 * 1024  # left to the ledger, which shares the disk
SMALLEST_BYTES = 16 * 1024 * 1024
HEADROOM = 0.9  # of the size limit, so that what is added between steps fits too

OLDEST = f"""SELECT aged_ms FROM (
    SELECT * FROM (SELECT aged_ms FROM decisions ORDER BY aged_ms LIMIT {STEP_ROWS}) UNION ALL
    SELECT * FROM (
        SELECT ended_ms FROM attempts WHERE ended_ms IS NOT NULL ORDER BY 1 LIMIT {STEP_ROWS}
    )) WHERE aged_ms < ? ORDER BY 1 LIMIT {STEP_ROWS}"""
OLD_DECISIONS = f"SELECT id FROM decisions WHERE aged_ms <= :cut ORDER BY aged_ms LIMIT {STEP_ROWS}"
SPARE = f"""UPDATE decisions AS old SET aged_ms = :now WHERE id IN ({OLD_DECISIONS})
    AND EXISTS (SELECT 1 FROM subjects WHERE id = old.subject AND gone_ms IS NULL AND (
        tracked OR id IN (SELECT value FROM json_each(:busy))))
    AND NOT EXISTS (SELECT 1 FROM decisions AS new
        WHERE new.subject = old.subject AND new.topic = old.topic AND new.at_ms >= old.at_ms
        AND (new.at_ms > old.at_ms OR new.id > old.id) AND new.reason = old.reason
        AND json_extract(new.facts, '$.condition') IS json_extract(old.facts, '$.condition'))"""
BUSY_SUBJECTS = f"""SELECT json_group_array(id) FROM subjects
    WHERE id IN (SELECT subject FROM decisions WHERE id IN ({OLD_DECISIONS})) AND NOT tracked
    AND EXISTS (SELECT 1 FROM attempts WHERE subject = id AND ended_ms IS NULL)"""
DROP_DECISIONS = """DELETE FROM decisions
    WHERE id IN (SELECT value FROM json_each(:ids)) AND aged_ms <= :cut
    RETURNING subject, at_ms, 0, NULL"""
DROP_ATTEMPTS = f"""DELETE FROM attempts WHERE (subject, pod_uid) IN (
    SELECT subject, pod_uid FROM attempts WHERE ended_ms <= :cut ORDER BY ended_ms LIMIT {STEP_ROWS}
    ) RETURNING subject, ended_ms, 1, gpu_hours"""
NOTE_LOSSES = """UPDATE subjects SET trimmed_ms = max(ifnull(trimmed_ms, 0), lost.at_ms),
    trimmed_attempts = trimmed_attempts + lost.attempts,
    trimmed_gpu_hours = coalesce(trimmed_gpu_hours + lost.hours, lost.hours, trimmed_gpu_hours)
    FROM (SELECT json_extract(value, '$[0]') AS subject, max(json_extract(value, '$[1]')) AS at_ms,
        sum(json_extract(value, '$[2]')) AS attempts, sum(json_extract(value, '$[3]')) AS hours
        FROM json_each(?) GROUP BY 1) AS lost
    WHERE id = lost.subject"""
DROP_EMPTY_SUBJECTS = """DELETE FROM subjects AS old WHERE id IN (SELECT value FROM json_each(?))
    AND NOT EXISTS (SELECT 1 FROM decisions WHERE subject = old.id)
    AND NOT EXISTS (SELECT 1 FROM attempts WHERE subject = old.id)
    AND NOT EXISTS (SELECT 1 FROM subjects WHERE parent = old.id)
    RETURNING parent, trimmed_ms, trimmed_attempts, trimmed_gpu_hours"""


def trim_step(history: History, now_ms: int, retention_ms: int, max_bytes: int) -> bool:
    """Whether it did anything. If so, call it again with the same `now_ms`."""
    database = history.database
    with explaining_errors(history.path):
        page_bytes, pages, free_pages = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_size", "page_count", "freelist_count")
        )
        file_bytes = pages * page_bytes
        if free_pages and file_bytes > max_bytes:
            database.executescript(f"PRAGMA incremental_vacuum({SHRINK_STEP_PAGES})")
            return True
        room_bytes = max(shutil.disk_usage(history.path.parent).free - DISK_RESERVE_BYTES, 0)
        limit_bytes = min(max_bytes, max(file_bytes + room_bytes, SMALLEST_BYTES))
        is_full = file_bytes - free_pages * page_bytes > HEADROOM * limit_bytes
        oldest = database.execute(OLDEST, (now_ms - (0 if is_full else retention_ms),)).fetchall()
    if oldest:
        with history.transaction():
            _drop(history, oldest[-1][0], now_ms)
    return bool(oldest)


def _drop(history: History, cut_ms: int, now_ms: int) -> None:
    def run(statement: str, arguments: Any) -> list[Any]:
        return history.database.execute(statement, arguments).fetchall()

    given: dict[str, object] = {"cut": cut_ms, "now": now_ms}
    [(given["ids"],)] = run(f"SELECT json_group_array(id) FROM ({OLD_DECISIONS})", given)
    [(given["busy"],)] = run(BUSY_SUBJECTS, given)
    run(SPARE, given)
    losses = run(DROP_DECISIONS, given) + run(DROP_ATTEMPTS, given)
    while losses:  # a subject that goes is a loss to its parent
        run(NOTE_LOSSES, (orjson.dumps(losses).decode(),))
        dropped = run(DROP_EMPTY_SUBJECTS, (orjson.dumps([each[0] for each in losses]).decode(),))
        losses = [each for each in dropped if each[0] is not None]
        if dropped:
            history.forget_subjects()
