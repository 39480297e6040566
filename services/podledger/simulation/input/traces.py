"""Reads the two public traces: InfiniteHBD's faults, and openb's pod lists."""

from __future__ import annotations

import csv
import io
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from podledger.errors import BadInput
from podledger.files.documents import read_documents
from podledger.files.text import MIB, read_text
from podledger.model.durations import LONGEST_MS, UNIT_MS

LARGEST_TRACE_BYTES = 32 * MIB
POD_COLUMNS = ("cpu_milli", "memory_mib", "num_gpu", "scheduled_time", "deletion_time")
_NUMBER = re.compile(r"([0-9]{1,10})(\.0)?")  # never 12.000, which may mean 12000


class TracedFault(NamedTuple):
    began_at_ms: int
    ended_at_ms: int
    server: str


class Shape(NamedTuple):
    cpu_milli: int
    memory_bytes: int
    gpus: int
    runs_for_ms: int


def read_faults(path: Path) -> list[TracedFault]:
    """In order of start. One that never ends lasts for ever; an end with no start is dropped."""
    open_faults: defaultdict[tuple[str, str], deque[int]] = defaultdict(deque)
    faults = []
    for at_ms, begins, server, kind in sorted(_fault_events(path), key=lambda each: each[0]):
        if begins:
            open_faults[server, kind].append(at_ms)
        elif open_faults[server, kind]:
            faults.append(TracedFault(open_faults[server, kind].popleft(), at_ms, server))
    for (server, _), starts in open_faults.items():
        faults += [TracedFault(at_ms, 2 * LONGEST_MS, server) for at_ms in starts]
    if not faults:
        raise BadInput(f"{path}: it holds no fault_start")
    return sorted(faults)


def _fault_events(path: Path) -> Iterator[tuple[int, bool, str, str]]:
    for document in read_documents(path, limit_bytes=LARGEST_TRACE_BYTES):
        events = document.value if isinstance(document.value, list) else [document.value]
        for position, event in enumerate(events):
            if problem := _problem_of(event):
                raise BadInput(f"{path}:{document.line_of([position])}: {problem}")
            kind = event.get("fault_type")
            yield (
                round(event["event_time"] * UNIT_MS["d"] / 1000) * 1000,
                event["event_type"] == "fault_start",
                event["node_id"],
                str(sorted(kind.items()) if isinstance(kind, dict) else kind),
            )


def _problem_of(event: Any) -> str | None:
    if not isinstance(event, dict) or not isinstance(event.get("node_id"), str):
        return "a fault event needs a node_id, as text"
    if event.get("event_type") not in ("fault_start", "fault_end"):
        return "event_type must be fault_start or fault_end"
    days = event.get("event_time")
    if type(days) not in (int, float) or not 0 <= event["event_time"] <= 3650:
        return "event_time must be a number of days, from 0 to 3650"
    return None


def read_shapes(path: Path) -> list[Shape]:
    """Those of the pods that were scheduled."""
    text = read_text(path, LARGEST_TRACE_BYTES)
    first_line = text.lstrip().partition("\n")[0]
    reader = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=first_line.count))
    rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
    try:
        header = [cell.lower() for cell in next(rows, [])]
        if missing := [column for column in POD_COLUMNS if header.count(column) != 1]:
            raise ValueError(f"the header needs one column named {missing[0]}")
        shapes = [shape for row in rows if (shape := _shape(header, row))]
    except (ValueError, csv.Error) as error:
        raise BadInput(f"{path}:{max(reader.line_num, 1)}: {error}") from None
    if not shapes:
        raise BadInput(f"{path}: it holds no pod with a scheduled_time")
    return shapes


def _shape(header: list[str], row: list[str]) -> Shape | None:
    cells = dict(zip(header, row, strict=False))
    if len(row) < len(header) or any(row[len(header) :]):
        raise ValueError(f"this row has {len(row)} cells, and the header {len(header)}")
    if cells.get("name", "").lower() in ("total", "sum"):
        raise ValueError("this is a row of totals, and no pod; remove it")
    if not cells["scheduled_time"]:
        return None
    numbers = []
    for column in POD_COLUMNS:
        if not (number := _NUMBER.fullmatch(cells[column])):
            raise ValueError(f"{column} must be a whole number of up to 10 digits")
        numbers.append(int(number[1]))
    cpu_milli, memory_mib, gpus, began_at_s, ended_at_s = numbers
    if ended_at_s < began_at_s:
        raise ValueError("deletion_time is before scheduled_time")
    runs_for_ms = min(max(ended_at_s - began_at_s, 1) * 1000, LONGEST_MS)
    return Shape(cpu_milli, memory_mib * MIB, gpus, runs_for_ms)
