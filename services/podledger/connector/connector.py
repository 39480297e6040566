"""The life of one cluster's connector: check access, hold the Lease, run epoch after epoch."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Collection
from typing import Literal, NoReturn

import structlog

from podledger.bus.interface import Bus, BusUnavailable
from podledger.bus.tasks import Tasks
from podledger.connector.access import lease_needs, missing_access
from podledger.connector.epoch import Charge, Epoch, EpochOver, Writer
from podledger.connector.kinds import needs_for
from podledger.connector.kube.client import Client, Refused, Unreachable
from podledger.connector.kube.credentials import Target
from podledger.connector.kube.watch import Expired
from podledger.connector.lease import Lease
from podledger.connector.notices import Notices
from podledger.model.names import LEASE_NAMESPACE

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 5.0
SETTLED_S = 30  # an epoch that lasted this long was not part of a loop
log = structlog.get_logger()


class Connector:
    def __init__(self, charge: Charge, target: Target, bus: Bus, deciders: Collection[str]) -> None:
        self.charge = charge
        self.has_started = False  # it has reached its cluster and been allowed in
        self.epoch: Epoch | None = None
        self.lease: Lease | None = None
        self._is_starting = True  # its first try has neither worked nor failed
        self._target, self._bus, self._deciders = target, bus, deciders

    @property
    def is_serving(self) -> bool:
        return self.has_started or (self.epoch is not None and self.epoch.is_synced)

    @property
    def state(self) -> Literal["synced", "standing by", "starting", "not synced"]:
        if self.epoch and self.epoch.can_see:
            return "synced"
        if self.lease and self.lease.is_standing_by:
            return "standing by"
        has_synced = self.epoch is not None and self.epoch.is_synced
        return "starting" if self._is_starting and not has_synced else "not synced"

    async def run(self) -> NoReturn:
        """Raises a Failure if it cannot start. Once started it waits out what may pass."""
        async with Client(self._target, read_only=self.charge.read_only) as client:
            try:
                if self.charge.read_only:
                    await self._run_epochs(client, None)
                await self._run_as_writer(client)
            finally:
                self.lease, self._is_starting = None, False

    async def _run_as_writer(self, client: Client) -> NoReturn:
        scope = self.charge.namespace
        home = scope or LEASE_NAMESPACE
        needs = [*needs_for(self.charge.policy, scope), *lease_needs(home)]
        if missing := await missing_access(client, needs):
            raise Refused("RBAC does not allow: " + "; ".join(map(str, missing)), 403)
        self.has_started = True
        lease = Lease(client, home, self.charge.sender, scope=scope, deciders=self._deciders)
        self.lease = lease
        try:
            while True:
                await lease.acquire()
                await self._hold(client, Writer(lease, Notices(client, lease)))
        finally:
            await lease.release()

    async def _hold(self, client: Client, writer: Writer) -> None:
        """Returns when the Lease is lost."""
        lease, paused = writer.lease, writer.lease.paused

        def on_brake_change() -> None:
            nonlocal paused
            if paused - lease.paused and self.epoch:
                self.epoch.end("the brake was lifted")
            paused = lease.paused

        async def keep() -> None:
            await lease.keep()
            raise EpochOver

        lease.on_brake_change = on_brake_change
        try:
            async with Tasks() as tasks:
                tasks.start(keep())
                tasks.start(writer.notices.run())
                tasks.start(self._run_epochs(client, writer))
                await tasks.until_failure()
        except EpochOver:
            pass

    async def _run_epochs(self, client: Client, writer: Writer | None) -> NoReturn:
        pause_s, last_why = FIRST_PAUSE_S, None
        while True:
            began_at_s = time.monotonic()
            why = await self._run_epoch(Epoch(self.charge, self._bus, client, writer))
            if time.monotonic() - began_at_s > SETTLED_S:
                pause_s, last_why = FIRST_PAUSE_S, None
            if why != last_why:
                log.info("syncing again", why=why)
            await asyncio.sleep(pause_s)
            pause_s, last_why = min(2 * pause_s, LONGEST_PAUSE_S), why
            # A new epoch displaces every other, so only a confirmed holder may open one.
            while writer and not await writer.lease.renew():
                await asyncio.sleep(pause_s)

    async def _run_epoch(self, epoch: Epoch) -> str:
        """Returns why it ended."""
        self.epoch = epoch
        try:
            await epoch.run()
        except (EpochOver, Expired, BusUnavailable) as error:
            return str(error)
        except (Refused, Unreachable) as error:
            if not (self.has_started or epoch.is_synced):
                raise
            return str(error)
        finally:
            self.has_started |= epoch.is_synced
            self.epoch, self._is_starting = None, False
