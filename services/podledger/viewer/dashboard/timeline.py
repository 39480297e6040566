"""A page of a workload's attempts, and of the waits between them, laid out against time."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from podledger.errors import BadInput
from podledger.model.times import LATEST_MS, format_time, whole_seconds
from podledger.viewer import standing
from podledger.viewer.dashboard.entries import placement_of
from podledger.viewer.past import (
    FAMILY,
    Json,
    Past,
    Row,
    Subject,
    decision_json,
    facts_of,
    identity_json,
)
from podledger.viewer.story import attempts

PAGE_ATTEMPTS = 40
MOST_WAITS = 40
MOST_TICKS = 5
THINNEST_PERCENT = 0.5
DAY_S = 86_400
TICK_STEPS_S = (1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200)
CURSOR = re.compile(r"(\d{1,15})\.(.*)", re.A)
ENDS_OF_A_WAIT = (*standing.WAITS, *standing.VERDICTS, "jobs/note-deletion")

ATTEMPTS = f"""SELECT * FROM attempts INDEXED BY {{}} WHERE {FAMILY} AND {{}}
    AND outcome IS NOT 'Adopted' AND (seen_ms, pod_uid) < (:before_ms, :before_uid)
    ORDER BY seen_ms DESC, pod_uid DESC LIMIT {PAGE_ATTEMPTS + 1}"""
ALL = ATTEMPTS.format("attempts_in_order", "seen_ms >= 0")
BAD = ATTEMPTS.format("bad_attempts_in_order", "outcome != 'Succeeded'")
WAITS = f"""SELECT * FROM decisions WHERE {FAMILY} AND topic = 'jobs/wait'
    AND at_ms >= :from_ms AND at_ms < :before_ms ORDER BY at_ms DESC LIMIT {MOST_WAITS}"""
END_OF_WAIT = """SELECT min((SELECT min(at_ms) FROM decisions WHERE subject = :id
    AND topic = column1 AND at_ms >= :from_ms AND id > :wait)) FROM (VALUES {})""".format(
    ", ".join(f"('{topic}')" for topic in ENDS_OF_A_WAIT)
)


class Bar(NamedTuple):
    kind: str  # an outcome, Active, Unplaced or Wait
    from_ms: int
    until_ms: int


class Lane(NamedTuple):
    bars: list[Bar]
    attempt: Json | None = None
    wait: Json | None = None


class Scale(NamedTuple):
    from_ms: int
    until_ms: int

    def x(self, at_ms: int) -> float:
        """In per cent of the width."""
        return round(100 * (at_ms - self.from_ms) / (self.until_ms - self.from_ms), 2)

    def width(self, bar: Bar) -> float:
        return round(max(self.x(bar.until_ms) - self.x(bar.from_ms), THINNEST_PERCENT), 2)

    def ticks(self) -> list[tuple[float, str]]:
        least_s = (self.until_ms - self.from_ms) / 1000 / MOST_TICKS
        days_s = DAY_S * math.ceil(least_s / DAY_S)
        step_s = next((each for each in TICK_STEPS_S if each >= least_s), days_s)
        part = slice(5, 10) if step_s >= DAY_S else slice(11, 19 if step_s < 60 else 16)
        step_ms = 1000 * step_s
        times = range(self.from_ms + -self.from_ms % step_ms, self.until_ms, step_ms)
        return [(self.x(at_ms), format_time(at_ms)[part]) for at_ms in times]


def timeline(past: Past, subject: Subject, before: str, only_bad: bool, now_ms: int) -> Json:
    """`before` is the `earlier` of the page after."""
    cursor = CURSOR.fullmatch(before or f"{LATEST_MS}.")
    if cursor is None:
        raise BadInput("`before` is not from a link to earlier attempts")
    given = {"id": subject.id, "before_ms": int(cursor[1])}
    found = past.all(BAD if only_bad else ALL, before_uid=cursor[2], **given)
    rows, has_earlier = found[:PAGE_ATTEMPTS], len(found) > PAGE_ATTEMPTS
    waits = past.all(WAITS, from_ms=rows[-1]["seen_ms"] if has_earlier else 0, **given)
    lanes = [_attempt_lane(past, subject, row, now_ms) for row in rows]
    lanes += [_wait_lane(past, row, now_ms) for row in waits]
    lanes.sort(key=_in_order)
    from_ms = min((lane.bars[0].from_ms for lane in lanes), default=0)
    until_ms = max((lane.bars[-1].until_ms for lane in lanes), default=0)
    margin_ms = max((until_ms - from_ms) // 50, 500)
    return {
        "lanes": lanes,
        "scale": Scale(from_ms - margin_ms, until_ms + margin_ms),
        "now_ms": now_ms if from_ms <= now_ms <= until_ms else None,
        "shown": len(rows),
        "earlier": f"{rows[-1]['seen_ms']}.{rows[-1]['pod_uid']}" if has_earlier else None,
    }


def _in_order(lane: Lane) -> tuple[object, ...]:
    attempt = lane.attempt or {"index": None, "pod": ""}
    second = lane.bars[0].from_ms // 1000
    return second, lane.wait is not None, attempt["index"] or 0, attempt["pod"] or ""


def _attempt_lane(past: Past, subject: Subject, row: Row, now_ms: int) -> Lane:
    attempt = attempts.with_its_node(past, subject.cluster, row)
    attempt["placement"] = None  # why it has no node
    if not (row["node"] or row["outcome"]):
        pod = identity_json(subject) | {"name": row["pod"], "uid": row["pod_uid"]}
        waits = (each for each in placement_of(past, pod, 1) if each["action"] == "wait")
        attempt["placement"] = next(waits, None)
    created_ms = row["created_at_ms"] or row["seen_ms"]
    end_ms = max(row["finished_at_ms"] or row["ended_ms"] or now_ms, created_ms)
    # A pod that had a node when first seen may have had it for long.
    placed_ms = created_ms if row["placed_ms"] == row["seen_ms"] else row["placed_ms"]
    start_ms = min(max(row["started_at_ms"] or placed_ms or end_ms, created_ms), end_ms)
    bars = [Bar("Unplaced", created_ms, start_ms)] if start_ms > created_ms else []
    if row["node"] or row["outcome"] or not bars:
        kind = row["outcome"] or ("Active" if row["node"] else "Unplaced")
        bars.append(Bar(kind, start_ms, end_ms))
    return Lane(bars, attempt=attempt)


def _wait_lane(past: Past, row: Row, now_ms: int) -> Lane:
    """One that still holds runs on to the time at which it is due."""
    [(over_ms,)] = past.all(END_OF_WAIT, id=row["subject"], from_ms=row["at_ms"], wait=row["id"])
    over_ms = over_ms or past.subject(row["subject"]).gone_ms
    until_ms = max(over_ms or facts_of(row).get("until_ms") or now_ms, row["at_ms"])
    wait = decision_json(row) | {"id": row["id"], "isOver": over_ms is not None}
    return Lane([Bar("Wait", whole_seconds(row["at_ms"]), until_ms)], wait=wait)
