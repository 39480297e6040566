"""Mends the history when an engine starts with no rows, as after a lost ledger.

Such an engine tells again of all that exists, and cannot tell of what went meanwhile. So whatever
its first sync leaves out is over.
"""

from __future__ import annotations

import sqlite3
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from podledger.model.decisions import Decision

LISTED = """SELECT id FROM subjects WHERE cluster = :cluster AND first_ms < :at
    AND namespace = ifnull(:namespace, namespace)"""
CLOSE_JOBS = f"""UPDATE subjects SET gone_ms = :at WHERE id IN ({LISTED}) AND kind = 'Job'
    AND gone_ms IS NULL AND NOT EXISTS (SELECT 1 FROM decisions
        WHERE subject = subjects.id AND topic = 'jobs/track' AND at_ms >= :at)"""
CLOSE_REQUESTS = """UPDATE subjects SET gone_ms = :at WHERE cluster = :cluster AND first_ms < :at
    AND kind = 'NodeMaintenance' AND gone_ms IS NULL AND NOT EXISTS (SELECT 1 FROM decisions
        WHERE subject = subjects.id AND topic = 'maintenance/enter' AND at_ms >= :at)"""
CLOSE_ATTEMPTS = f"""UPDATE attempts SET outcome = 'Unknown', ended_ms = :at
    WHERE subject IN ({LISTED}) AND outcome IS NULL AND told_ms < :at"""
CLEAR_CONDITIONS = """INSERT OR IGNORE INTO decisions
        (subject, topic, at_ms, digest, aged_ms, reason, message, facts)
    SELECT subject, topic, :at, id, :at, 'NoLongerReported', 'A new sync did not report it',
        json_object('condition', condition)
    FROM (SELECT subject, topic, decisions.id, max(at_ms) AS last_ms,
            json_extract(facts, '$.condition') AS condition,
            json_extract(facts, '$.status') AS status
        FROM subjects CROSS JOIN decisions WHERE kind = 'Node' AND cluster = :cluster
            AND gone_ms IS NULL AND subject = subjects.id AND topic = 'attempts/node-condition'
        GROUP BY subject, condition)
    WHERE last_ms < :at AND condition != 'Exists'
        AND status != iif(condition GLOB '*Ready' OR condition GLOB '*Healthy', 'True', 'False')"""


def is_first_sync(decision: Decision) -> bool:
    is_sync = decision.action == "follow" and decision.reason == "Synced"
    return is_sync and decision.facts.get("first") is True


def close_the_untold(database: sqlite3.Connection, cluster: str, sync: Decision) -> None:
    """The decisions of that sync must have been filed."""
    given = {"cluster": cluster, "at": sync.at_ms, "namespace": sync.facts.get("namespace")}
    for statement in (CLOSE_JOBS, CLOSE_REQUESTS, CLOSE_ATTEMPTS, CLEAR_CONDITIONS):
        database.execute(statement, given)
