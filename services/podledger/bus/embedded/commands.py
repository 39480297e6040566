"""Commands on their way from a commit to a reader. They are never stored."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Self

from podledger.bus.interface import BusUnavailable, Record
from podledger.bus.tasks import Signal

MAX_UNREAD_COMMANDS = 100_000
MAX_UNREAD_BYTES = 64 * 1024 * 1024


class CommandReader:
    """Holds commands for one reader, and gives up on it if it falls too far behind.

    Holding the fold back instead could deadlock, as a reader may be waiting to append results.
    """

    def __init__(self, cluster: str) -> None:
        self._cluster = cluster
        self._unread: deque[Record] = deque()
        self._unread_bytes = 0
        self._overflowed = False
        self._arrived = Signal()

    def deliver(self, commands: Sequence[Record]) -> None:
        if len(self._unread) >= MAX_UNREAD_COMMANDS or self._unread_bytes >= MAX_UNREAD_BYTES:
            self._overflowed = True
            self._unread.clear()
        if not self._overflowed:
            self._unread.extend(commands)
            self._unread_bytes += sum(len(command.value) for command in commands)
        self._arrived.notify()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Record:
        while not self._unread:
            if self._overflowed:
                raise BusUnavailable(
                    f"commands for cluster {self._cluster!r} were dropped: too many were unread"
                )
            await self._arrived.wait()
        command = self._unread.popleft()
        self._unread_bytes -= len(command.value)
        return command
