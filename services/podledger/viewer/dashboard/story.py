"""The page of one object: the story that `explain` tells, and a workload's timeline."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from podledger.viewer.dashboard.timeline import timeline
from podledger.viewer.dashboard.visit import Visit
from podledger.viewer.past import Json, Past, Subject, identity_json, moment
from podledger.viewer.questions import Scope
from podledger.viewer.story.finding import find
from podledger.viewer.story.parts import BY_KIND, MOST_NAMESAKES, OF_A_WORKLOAD, Part
from podledger.viewer.words import TableLine

ON_THE_TIMELINE = "attempts"
NAVIGATION = {"Node": "nodes", "NodeMaintenance": "maintenance"}


class Section(NamedTuple):
    key: str
    heading: str
    blocks: list[tuple[str, Any]]  # a table's rows, by heading, or lines each with its trace
    trace_id: str | None


def story(visit: Visit) -> Json:
    past, kind = visit.past, visit.path["kind"]
    cluster_name, namespace = (visit.asked(name) or None for name in ("cluster", "namespace"))
    subject, others = find(past, kind, Scope(cluster_name, namespace, visit.path["name"]))
    parts = [p for p in BY_KIND.get(subject.kind, OF_A_WORKLOAD) if p.key != ON_THE_TIMELINE]
    named = [subject, *others]
    subject = next((each for each in named if each.uid == visit.asked("uid")), subject)
    page = visit.reusing(subject[:6], lambda: _tell(past, subject, parts)) | {
        "section": NAVIGATION.get(subject.kind, "workloads"),
        "namesakes": [each for each in named if each != subject][:MOST_NAMESAKES],
        "timeline": None,
    }
    if subject.kind not in BY_KIND:
        cluster = visit.clusters.get(subject.cluster)
        # For a cluster that is cut off, time stands still.
        now_ms = cluster.heard_ms if cluster and cluster.state != "Live" else visit.now_ms
        only_bad = visit.asked("show") == "failures"
        page["timeline"] = timeline(past, subject, visit.asked("before"), only_bad, now_ms)
    return page


def _tell(past: Past, subject: Subject, parts: list[Part]) -> Json:
    told = identity_json(subject) | {
        "at": None,
        "firstSeenAt": moment(subject.first_ms),
        "deletedAt": moment(subject.gone_ms),
        "trimmedUntil": moment(subject.trimmed_ms),
    }
    told |= {part.key: part.gather(past, subject) for part in parts}
    sections = [
        Section(part.key, lines[0], list(_blocks(lines[1:], found)), _trace_of(found))
        for part in parts
        if (found := told[part.key]) and (lines := part.tell(found, told))
    ]
    return {"story": told, "sections": sections}


def _blocks(lines: list[str], found: Any) -> Iterator[tuple[str, Any]]:
    is_line_for_each = isinstance(found, list) and len(found) == len(lines)
    traces = map(_trace_of, found) if is_line_for_each else [None] * len(lines)
    pairs = zip(lines, traces, strict=True)
    for is_table, some in groupby(pairs, key=lambda pair: isinstance(pair[0], TableLine)):
        if is_table:
            headings, *rows = (line.cells for line, _ in some if isinstance(line, TableLine))
            yield "table", [dict(zip(headings, row, strict=True)) for row in rows]
        else:
            yield "lines", list(some)


def _trace_of(found: Any) -> str | None:
    if not isinstance(found, dict):
        return None
    trace_id: str | None = found.get("traceId") or _trace_of(found.get("attempt"))
    return trace_id
