"""Follows a set of requests for as long as a roll-out lasts."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from podledger.connector.kube.client import Client, Unreachable
from podledger.connector.kube.watch import Expired, Watch, list_pages
from podledger.requesting.resource import Request, requests_path
from podledger.terminal import say

GATHER_S = 0.2  # lets a burst of changes arrive as one
RETRY_S = 5.0


async def follow(
    client: Client, requests: Sequence[Request]
) -> AsyncGenerator[tuple[dict[str, Request], list[Request]]]:
    """After each change: those that exist, by UID, and the last state of those that just went.

    They are all of one namespace. Outlasts an API server that restarts or cannot be reached.
    """
    path = requests_path(requests[0].namespace)
    alive = {request.uid: request for request in requests}
    while True:
        try:
            pages = [page async for page in list_pages(client, path)]
            listed = {item["metadata"]["uid"]: item for page in pages for item in page.items}
            gone = [request for uid, request in alive.items() if uid not in listed]
            alive = {uid: Request.of(listed[uid]) for uid in alive if uid in listed}
            yield alive, gone
            watch = Watch(client, path, pages[-1].version, gives_up_on=(403, 404))
            async with aclosing(aiter(watch)) as batches:
                async for changes in batches:
                    gone = []
                    for change, item in changes:
                        if (uid := item["metadata"]["uid"]) in alive:
                            alive[uid] = Request.of(item)
                            if change == "DELETED":
                                gone.append(alive.pop(uid))
                    yield alive, gone
                    await asyncio.sleep(GATHER_S)
        except Expired:
            await asyncio.sleep(GATHER_S)
        except Unreachable as failure:
            say(f"{failure}; trying again")
            await asyncio.sleep(RETRY_S)
