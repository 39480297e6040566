"""Writes the report as one JSON object, an entry a line."""

from __future__ import annotations

from collections.abc import Iterable
from typing import BinaryIO

import orjson

from podledger.history.report.changes import CAVEAT
from podledger.history.report.entries import Entry
from podledger.history.report.report import Report


def write_json(report: Report, out: BinaryIO) -> None:
    _write_list(out, b'{"jobs": ', report.jobs())
    _write_list(out, b',\n"workloads": ', report.workloads())
    _write_list(out, b',\n"suspectNodes": ', report.suspect_nodes())
    _write_list(out, b',\n"maintenance": ', report.maintenance())
    _write_list(out, b',\n"differences": ', report.differences())
    _write_list(out, b',\n"changedDecisions": ', report.changes())
    what_if = {"settings": report.settings, "note": CAVEAT} if report.settings else None
    rest = {"whatIf": what_if, "shadow": report.shadow_entry(), "coverage": report.coverage_entry()}
    for name, value in rest.items():
        out.write(b',\n"%b": %b' % (name.encode(), orjson.dumps(value)))
    out.write(b"}\n")


def _write_list(out: BinaryIO, opening: bytes, entries: Iterable[Entry]) -> None:
    out.write(opening + b"[")
    separator = b"\n  "
    for entry in entries:
        out.write(separator + orjson.dumps(entry))
        separator = b",\n  "
    out.write(b"]")
