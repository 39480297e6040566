"""Puts the roles of `podledger run` together on one bus, in one process."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Collection, Mapping
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from hashlib import blake2b

import structlog

from podledger.bus.embedded import EmbeddedBus
from podledger.bus.interface import Bus
from podledger.bus.tasks import Tasks
from podledger.connector.connector import Connector
from podledger.connector.epoch import Charge
from podledger.connector.kube.credentials import Target
from podledger.connector.supervisor import Supervisor
from podledger.processor.engine import DECIDERS
from podledger.processor.loop import Processor
from podledger.settings import Settings
from podledger.state_folder import StateFolder

log = structlog.get_logger()


@dataclass(frozen=True)
class Plan:
    settings: Settings
    roles: Collection[str]
    clusters: Mapping[str, Target]  # by name; empty without the connector role
    kafka: str | None
    namespace: str | None
    read_only: bool


async def run_until_signal(plan: Plan, folder: StateFolder) -> None:
    work = asyncio.create_task(_run(plan, folder))
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, work.cancel)
    with suppress(asyncio.CancelledError):
        await work
    log.info("stopped")


async def _run(plan: Plan, folder: StateFolder) -> None:
    async with _open_bus(plan, folder) as bus, Tasks() as tasks:
        if "processor" in plan.roles:
            tasks.start(bus.process(Processor().fold))
        if "connector" in plan.roles:
            tasks.start(Supervisor(_connectors(plan, folder, bus)).run())
        await tasks.until_failure()


def _open_bus(plan: Plan, folder: StateFolder) -> AbstractAsyncContextManager[Bus]:
    settings = plan.settings
    if plan.kafka is None:
        return EmbeddedBus(folder.path, settings.retention)
    from podledger.bus.kafka.bus import KafkaBus

    datadir = folder.path / "faust"
    return KafkaBus(plan.kafka, settings.kafka, settings.retention, datadir, folder.identity)


def _connectors(plan: Plan, folder: StateFolder, bus: Bus) -> list[Connector]:
    connectors = []
    for name, target in plan.clusters.items():
        # Two names for one cluster must not take each other for a restart.
        sender = f"{folder.identity}-{blake2b(name.encode(), digest_size=3).hexdigest()}"
        charge = Charge(name, sender, plan.settings.policy, plan.namespace, plan.read_only)
        connectors.append(Connector(charge, target, bus, [each.name for each in DECIDERS]))
    return connectors
