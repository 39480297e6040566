"""Writes the result as tables for a terminal."""

from __future__ import annotations

from podledger.simulation.report import wording
from podledger.simulation.report.summary import Entry
from podledger.terminal import printable

MOST_ROWS = 15  # in each table of details


def as_text(summary: Entry) -> str:
    lines = _lines(wording.comparison(summary))
    for table in wording.details(summary):
        lines += ["", *_lines(table._replace(rows=table.rows[:MOST_ROWS]))]
        if len(table.rows) > MOST_ROWS:
            lines.append(f"and {len(table.rows) - MOST_ROWS:,} more; -o json has them all")
    lines += ["", *map(printable, wording.sentences(summary))]
    return "\n".join(lines) + "\n"


def _lines(table: wording.Table) -> list[str]:
    rows = [tuple(map(printable, row)) for row in (map(str.upper, table.headings), *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
