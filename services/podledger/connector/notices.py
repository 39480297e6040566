"""Records Kubernetes Events. As with the stock controller's, a flood of them is thinned out."""

from __future__ import annotations

import asyncio
import secrets
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress

import structlog

from podledger.connector.actions.sender import NotSent
from podledger.connector.executor import write_guard
from podledger.connector.kinds import EVENT, KINDS
from podledger.connector.kube.client import Client, Unreachable
from podledger.connector.lease import Lease
from podledger.model.commands import Notice
from podledger.model.convert.metadata import LONGEST_TEXT, Json
from podledger.model.names import MANAGED_BY
from podledger.model.times import format_time

# For each object and reason, so that routine Events never crowd out a verdict.
BURST, REFILL_MS = 10, 30_000
MOST_BUDGETS = 10_000
MOST_QUEUED = 2000
# These may fill only half of the queue.
ROUTINE = ("SuccessfulCreate", "SuccessfulDelete", "Scheduled", "FailedScheduling")
GIVE_WAY_S = 0.1  # how long each Event waits for commands, while they queue
log = structlog.get_logger()


class Notices:
    def __init__(self, client: Client, lease: Lease) -> None:
        self._client, self._lease = client, lease
        self._queue: asyncio.Queue[tuple[Notice, int]] = asyncio.Queue(MOST_QUEUED)
        self._full_at_ms: OrderedDict[tuple[str, str], int] = OrderedDict()
        self.commands_are_waiting: Callable[[], bool] = lambda: False

    def submit(self, notice: Notice) -> None:
        now_ms = self._client.clock.now_ms()
        has_room = self._queue.qsize() < MOST_QUEUED // (2 if notice.reason in ROUTINE else 1)
        if has_room and self._spend((notice.subject.uid, notice.reason), now_ms):
            self._queue.put_nowait((notice, now_ms))

    async def run(self) -> None:
        while True:
            notice, at_ms = await self._queue.get()
            if self.commands_are_waiting():
                await asyncio.sleep(GIVE_WAY_S)
            with suppress(NotSent, Unreachable):
                await self._record(notice, at_ms)

    def _spend(self, key: tuple[str, str], now_ms: int) -> bool:
        full_at_ms = max(self._full_at_ms.get(key, 0), now_ms) + REFILL_MS
        if full_at_ms > now_ms + BURST * REFILL_MS:
            return False
        self._full_at_ms[key] = full_at_ms
        self._full_at_ms.move_to_end(key)
        # A budget that is full again says nothing. The one just spent from ends the loop.
        budgets = self._full_at_ms
        while len(budgets) > MOST_BUDGETS or next(iter(budgets.values())) <= now_ms:
            budgets.popitem(last=False)
        return True

    async def _record(self, notice: Notice, at_ms: int) -> None:
        path = EVENT.path(notice.subject.namespace or "default")
        guard = write_guard(self._lease, notice.decider)
        response = await self._client.request("POST", path, _event(notice, at_ms), guard=guard)
        if not response.ok:
            log.debug("an Event was refused", reason=notice.reason, why=response.message)


def _event(notice: Notice, at_ms: int) -> Json:
    subject, time = notice.subject, format_time(at_ms)
    of_jobs = notice.decider == "jobs"
    return {
        "metadata": {"name": f"{subject.name[:200].rstrip('.-')}.{at_ms:x}{secrets.token_hex(3)}"},
        "involvedObject": {
            "apiVersion": KINDS[subject.kind].api_version,
            "kind": subject.kind,
            "namespace": subject.namespace,
            "name": subject.name,
            "uid": subject.uid,
        },
        "type": "Warning" if notice.warning else "Normal",
        "reason": notice.reason,
        "message": notice.message[:LONGEST_TEXT],
        "source": {"component": "job-controller" if of_jobs else "podledger"},
        "reportingComponent": MANAGED_BY if of_jobs else f"podledger.io/{notice.decider}",
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    }
