"""Bounds that both buses keep."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

from podledger.bus.interface import MAX_RECORD_BYTES, Output, Record
from podledger.errors import Failure

# A batch ends at whichever comes first. It holds the event loop for as long as its fold takes.
MAX_BATCH_RECORDS = 500
MAX_BATCH_BYTES = 1024 * 1024
LONGEST_GATHER_MS = 200  # that a commit with nothing urgent in it waits for more events


def check_records(what: str, records: Iterable[Record]) -> None:
    for record in records:
        if len(record.value) > MAX_RECORD_BYTES:
            raise _too_large(what, record.cluster, record.value)


def check_output(output: Output) -> None:
    for key, value in output.rows.items():
        if value is not None and len(value) > MAX_RECORD_BYTES:
            raise _too_large(f"the {key.kind} row {key.uid}", key.cluster, value)
    check_records("a command", output.commands)
    check_records("a decision", output.decisions)


def clusters_in(output: Output) -> set[str]:
    records = chain(output.commands, output.decisions)
    return {key.cluster for key in output.rows} | {record.cluster for record in records}


def _too_large(what: str, cluster: str, value: bytes) -> Failure:
    return Failure(
        f"{what} of cluster {cluster!r} is {len(value):,} bytes, over the limit of "
        f"{MAX_RECORD_BYTES:,}; nothing of its batch was written"
    )
