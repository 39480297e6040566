"""Follows the kinds that a cluster may lack, or that we may not be allowed to see.

Within an epoch a kind is either followed or not. When that changes the epoch ends, so that the
engine learns of it in the one way that it knows: a sync.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

import structlog

from podledger.connector.access import Need, missing_access
from podledger.connector.kinds import Kind
from podledger.connector.kube.client import Client, Refused, Unreachable
from podledger.connector.kube.watch import Expired, Watch, list_pages
from podledger.connector.watcher import Watcher
from podledger.model.views import View

ANSWER_S = 10  # the longest that a sync waits for each page
POLL_S = 10
LONGEST_POLL_S = 120  # only a 404 is both cheap and unremarkable in an audit log
LASTING = (403, 404, 405)
log = structlog.get_logger()

Unavailable = (Refused, Unreachable, Expired)


class OptionalKinds:
    def __init__(
        self, client: Client, watcher: Watcher, namespace: str | None, named: set[str]
    ) -> None:
        """`named` holds what the log has already said is missing. It outlives the epoch."""
        self._client, self._watcher, self._namespace = client, watcher, namespace
        self._named = named
        self._watches: dict[Kind, Watch] = {}

    async def list_all(self, kinds: Iterable[Kind]) -> list[Kind]:
        """Returns those that were listed completely. Of the others nothing is published."""
        asked = tuple(kinds)
        reasons = dict(zip(asked, await asyncio.gather(*map(self._list, asked)), strict=True))
        for why in dict.fromkeys(filter(None, reasons.values())):
            if news := self._news(kind.name for kind in asked if reasons[kind] == why):
                say = log.info if why == "not installed" else log.warning
                say("doing without some kinds until they can be listed", kinds=news, why=why)
        listed = [kind for kind in asked if reasons[kind] is None]
        self._named.difference_update(kind.name for kind in listed)
        return listed

    async def follow(self, kind: Kind, end_epoch: Callable[[str], None]) -> None:
        if kind not in self._watches:
            await self._until_available(kind)
            end_epoch(f"{kind.resource} can now be listed")
            return
        with suppress(Refused):
            await self._watcher.take_changes(kind, self._watches[kind])
        end_epoch(f"{kind.resource} can no longer be watched")

    async def name_missing_access(self, needs: Iterable[Need]) -> None:
        """Says so now, and not only on the night when the write is needed."""
        with suppress(*Unavailable):
            if news := self._news(map(str, await missing_access(self._client, needs))):
                log.warning("RBAC does not allow what the settings ask for", missing=news)

    def _news(self, things: Iterable[str]) -> str:
        news = [thing for thing in things if thing not in self._named]
        self._named.update(news)
        return ", ".join(news)

    async def _list(self, kind: Kind) -> str | None:
        """Returns why it could not."""
        try:
            views, watch = await self._read(kind)
        except Unavailable as error:
            return _why(error)
        self._watches[kind] = watch
        await self._watcher.take_listed(views)
        return None

    async def _read(self, kind: Kind) -> tuple[tuple[View, ...], Watch]:
        path, version = kind.path(self._namespace), ""
        views = []
        async for page in list_pages(self._client, path, kind.query, timeout_s=ANSWER_S):
            views += [view for raw in page.items if (view := self._watcher.read(kind.name, raw))]
            version = page.version
        # RBAC may allow the list but not the watch. A new CRD's 429 will pass.
        with suppress(Unreachable):
            query = {"watch": "true", "resourceVersion": version, "timeoutSeconds": "1"}
            async with self._client.stream(path, query | kind.query, timeout_s=1):
                pass
        return tuple(views), Watch(self._client, path, version, kind.query, gives_up_on=LASTING)

    async def _until_available(self, kind: Kind) -> None:
        pause_s = POLL_S
        while True:
            await asyncio.sleep(pause_s)
            try:
                await self._read(kind)
                return
            except Unavailable as error:
                pause_s = POLL_S if _status(error) == 404 else min(2 * pause_s, LONGEST_POLL_S)


def _status(error: Exception) -> int | None:
    return error.status if isinstance(error, Refused) else None


def _why(error: Exception) -> str:
    if _status(error) == 403:
        return "RBAC does not allow both list and watch"
    return "not installed" if _status(error) == 404 else str(error)
