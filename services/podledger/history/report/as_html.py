"""Writes the report as one page that needs no other file or host."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator
from typing import Any, BinaryIO

from podledger.history.report import wording
from podledger.history.report.entries import Entry
from podledger.history.report.report import Report
from podledger.pages import render_page

MOST_ROWS = 1000  # in each table
OUTCOMES = ("Failed", "Unknown", "Running", "Complete")  # the most in need of a look first


def write_html(report: Report, out: BinaryIO) -> None:
    assert report.chart, "the replay was made without a chart"
    tables = [_table(table) for table in wording.tables(report)]
    has_bounds = any(table["has_bounds"] for table in tables)
    page = render_page(
        __package__,
        clusters=report.clusters,
        outcomes={outcome: tables[0]["outcomes"][outcome] for outcome in OUTCOMES},
        sentences=wording.sentences(report) + [wording.LOWER_BOUNDS] * has_bounds,
        chart=report.chart.layout(report.until_ms or 0),
        attempts=report.chart.attempts,
        tables=[table for table in tables if table["rows"]],
        problems=report.coverage.problems,
    )
    out.write(page.encode())


def _table(table: wording.Table) -> dict[str, Any]:
    outcomes: Counter[str | None] = Counter()

    def counted() -> Iterator[Entry]:
        for entry in table.entries():
            outcomes[entry.get("outcome")] += 1
            yield entry

    chosen = heapq.nsmallest(MOST_ROWS, counted(), key=_urgency)
    return {
        "title": table.title,
        "headings": table.headings,
        "rows": [table.cells(entry) for entry in chosen],
        "total": outcomes.total(),
        "outcomes": outcomes,
        "has_bounds": any(entry.get("lowerBounds") for entry in chosen),
    }


def _urgency(entry: Entry) -> tuple[int, bool]:
    rank = OUTCOMES.index(entry["outcome"]) if "outcome" in entry else 0
    return rank, not entry.get("firstFailure")
