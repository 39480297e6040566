"""Small pieces of English and of layout."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence

from podledger.model.times import parse_time_ms
from podledger.model.words import count as count
from podledger.viewer.past import Json

UNITS_S = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))
CONDITION_NAMES = {
    ("Ready", "True"): "Ready",
    ("Ready", "False"): "NotReady",
    ("Ready", "Unknown"): "Unreachable",
    ("Cordoned", "True"): "Cordoned",
    ("Cordoned", "False"): "Uncordoned",
    ("Exists", "True"): "Restored",
    ("Exists", "False"): "Deleted",
}


def listed(names: Sequence[str], total: int = 0) -> str:
    """`a, b and c`, or `a, b and 5 more` if there are `total`."""
    *first, last = [*names, f"{total - len(names):,} more"] if total > len(names) else names
    return f"{', '.join(first)} and {last}" if first else last


def span(start: str | None, end: str | None) -> str | None:
    """Its two largest units, such as 2h5m."""
    start_ms, end_ms = parse_time_ms(start), parse_time_ms(end)
    return None if start_ms is None or end_ms is None else length(end_ms - start_ms)


def age(start: str | None) -> str | None:
    start_ms = parse_time_ms(start)
    return None if start_ms is None else length(time.time_ns() // 1_000_000 - start_ms)


def length(length_ms: int) -> str:
    left_s = max(length_ms, 0) // 1000
    parts: list[str] = []
    for unit, size_s in UNITS_S:
        number, left_s = divmod(left_s, size_s)
        if number or parts:
            parts.append(f"{number}{unit}" if number else "")
    return "".join(parts[:2]) or "0s"


def hours(gpu_hours: float | None) -> str | None:
    if gpu_hours is None:
        return None
    return f"{gpu_hours:,.1f}" if gpu_hours >= 1 else f"{gpu_hours:.2g}"


def condition_name(change: Json) -> str:
    condition, status = change["condition"], change["status"]
    plain = condition if status == "True" else f"{condition}={status}"
    if status is None:
        return f"{condition} is no longer reported"
    return str(CONDITION_NAMES.get((condition, status), plain))


def reference(subject: Json) -> str:
    """As `explain` takes it."""
    return f"{subject['kind'].lower()}/{subject['name']}"


class TableLine(str):
    """A line of a table, which keeps its cells for a page that lays them out itself."""

    cells: Sequence[str] = ()


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    lines = [list(headings), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [_line(cells, widths) for cells in lines]


def _line(cells: list[str], widths: list[int]) -> TableLine:
    line = TableLine("   ".join(map(str.ljust, cells, widths)).rstrip())
    line.cells = cells
    return line


def _cell(value: object) -> str:
    return "-" if value is None or value == "" else str(value)
