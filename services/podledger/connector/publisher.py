"""Stamps and numbers one epoch's events, and appends them to the bus in order."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Callable

import structlog

from podledger.bus.interface import Bus, BusUnavailable, Record
from podledger.bus.packing import pack_records
from podledger.connector.kube.pace import Pace
from podledger.model.events import Event
from podledger.telemetry import active
from podledger.telemetry.watching import EventSpans

MOST_BUFFERED = 100_000
MOST_APPENDED = 1000
RETRY_S = 0.5
GATHER_S, ENOUGH_GATHERED = 0.05, 200  # in a flood
log = structlog.get_logger()


class Publisher:
    def __init__(
        self, bus: Bus, cluster: str, now_ms: Callable[[], int], on_full: Callable[[], None]
    ) -> None:
        self.epoch = secrets.token_hex(6)
        self._bus, self.cluster, self._now_ms, self._on_full = bus, cluster, now_ms, on_full
        self._buffer: list[Event] = []
        self._next_number = 0
        self._pace = Pace()
        self._spans = EventSpans(active.tracer, cluster) if active.tracer else None
        self._has_events, self._is_drained = asyncio.Event(), asyncio.Event()

    def publish(self, event: Event) -> None:
        event.epoch, event.number, event.at_ms = self.epoch, self._next_number, self._now_ms()
        self._next_number += 1  # even if it is dropped, so that the engine sees the gap
        if len(self._buffer) >= MOST_BUFFERED:
            self._on_full()
            return
        if self._spans:
            event.trace = self._spans.begin(event, cause=event.trace)
        self._buffer.append(event)
        self._has_events.set()
        self._is_drained.clear()

    async def drained(self) -> None:
        await self._is_drained.wait()

    async def run(self) -> None:
        try:
            await self._append_all()
        finally:
            self._buffer.clear()  # an ended epoch may linger until the next collection

    async def _append_all(self) -> None:
        while True:
            await self._has_events.wait()
            if len(self._buffer) < ENOUGH_GATHERED and self._pace.is_flood:
                await asyncio.sleep(GATHER_S)
            events = self._buffer[:MOST_APPENDED]
            self._pace.count(len(events))
            records = pack_records(self.cluster, events)
            if events[0].number == 0:
                records[0] = records[0]._replace(opens_epoch=True)
            await self._append(records)
            if self._spans:
                self._spans.appended(events[-1].number)
            del self._buffer[: len(events)]
            if not self._buffer:
                self._has_events.clear()
                self._is_drained.set()

    async def _append(self, records: list[Record]) -> None:
        has_complained = False
        while True:
            try:
                return await self._bus.append(records)
            except BusUnavailable as error:
                if not has_complained:
                    log.warning("holding events until the bus is back", why=str(error))
                has_complained = True
                await asyncio.sleep(RETRY_S)
