"""Tells the engine that time has passed, but only while we can see the cluster."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress

from podledger.connector.publisher import Publisher
from podledger.model.events import Tick

LONGEST_GAP_MS = 10_000
POLL_S = 0.05
OUTAGE_MS = 1000  # a shorter break is a watch being renewed
CATCH_UP_S = 1.0


class Ticker:
    def __init__(
        self, publisher: Publisher, now_ms: Callable[[], int], can_see: Callable[[], bool]
    ) -> None:
        self._publisher, self._now_ms, self._can_see = publisher, now_ms, can_see
        self._wake_at_ms: int | None = None
        self._asked = asyncio.Event()

    def wake(self, at_ms: int) -> None:
        """The newest request stands: the engine makes a later one only once a tick met the last."""
        self._wake_at_ms = at_ms
        self._asked.set()

    async def run(self) -> None:
        while True:
            await self._until_due(self._now_ms() + LONGEST_GAP_MS)
            await self._until_seeing()
            if self._wake_at_ms is not None and self._wake_at_ms <= self._now_ms():
                self._wake_at_ms = None
            self._publisher.publish(Tick())

    async def _until_due(self, latest_ms: int) -> None:
        while (left_ms := min(self._wake_at_ms or latest_ms, latest_ms) - self._now_ms()) > 0:
            if left_ms > LONGEST_GAP_MS:
                return  # the server's clock was set back
            self._asked.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(left_ms / 1000):
                    await self._asked.wait()

    async def _until_seeing(self) -> None:
        began_at_ms = self._now_ms()
        while not self._can_see():
            await asyncio.sleep(POLL_S)
            if self._can_see() and self._now_ms() - began_at_ms > OUTAGE_MS:
                await asyncio.sleep(CATCH_UP_S)  # what happened meanwhile must come first
