"""The folder in which one process keeps what must outlive it."""

from __future__ import annotations

import errno
import fcntl
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Self

from podledger.errors import Failure

IDENTITY = re.compile(rb"[0-9a-f]{16}")


class StateFolder:
    """A context manager that holds the folder against every other process.

    `identity` is the same on each run, so that a restart can take back what its last run held.
    """

    identity: str

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._lock: int | None = None

    def __enter__(self) -> Self:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._take_lock()
            self.identity = self._read_identity() or self._make_identity()
        except BaseException as error:
            self.__exit__()
            if isinstance(error, OSError):
                raise Failure(f"the state folder {self.path} {_trouble(error)}") from error
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _take_lock(self) -> None:
        # The kernel frees a flock when its holder dies. The file is never removed, because two
        # processes could then each lock a file of that name.
        self._lock = os.open(self.path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            pid = os.read(self._lock, 32).strip()
            holder = f"process {pid.decode()}" if pid.isdigit() else "another process"
            raise Failure(
                f"the state folder {self.path} is in use by {holder}: "
                "stop it, or give this one its own folder with --state"
            ) from None
        os.ftruncate(self._lock, 0)
        os.write(self._lock, b"%d\n" % os.getpid())

    def _read_identity(self) -> str | None:
        file = self.path / "identity"
        try:
            with file.open("rb") as stream:
                text = stream.read(64).strip()
        except FileNotFoundError:
            return None
        if not IDENTITY.fullmatch(text):
            raise Failure(f"{file} is corrupt: delete it and restart, and a new one will be made")
        return text.decode()

    def _make_identity(self) -> str:
        identity = secrets.token_hex(8)
        draft = self.path / "identity.new"
        try:
            draft.write_text(identity + "\n")
            move_into_place(draft, self.path / "identity")
        finally:
            with suppress(OSError):
                draft.unlink()
        return identity


def move_into_place(draft: Path, final: Path) -> None:
    """Rename so that, even after a power cut, `final` is either absent or whole."""
    _sync(draft)
    draft.replace(final)
    _sync(final.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _trouble(error: OSError) -> str:
    if error.errno in (errno.EEXIST, errno.ENOTDIR):
        return "is not a directory: name another with --state"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"is full ({error.strerror}): free some space and restart"
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return f"is not writable ({error.strerror}): fix that, or name another with --state"
    return f"cannot be used: {error}"
