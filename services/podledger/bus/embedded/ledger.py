"""Every query on the ledger. Each call is short, bounded, and all or nothing."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from podledger.bus.embedded.file import explaining_errors, open_for_reading, open_for_writing
from podledger.bus.interface import Entry, Output, Record, RowKey, Stream
from podledger.bus.limits import MAX_BATCH_BYTES, MAX_BATCH_RECORDS
from podledger.sqlite_files import transaction

TRIM_STEP_RECORDS, TRIM_STEP_BYTES = 500, 4 * 1024 * 1024
SHRINK_STEP_PAGES = 500
CLUSTER = "(SELECT id FROM clusters WHERE name = :cluster)"


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class Ledger:
    def __init__(self, path: Path, *, read_only: bool) -> None:
        self._path = path
        with explaining_errors(path):
            self._database = open_for_reading(path) if read_only else open_for_writing(path)

    def close(self) -> None:
        self._database.close()

    def positions(self) -> dict[str, int]:
        """The offset of each cluster's last folded event."""
        with explaining_errors(self._path):
            return dict(self._database.execute("SELECT name, position FROM clusters"))

    def ends(self, stream: Stream) -> dict[str, int]:
        """The offset of each cluster's last record, or -1."""
        last = f"SELECT max(offset) FROM {stream} WHERE cluster = id"
        with explaining_errors(self._path):
            return dict(self._database.execute(f"SELECT name, ifnull(({last}), -1) FROM clusters"))

    def entries(self, stream: Stream, cluster: str, after: int) -> list[Entry]:
        """One batch of the records past an offset."""
        floor = "(SELECT first_event FROM clusters WHERE name = :cluster)"
        query = (
            f"SELECT offset, value, traceparent, opens_epoch FROM {stream} "
            f"WHERE cluster = {CLUSTER} "
            f"AND offset >= max(:after + 1, {floor if stream == 'events' else 0}) "
            f"ORDER BY offset LIMIT {MAX_BATCH_RECORDS}"
        )
        entries, size = [], 0
        with (
            explaining_errors(self._path),
            closing(self._database.execute(query, {"cluster": cluster, "after": after})) as found,
        ):
            for offset, value, traceparent, opens_epoch in found:
                record = Record(cluster, value, traceparent, bool(opens_epoch))
                entries.append(Entry(cluster, offset, record))
                if (size := size + len(value)) >= MAX_BATCH_BYTES:
                    break
        return entries

    def rows(self, cluster: str, after: RowKey | None) -> list[tuple[RowKey, bytes]]:
        """One batch of a cluster's rows, in order of key."""
        query = (
            f"SELECT kind, uid, value FROM rows WHERE cluster = {CLUSTER} "
            f"{'AND (kind, uid) > (:kind, :uid)' if after else ''} "
            f"ORDER BY kind, uid LIMIT {MAX_BATCH_RECORDS}"
        )
        arguments = after._asdict() if after else {"cluster": cluster}
        rows, size = [], 0
        with (
            explaining_errors(self._path),
            closing(self._database.execute(query, arguments)) as found,
        ):
            for kind, uid, value in found:
                rows.append((RowKey(cluster, kind, uid), value))
                if (size := size + len(value)) >= MAX_BATCH_BYTES:
                    break
        return rows

    def append(self, events: Mapping[str, Sequence[Record]], ends: Mapping[str, int]) -> None:
        """Store each cluster's events after its end."""
        with self._transaction():
            for cluster, records in events.items():
                self._insert("events", self._cluster_id(cluster), ends[cluster] + 1, records)

    def commit(self, cluster: str, position: int, output: Output) -> None:
        with self._transaction():
            id_ = self._cluster_id(cluster)
            changes = output.rows.items()
            self._database.executemany(
                "INSERT INTO rows VALUES (?, ?, ?, ?) "
                "ON CONFLICT (cluster, kind, uid) DO UPDATE SET value = excluded.value",
                [(id_, key.kind, key.uid, value) for key, value in changes if value is not None],
            )
            self._database.executemany(
                "DELETE FROM rows WHERE cluster = ? AND kind = ? AND uid = ?",
                [(id_, key.kind, key.uid) for key, value in changes if value is None],
            )
            if output.decisions:
                query = "SELECT last_decision FROM clusters WHERE id = ?"
                (last,) = self._database.execute(query, (id_,)).fetchone()
                self._insert("decisions", id_, last + 1, output.decisions)
            self._database.execute(
                "UPDATE clusters SET position = ?, last_decision = last_decision + ? WHERE id = ?",
                (position, len(output.decisions), id_),
            )

    def trim(self, cluster: str, before_ms: int) -> Iterator[None]:
        """Delete what was stored before a time and may go, one bounded step at each iteration."""
        arguments = {"cluster": cluster, "before_ms": before_ms}
        # Readers start at first_event, so none sees an epoch that is half deleted.
        self._change(
            """UPDATE clusters SET first_event = ifnull((
                SELECT start.offset FROM events AS start INDEXED BY epoch_starts
                JOIN events AS previous
                    ON previous.cluster = start.cluster AND previous.offset = start.offset - 1
                WHERE start.cluster = id AND start.opens_epoch AND start.offset > first_event
                    AND previous.offset <= position AND previous.stored_at_ms < :before_ms
                ORDER BY start.offset DESC LIMIT 1
            ), first_event) WHERE name = :cluster""",
            arguments,
        )
        first_event = "(SELECT first_event FROM clusters WHERE name = :cluster)"
        # A checkpoint is stored after its epoch's first event, and stays as long as that does.
        needed = (
            "opens_epoch AND stored_at_ms >= ifnull((SELECT stored_at_ms FROM events "
            f"WHERE cluster = {CLUSTER} AND offset = {first_event}), 0)"
        )
        for stream, spared, expired in (
            ("events", "0", f"offset < {first_event}"),
            ("decisions", needed, "stored_at_ms < :before_ms"),
        ):
            oldest = (
                f"SELECT rowid AS id, offset, length(value) AS size FROM {stream} "
                f"WHERE cluster = {CLUSTER} AND NOT ({spared}) "
                f"ORDER BY offset LIMIT {TRIM_STEP_RECORDS}"
            )
            summed = f"SELECT id, sum(size) OVER (ORDER BY offset) - size AS ahead FROM ({oldest})"
            few = f"SELECT id FROM ({summed}) WHERE ahead < {TRIM_STEP_BYTES}"
            step = f"DELETE FROM {stream} WHERE rowid IN ({few}) AND {expired}"
            while self._change(step, arguments):
                yield

    def shrink(self) -> Iterator[None]:
        """Give free pages back to the disk, one bounded step at each iteration."""
        with explaining_errors(self._path):
            (free_pages,) = self._database.execute("PRAGMA freelist_count").fetchone()
            for _ in range(free_pages // SHRINK_STEP_PAGES):
                self._database.executescript(f"PRAGMA incremental_vacuum({SHRINK_STEP_PAGES})")
                yield

    def _change(self, statement: str, arguments: Mapping[str, object]) -> int:
        with explaining_errors(self._path):
            return self._database.execute(statement, arguments).rowcount

    def _cluster_id(self, name: str) -> int:
        found = self._database.execute("SELECT id FROM clusters WHERE name = ?", (name,)).fetchone()
        if found is None:
            self._database.execute("INSERT INTO clusters (name) VALUES (?)", (name,))
            return self._cluster_id(name)
        return int(found[0])

    def _insert(self, stream: Stream, id_: int, first: int, records: Iterable[Record]) -> None:
        at_ms = now_ms()
        self._database.executemany(
            f"INSERT INTO {stream} VALUES (?, ?, ?, ?, ?, ?)",
            (
                (id_, offset, at_ms, int(record.opens_epoch), record.traceparent, record.value)
                for offset, record in enumerate(records, first)
            ),
        )

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with explaining_errors(self._path), transaction(self._database):
            yield
