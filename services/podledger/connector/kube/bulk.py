"""For commands that look at or change many objects in one go."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any, TypeVar

from podledger.connector.kube.client import Client, Params, Unreachable
from podledger.connector.kube.watch import list_pages
from podledger.errors import BadInput, Failure

AT_ONCE = 16

T = TypeVar("T")


async def check_namespace(client: Client, namespace: str) -> None:
    """A mistyped namespace lists as an empty one, which would look like nothing left to do."""
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", namespace):
        raise BadInput(f"--namespace: {namespace[:70]!r} is not a namespace's name")
    if (await client.request("GET", f"/api/v1/namespaces/{namespace}")).status == 404:
        raise BadInput(f"--namespace: {client.target.server} has no {namespace!r}")


async def list_items(
    client: Client, path: str, params: Params | None = None
) -> AsyncIterator[dict[str, Any]]:
    async for page in list_pages(client, path, params):
        for item in page.items:
            yield item


async def apply_all(
    items: Iterable[T], apply: Callable[[T], Awaitable[None]]
) -> list[tuple[T, str]]:
    """Those that failed, and why. Gives up on the rest once the server has stopped answering."""
    failures: list[tuple[T, str]] = []
    waiting = iter(items)
    unanswered = 0

    async def work() -> None:
        nonlocal unanswered
        while unanswered < AT_ONCE and (item := next(waiting, None)) is not None:
            try:
                await apply(item)
                unanswered = 0
            except Failure as failure:
                failures.append((item, str(failure)))
                unanswered = unanswered + 1 if isinstance(failure, Unreachable) else 0

    await asyncio.gather(*(work() for _ in range(AT_ONCE)))
    return failures + [(item, "not tried, as the server keeps failing") for item in waiting]
