"""What the ledger and the history share: making, reading and changing a SQLite file safely."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from podledger.errors import Failure


class Format(NamedTuple):
    """One kind of file."""

    noun: str
    application_id: int
    version: int
    remedy: str  # what to do with a file that is beyond use

    def check(self, database: sqlite3.Connection, path: Path) -> None:
        if database.execute("PRAGMA application_id").fetchone()[0] != self.application_id:
            raise Failure(
                f"{path} is not a podledger {self.noun}: move it away, or use another folder"
            )
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version != self.version:
            raise Failure(
                f"the {self.noun} {path} has format {version} and this podledger reads only "
                f"format {self.version}: run the release that wrote it, or {self.remedy}"
            )

    @contextmanager
    def explaining_errors(
        self, path: Path, explain: Callable[[Path, int, Exception], Failure]
    ) -> Iterator[None]:
        """`explain` is given SQLite's primary result code."""
        try:
            yield
        except sqlite3.ProgrammingError:
            raise
        except sqlite3.Error as error:
            raise explain(path, getattr(error, "sqlite_errorcode", 0) & 0xFF, error) from error
        except UnicodeDecodeError as error:  # of SQLite's own message, which quotes the damage
            raise explain(path, sqlite3.SQLITE_CORRUPT, error) from error
        except OSError as error:
            raise Failure(f"the {self.noun} {path} cannot be opened: {error.strerror}") from error


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def create(path: Path, schema: str) -> None:
    """The file appears whole or not at all."""
    from podledger.state_folder import move_into_place  # readers need not import it

    draft = beside(path, ".new")
    # The log of a file that was moved away would be replayed into the new one.
    for suffix in ("-wal", "-shm", ".new", ".new-journal", ".new-wal", ".new-shm"):
        beside(path, suffix).unlink(missing_ok=True)
    draft.touch(mode=0o600)
    with closing(sqlite3.connect(draft, isolation_level=None)) as database:
        database.executescript(schema)
    move_into_place(draft, path)


def open_read_only(
    path: Path, check: Callable[[sqlite3.Connection, Path], None]
) -> sqlite3.Connection:
    """`check` raises if the file is not what it should be."""
    # On read-only media SQLite cannot make its side files, and nothing can be writing.
    frozen = not os.access(path.parent, os.W_OK) and not beside(path, "-wal").exists()
    address = f"{path.absolute().as_uri()}?{'immutable=1' if frozen else 'mode=ro'}"
    database = sqlite3.connect(address, uri=True, isolation_level=None)
    try:
        check(database, path)
    except BaseException:
        database.close()
        raise
    return database


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    database.execute("BEGIN IMMEDIATE")
    try:
        yield
        database.execute("COMMIT")
    finally:
        if database.in_transaction:
            database.execute("ROLLBACK")
