"""What every bus promises. It moves bytes and knows nothing of what they mean.

A bus has three streams of records (events, commands, decisions) and one table of rows. Everything
about one cluster lies in one partition, in one order.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from podledger.errors import Failure

# A view or row can hold what one Kubernetes object holds, and etcd takes 1.5 MiB.
MAX_RECORD_BYTES = 4 * 1024 * 1024

Stream = Literal["events", "decisions"]


class BusUnavailable(Failure):
    """The bus may or may not have taken the records, and may work again later."""


class Record(NamedTuple):
    cluster: str
    value: bytes
    traceparent: str | None = None
    opens_epoch: bool = False  # a replay may begin here, so trimming cuts just before one


class RowKey(NamedTuple):
    cluster: str
    kind: str
    uid: str


class Batch(NamedTuple):
    records: Sequence[Record]
    after_loss: bool = False  # events before these were deleted unread, or the log was reset


@dataclass
class Output:
    rows: dict[RowKey, bytes | None] = field(default_factory=dict)  # None deletes the row
    commands: list[Record] = field(default_factory=list)
    decisions: Collection[Record] = field(default_factory=list)


class Partition(Protocol):
    """The sole right to fold one partition's events."""

    @property
    def name(self) -> str: ...

    def restore(self) -> AsyncIterator[Sequence[tuple[RowKey, bytes]]]:
        """Every committed row, once, in chunks. Read it to the end before the first `take`."""

    async def take(self) -> Batch:
        """Wait for events past the position, then return all that are ready, up to a bound."""

    async def take_more(self) -> Batch | None:
        """Events to share the next commit, if they come within LONGEST_GATHER_MS of `take`.

        A bus whose commits cost little never has any.
        """

    async def commit(self, output: Output) -> None:
        """Store the output and move the position past the batch last taken, all or nothing.

        If this raises, the caller's memory is ahead of the log and must be discarded.
        """


class Entry(NamedTuple):
    partition: str
    offset: int
    record: Record


class Bus(Protocol):
    async def append(self, records: Sequence[Record]) -> None:
        """Add events durably and in order. After BusUnavailable, send the same records again.

        It may wait while the cluster's fold is far behind.
        """

    def commands(self, cluster: str) -> AbstractAsyncContextManager[AsyncIterator[Record]]:
        """One cluster's committed commands, from the moment that the context is entered.

        The iterator raises BusUnavailable if it fell so far behind that commands were dropped.
        """

    async def process(self, fold: Callable[[Partition], Awaitable[None]]) -> None:
        """Run `fold` on each partition that this process owns, until cancelled.

        `fold` is cancelled when its partition moves away. What it raises is raised here.
        """

    def read(
        self, stream: Stream, after: Mapping[str, int], *, follow: bool
    ) -> AsyncIterator[Sequence[Entry]]:
        """Committed records past each partition's offset in `after`, or from the oldest kept.

        Without `follow` it ends at what was the end of the stream when it began.
        """
