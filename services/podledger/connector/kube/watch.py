"""Lists in pages, and watches that carry on from where they were."""

from __future__ import annotations

import asyncio
import math
import random
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

import orjson
import structlog

from podledger.connector.kube.client import Client, Params, Refused, Response, Unreachable
from podledger.connector.kube.clock import steady_ms
from podledger.connector.kube.pace import Pace
from podledger.errors import Failure

__all__ = ["Change", "Expired", "Page", "Refused", "Unreachable", "Watch", "list_pages"]

log = structlog.get_logger()

PAGE_SIZE = 500
PAGE_TIMEOUT_S = 60
READ_BYTES = 2**20
LONGEST_LINE_BYTES = 64 * 2**20
# Bookmarks are not promised, but a server asked to end the watch after WATCH_S does so. A
# connection that stays silent for longer is dead.
WATCH_S = 30
SILENCE_S = 40.0
FIRST_RETRY_S = 0.1
LONGEST_RETRY_S = 5.0
LOG_EVERY_MS = 60_000
GATHER_S, ENOUGH_GATHERED_BYTES = 0.025, 128 * 1024  # in a flood

Change = tuple[str, dict[str, Any]]  # ADDED, MODIFIED or DELETED, and the object


class Expired(Failure):
    """The server no longer has that version: list again."""


@dataclass(frozen=True, slots=True)
class Page:
    items: list[dict[str, Any]]
    version: str


async def list_pages(
    client: Client, path: str, params: Params | None = None, *, timeout_s: float = PAGE_TIMEOUT_S
) -> AsyncIterator[Page]:
    """One consistent snapshot, in at least one page."""
    query = {**(params or {}), "limit": PAGE_SIZE}
    while True:
        response = await client.request("GET", path, params=query, timeout_s=timeout_s)
        if response.status == 410:
            raise Expired(f"the list of {path} took too long: {response.message}")
        if not response.ok:
            raise response.failure(f"list {path}")
        metadata = response.body.get("metadata") or {}
        if "items" not in response.body or "resourceVersion" not in metadata:
            # Taking this for an empty list would say that every object is gone.
            raise Unreachable(f"cannot list {path}: the answer is not a list", maybe_sent=True)
        yield Page(response.body["items"] or [], metadata["resourceVersion"])
        if not metadata.get("continue"):
            return
        query["continue"] = metadata["continue"]


class Watch:
    """Yields every change after `version`, once and in order.

    Ends only by raising `Expired`, or `Refused` with a status in `gives_up_on`.
    """

    def __init__(
        self,
        client: Client,
        path: str,
        version: str,
        params: Params | None = None,
        *,
        gives_up_on: tuple[int, ...] = (),
    ) -> None:
        self._gives_up_on = gives_up_on
        self.version = version
        self.healthy = False
        self._client = client
        self._path = path
        self._params = params or {}
        self._log = log.bind(context=client.target.name, path=path)
        self._logged_at_ms = -math.inf
        self._pace = Pace()

    async def __aiter__(self) -> AsyncGenerator[list[Change]]:
        retry_s = 0.0
        while True:
            began_at_ms, began_with = steady_ms(), self.version
            try:
                async with aclosing(self._follow()) as batches:
                    async for changes in batches:
                        yield changes
            except (Refused, Unreachable) as failure:
                if isinstance(failure, Refused) and failure.status == 410:
                    raise Expired(str(failure)) from None
                if isinstance(failure, Refused) and failure.status in self._gives_up_on:
                    raise
                self._complain(failure)
            else:
                if self.version != began_with or steady_ms() - began_at_ms >= 1000:
                    retry_s = 0.0
                    continue
            if self.version != began_with:
                retry_s = 0.0
            retry_s = min(max(retry_s * 2, FIRST_RETRY_S), LONGEST_RETRY_S)
            await asyncio.sleep(retry_s * random.uniform(0.5, 1))

    async def _follow(self) -> AsyncGenerator[list[Change]]:
        """One connection's changes."""
        query = {
            **self._params,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self.version,
            "timeoutSeconds": WATCH_S,
        }
        async with self._client.stream(self._path, query) as body:
            self.healthy = True
            try:
                pending = bytearray()
                while (lines := await self._read_lines(body, pending)) is not None:
                    changes, failure = self._decode(lines)
                    self.healthy = failure is None
                    if changes:
                        yield changes
                    if failure:
                        raise failure
                    self._pace.count(len(changes))
                    if self._pace.is_flood and 0 < sum(map(len, lines)) < ENOUGH_GATHERED_BYTES:
                        await asyncio.sleep(GATHER_S)
            finally:
                self.healthy = False

    async def _read_lines(
        self, body: asyncio.StreamReader, pending: bytearray
    ) -> list[bytes] | None:
        """The lines that the next bytes complete, or None at the end. Each byte is scanned once."""
        async with asyncio.timeout(SILENCE_S):
            chunk = await body.read(READ_BYTES)
        if not chunk:
            return None
        *lines, rest = chunk.split(b"\n")
        if lines and pending:
            lines[0] = b"".join((pending, lines[0]))
            pending.clear()
        pending += rest
        if len(pending) > LONGEST_LINE_BYTES:
            raise Unreachable(f"an event is longer than {LONGEST_LINE_BYTES >> 20} MiB")
        return lines

    def _decode(self, lines: list[bytes]) -> tuple[list[Change], Failure | None]:
        """The changes up to the first line that is an error, and that error."""
        changes: list[Change] = []
        for line in lines:
            if not line or line.isspace():
                continue
            try:
                event = orjson.loads(line)
                kind, subject = event["type"], event["object"]
                if kind == "ERROR":
                    return changes, self._error(subject)
                self.version = subject["metadata"]["resourceVersion"]
            except (ValueError, LookupError, TypeError, AttributeError):
                return changes, Unreachable("the server sent a line that is not a watch event")
            if kind != "BOOKMARK":
                changes.append((kind, subject))
        return changes, None

    def _error(self, status: dict[str, Any]) -> Failure:
        causes = (status.get("details") or {}).get("causes") or []
        # After etcd is restored from a backup, our version is one that the server never had.
        if any(cause.get("reason") == "ResourceVersionTooLarge" for cause in causes):
            return Expired(f"cannot watch {self._path}: {status.get('message')}")
        return Response(status.get("code") or 500, status).failure(f"watch {self._path}")

    def _complain(self, failure: Failure) -> None:
        if steady_ms() - self._logged_at_ms >= LOG_EVERY_MS:
            self._logged_at_ms = steady_ms()
            self._log.warning("watch interrupted; retrying", why=str(failure))
