"""Carries out one epoch's commands, fairly between objects, and publishes a result for each."""

from __future__ import annotations

import asyncio
from collections import Counter, deque
from collections.abc import Callable

from podledger.connector.actions import perform
from podledger.connector.actions.sender import NotSent, Sender
from podledger.connector.complaints import Complaints
from podledger.connector.kube.claims import ALL
from podledger.connector.kube.client import Client
from podledger.connector.lease import Lease
from podledger.connector.observed import ObservedSender
from podledger.connector.publisher import Publisher
from podledger.connector.watcher import Watcher
from podledger.model.commands import Command
from podledger.model.events import Result
from podledger.telemetry import active

MOST_AT_ONCE = 32
MOST_FOR_ONE = 24  # so that an object whose writes hang, as behind a slow webhook, leaves room
MOST_QUEUED = 100_000
DRAIN_S = 3.0


def write_guard(lease: Lease, decider: str) -> Callable[[], None]:
    def guard() -> None:
        if not lease.held:
            raise NotSent("the Lease is not held")
        if decider in lease.paused or ALL in lease.paused:
            raise NotSent("the brake is on")

    return guard


class Executor:
    def __init__(
        self, client: Client, lease: Lease, watcher: Watcher, publisher: Publisher
    ) -> None:
        self._client, self._lease = client, lease
        self._watcher, self._publisher = watcher, publisher
        self._queues: dict[str, deque[Command]] = {}  # by subject
        self._turns: deque[str] = deque()  # subjects that have a queue and may start one more
        self._under_way: Counter[str] = Counter()  # by subject
        self._complaints = Complaints()
        self._queued = 0
        self._running: dict[asyncio.Task[None], Command] = {}
        self._crash: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def busy(self) -> bool:
        return self._queued > 0

    def submit(self, command: Command) -> None:
        if self._queued >= MOST_QUEUED:
            self._report(command, NotSent("too many commands are waiting").result(command))
            return
        subject = command.subject.uid
        if subject not in self._queues:
            self._queues[subject] = deque()
            if self._under_way[subject] < MOST_FOR_ONE:
                self._turns.append(subject)
        self._queues[subject].append(command)
        self._queued += 1
        self._start_more()

    async def run(self) -> None:
        """Until cancelled. Writes under way then get time to land, before anyone lists again."""
        try:
            await asyncio.shield(self._crash)
        finally:
            self._crash.cancel()
            try:
                if self._running:
                    await asyncio.wait(list(self._running), timeout=DRAIN_S)
            finally:
                for task in self._running:
                    task.cancel()

    def _start_more(self) -> None:
        while self._turns and len(self._running) < MOST_AT_ONCE and not self._crash.done():
            subject = self._turns.popleft()
            command = self._queues[subject].popleft()
            self._queued -= 1
            self._under_way[subject] += 1
            if not self._queues[subject]:
                del self._queues[subject]
            elif self._under_way[subject] < MOST_FOR_ONE:
                self._turns.append(subject)
            task = asyncio.create_task(self._execute(command))
            self._running[task] = command
            task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        subject = self._running.pop(task).subject.uid
        if self._under_way[subject] == MOST_FOR_ONE and subject in self._queues:
            self._turns.append(subject)
        self._under_way[subject] -= 1
        if not self._under_way[subject]:
            del self._under_way[subject]
        if not task.cancelled() and (error := task.exception()) and not self._crash.done():
            self._crash.set_exception(error)
        self._start_more()

    async def _execute(self, command: Command) -> None:
        may_write = write_guard(self._lease, command.decider)

        def guard() -> None:
            may_write()
            if self._crash.done():
                raise NotSent("the epoch has ended")
            if self._client.clock.now_ms() > command.deadline_ms:
                raise NotSent("its deadline has passed")

        parts = self._client, self._watcher, command, guard
        if active.meters or (active.tracer and command.trace):
            result = await ObservedSender(*parts, cluster=self._publisher.cluster).perform()
        else:
            result = await perform(Sender(*parts))
        self._report(command, result)

    def _report(self, command: Command, result: Result) -> None:
        self._publisher.publish(result)
        self._complaints.consider(command, result)
        if active.meters:
            active.meters.count_command(self._publisher.cluster, command, result)
