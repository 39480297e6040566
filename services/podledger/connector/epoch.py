"""One epoch of a connector: list everything, then follow the cluster and obey the engine."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import NoReturn

import structlog

from podledger.bus.interface import Bus, Record
from podledger.bus.tasks import Tasks
from podledger.connector.executor import Executor
from podledger.connector.kinds import Kind, optional_needs, watched_kinds
from podledger.connector.kube.client import Client, Unreachable
from podledger.connector.lease import Lease
from podledger.connector.notices import Notices
from podledger.connector.optional import OptionalKinds
from podledger.connector.publisher import Publisher
from podledger.connector.ticker import Ticker
from podledger.connector.watcher import Watcher
from podledger.errors import Failure
from podledger.model.commands import Message
from podledger.model.events import Synced, SyncStarted
from podledger.model.policy import Policy
from podledger.model.records import Undecodable, unpack

LONGEST_EPOCH_S = 24 * 3600
log = structlog.get_logger()


class EpochOver(Exception):
    """Nothing is wrong that a new epoch will not put right."""


class Rejected(Failure):
    """The processor will not take this connector's events."""


@dataclass(frozen=True)
class Charge:
    """What a connector is to look after."""

    cluster: str
    sender: str
    policy: Policy
    namespace: str | None
    read_only: bool
    named_missing: set[str] = field(default_factory=set, compare=False)  # in the log, so far


@dataclass(frozen=True)
class Writer:
    """What only a connector that may write has."""

    lease: Lease
    notices: Notices


class Epoch:
    def __init__(self, charge: Charge, bus: Bus, client: Client, writer: Writer | None) -> None:
        self.is_synced = False
        self._charge, self._bus, self._client, self._writer = charge, bus, client, writer
        self._tasks = Tasks()
        self._publisher = Publisher(
            bus, charge.cluster, client.clock.now_ms, lambda: self.end("the bus fell behind")
        )
        self._watcher = Watcher(client, self._publisher, charge.namespace, charge.policy)
        self._optional = OptionalKinds(
            client, self._watcher, charge.namespace, charge.named_missing
        )
        self._ticker = Ticker(self._publisher, client.clock.now_ms, lambda: self.can_see)
        self._last_command: int | None = None
        self.executor = None
        if writer:
            executor = self.executor = Executor(
                client, writer.lease, self._watcher, self._publisher
            )
            writer.notices.commands_are_waiting = lambda: executor.busy

    @property
    def can_see(self) -> bool:
        in_touch = self._writer is None or self._writer.lease.held
        return self.is_synced and in_touch and self._watcher.healthy

    def end(self, why: str) -> None:
        self._tasks.fail(EpochOver(why))

    async def run(self) -> NoReturn:
        with closing(self._watcher):
            await self._run_tasks(await self._read_cluster_uid())

    async def _run_tasks(self, cluster_uid: str | None) -> NoReturn:
        # The read position is fixed before the engine hears of this epoch, so no command is missed.
        async with self._bus.commands(self._charge.cluster) as records, self._tasks as tasks:
            if self.executor:
                tasks.start(self.executor.run())
            tasks.start(self._publisher.run())
            tasks.start(self._obey(records))
            tasks.start(self._sync_and_follow(cluster_uid))
            await tasks.until_failure()

    async def _read_cluster_uid(self) -> str | None:
        response = await self._client.request("GET", "/api/v1/namespaces/kube-system")
        if response.status == 403:
            if self._charge.namespace is None:
                log.warning(
                    "cannot tell this cluster from another of its name", why=response.message
                )
            return None
        if not response.ok:
            raise response.failure(f"read kube-system at {self._client.target.server}")
        if response.body.get("kind") != "Namespace":
            server = self._client.target.server
            raise Unreachable(f"{server} does not answer like a Kubernetes API server")
        return str(response.body["metadata"]["uid"])

    async def _sync_and_follow(self, cluster_uid: str | None) -> None:
        charge = self._charge
        kinds = watched_kinds(charge.policy, charge.namespace)
        self._publisher.publish(
            SyncStarted(
                policy=charge.policy,
                sender=charge.sender,
                read_only=charge.read_only,
                cluster_uid=cluster_uid,
                namespace=charge.namespace,
            )
        )
        listed = await self._list(kinds)
        self._publisher.publish(Synced(kinds=tuple(kind.name for kind in listed)))
        self.is_synced = True
        log.info("watching", epoch=self._publisher.epoch, objects=len(self._watcher.views))
        for kind in kinds:
            self._tasks.start(
                self._optional.follow(kind, self.end)
                if kind.optional
                else self._watcher.follow(kind)
            )
        self._tasks.start(self._ticker.run())
        if self._writer:
            needs = optional_needs(charge.policy, charge.namespace, listed)
            await self._optional.name_missing_access(needs)
        await asyncio.sleep(LONGEST_EPOCH_S)
        self.end("a day has passed")

    async def _list(self, kinds: list[Kind]) -> list[Kind]:
        """Optional kinds go first, so that a slow one cannot leave Jobs and pods stale."""
        listed = await self._optional.list_all(kind for kind in kinds if kind.optional)
        required = [kind for kind in kinds if not kind.optional]
        for kind in required:
            await self._watcher.list(kind)
        return [*required, *listed]

    async def _obey(self, records: AsyncIterator[Record]) -> None:
        async for record in records:
            try:
                messages: list[Message] = unpack(Message, record.value)
            except Undecodable as error:
                raise EpochOver(f"a record of commands could not be read ({error})") from None
            for message in messages:
                if message.epoch == self._publisher.epoch:
                    self._take(message)

    def _take(self, message: Message) -> None:
        if message.type == "wake":
            self._ticker.wake(message.at_ms)
        elif message.type == "resync":
            raise EpochOver(message.why)
        elif message.type == "reject":
            raise Rejected(message.why)
        elif message.type == "command" and self.executor:
            self._require_next(message.id)
            self.executor.submit(message)
        elif message.type == "notice" and self._writer:
            self._writer.notices.submit(message)

    def _require_next(self, command_id: int) -> None:
        """A processor that has lost its rows folds the log again, and repeats what it once said."""
        if self._last_command is not None and command_id != self._last_command + 1:
            is_repeat = command_id <= self._last_command
            raise EpochOver(f"commands {'came again' if is_repeat else 'are missing'}")
        self._last_command = command_id
