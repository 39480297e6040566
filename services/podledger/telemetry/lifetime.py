"""Starts and stops the telemetry of `podledger run`."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog

from podledger.telemetry import active, wishes
from podledger.telemetry.complaints import Complaints

LAST_SEND_S, LAST_SEND_IN_TROUBLE_S = 1.0, 0.1
TROUBLE_LASTS_S = 60
log = structlog.get_logger()


@contextmanager
def telemetry(*, is_scraped: bool) -> Iterator[None]:
    """Sets what `active` holds, for as long as it lasts."""
    is_traced, is_pushed = bool(wishes.exporters("traces")), "otlp" in wishes.exporters("metrics")
    closers: list[Callable[[], object]] = []
    complaints = Complaints(lambda why: log.warning("OpenTelemetry has trouble", why=why))
    try:
        if is_traced or is_pushed or is_scraped:
            complaints.install()
        if is_traced:
            closers.append(_start_tracer())
        if is_pushed or is_scraped:
            closers.append(_start_meters(is_scraped, is_pushed))
        yield
    finally:
        active.tracer = active.meters = None
        is_troubled = time.monotonic() - complaints.heard_at_s < TROUBLE_LASTS_S
        _close_within(LAST_SEND_IN_TROUBLE_S if is_troubled else LAST_SEND_S, closers)


def _start_tracer() -> Callable[[], object]:
    from podledger.telemetry.sdk import explaining_variables
    from podledger.telemetry.sdk_tracer import background_tracer

    with explaining_variables():
        tracer = active.tracer = background_tracer()
    return tracer.close


def _start_meters(is_scraped: bool, is_pushed: bool) -> Callable[[], object]:
    from podledger.telemetry.meters import Meters
    from podledger.telemetry.sdk import explaining_variables

    with explaining_variables():
        meters = active.meters = Meters(is_scraped=is_scraped, is_pushed=is_pushed)
    return meters.close


def _close_within(limit_s: float, closers: list[Callable[[], object]]) -> None:
    """The SDK would wait half a minute for a collector that does not answer."""
    threads = [threading.Thread(target=close, daemon=True) for close in closers]
    for thread in threads:
        thread.start()
    deadline_s = time.monotonic() + limit_s
    for thread in threads:
        thread.join(max(0, deadline_s - time.monotonic()))
