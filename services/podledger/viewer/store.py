"""The history: every decision, filed under its subject. Adding one twice changes nothing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from podledger.sqlite_files import transaction
from podledger.viewer import changes
from podledger.viewer.afresh import close_the_untold, is_first_sync
from podledger.viewer.file import FILE_NAME, explaining_errors, open_for_reading, open_for_writing
from podledger.viewer.filing import Filing

if TYPE_CHECKING:
    from podledger.model.decisions import Decision

MOST_IN_A_TRANSACTION = 20_000


class Position(NamedTuple):
    """The last record taken from a partition of the bus."""

    offset: int
    digest: int  # of its bytes, by which to notice that the bus has been reset


class History:
    """A context manager. Unless it is `read_only`, hold the folder's lock around it."""

    def __init__(self, folder: Path, *, read_only: bool = False) -> None:
        self.path = Path(folder, FILE_NAME)
        self._open = open_for_reading if read_only else open_for_writing

    def __enter__(self) -> Self:
        with explaining_errors(self.path):
            self.database = self._open(self.path)
        self._filing = Filing(self.database)
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def add(self, cluster: str, decisions: Iterable[Decision]) -> None:
        """Each call commits, so give it thousands at a time."""
        remaining = iter(decisions)
        while some := list(islice(remaining, MOST_IN_A_TRANSACTION)):
            with self.transaction():
                self._filing.file([(cluster, some)])

    def advance(
        self,
        batches: Sequence[tuple[str, Sequence[Decision]]],
        positions: Mapping[str, Position],
        pulses_ms: Mapping[str, int] | None = None,
    ) -> None:
        """Store each cluster's decisions and how far the bus has been read, all or nothing."""
        with self.transaction():
            self._filing.file(batches)
            for cluster, decisions in batches:
                for sync in filter(is_first_sync, decisions):
                    close_the_untold(self.database, cluster, sync)
                    changes.note(self.database, [changes.EVERYTHING])
            self.database.executemany(
                "INSERT OR REPLACE INTO pulses VALUES (?, ?)", (pulses_ms or {}).items()
            )
            self.database.executemany(
                "INSERT OR REPLACE INTO positions VALUES (?, ?, ?)",
                [(partition, *position) for partition, position in positions.items()],
            )

    def positions(self) -> dict[str, Position]:
        with explaining_errors(self.path):
            found = self.database.execute("SELECT partition, offset, digest FROM positions")
            return {partition: Position(offset, digest) for partition, offset, digest in found}

    def forget_subjects(self) -> None:
        """Call this after deleting any."""
        self._filing = Filing(self.database)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with explaining_errors(self.path), transaction(self.database):
                yield
                changes.forget_the_oldest(self.database)
        except BaseException:
            self.forget_subjects()
            raise
