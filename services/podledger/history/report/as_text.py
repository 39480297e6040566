"""Writes the report as tables for a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice
from typing import TextIO

from podledger.history.report import wording
from podledger.history.report.report import Report
from podledger.terminal import printable

ROWS_MEASURED = 1000  # columns are as wide as these need


def write_text(report: Report, out: TextIO) -> None:
    has_bounds = False
    for table in wording.tables(report):
        entries = table.entries()
        first = list(islice(entries, ROWS_MEASURED))
        if not first:
            continue
        headings = tuple(heading.upper() for heading in table.headings)
        rows = [headings, *(tuple(map(printable, table.cells(entry))) for entry in first)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        out.write(_line(iter(headings), widths))
        for entry in chain(first, entries):
            has_bounds |= entry.get("lowerBounds", False)
            out.write(_line(map(printable, table.cells(entry)), widths))
        out.write("\n")
    for sentence in [wording.LOWER_BOUNDS] * has_bounds + wording.sentences(report):
        out.write(printable(sentence) + "\n")


def _line(cells: Iterator[str], widths: list[int]) -> str:
    return "  ".join(map(str.ljust, cells, widths)).rstrip() + "\n"
