"""Whether what the history says of each cluster is still news."""

from __future__ import annotations

from typing import NamedTuple

from podledger.viewer.past import Past, facts_of

STALE_AFTER_MS = 60_000  # three missed pulses
LATEST_SYNCS = """SELECT cluster, reason, message, facts, max(at_ms) AS at_ms
    FROM subjects CROSS JOIN decisions WHERE kind = 'Cluster' AND decisions.id = (
        SELECT id FROM decisions WHERE subject = subjects.id AND topic = 'engine/follow'
        ORDER BY at_ms DESC, id DESC LIMIT 1
    ) GROUP BY cluster ORDER BY cluster"""


class Cluster(NamedTuple):
    name: str
    state: str  # Live, Stale or Lost
    heard_ms: int
    since_ms: int  # its last sync, or the time at which it was lost
    message: str
    is_read_only: bool
    only_namespace: str | None


def read_clusters(past: Past, now_ms: int) -> dict[str, Cluster]:
    pulses = {row["cluster"]: row["at_ms"] for row in past.all("SELECT * FROM pulses")}
    clusters = {}
    for row in past.all(LATEST_SYNCS):
        name, facts = row["cluster"], facts_of(row)
        heard_ms = max(row["at_ms"], pulses.get(name, 0))
        state = "Stale" if now_ms - heard_ms > STALE_AFTER_MS else "Live"
        clusters[name] = Cluster(
            name=name,
            state="Lost" if row["reason"] == "Lost" else state,
            heard_ms=heard_ms,
            since_ms=row["at_ms"],
            message=row["message"],
            is_read_only=bool(facts.get("read_only")),
            only_namespace=facts.get("namespace"),
        )
    return clusters
