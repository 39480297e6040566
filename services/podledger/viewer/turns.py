"""One question at a time, on a thread, so that the controller keeps its share of the CPU."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TypeVar

Answer = TypeVar("Answer")


class Turns:
    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self.waiting = 0

    async def take(self, work: Callable[[], Answer]) -> Answer:
        self.waiting += 1
        try:
            await self._turn.acquire()
            running = asyncio.ensure_future(asyncio.to_thread(work))
            # A thread cannot be cancelled, so the turn lasts as long as it does.
            running.add_done_callback(lambda _: self._turn.release())
            return await asyncio.shield(running)
        finally:
            self.waiting -= 1
