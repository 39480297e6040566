"""Puts the roles of `podledger run` together on one bus, in one process."""

from __future__ import annotations

import asyncio
import gc
import signal
from collections.abc import Collection, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass
from hashlib import blake2b

import structlog
import uvloop

from podledger.bus.embedded import EmbeddedBus
from podledger.bus.interface import Bus
from podledger.bus.tasks import Tasks
from podledger.connector.connector import Connector
from podledger.connector.epoch import Charge
from podledger.connector.kube.credentials import Target
from podledger.connector.supervisor import Supervisor
from podledger.listener import Address, health_routes, listening, metrics_route
from podledger.processor.engine import DECIDERS
from podledger.processor.loop import Processor
from podledger.readiness import Readiness
from podledger.settings import Settings
from podledger.state_folder import StateFolder
from podledger.telemetry import active
from podledger.viewer.role import run_viewer

ALLOCATIONS_A_COLLECTION = 50_000
log = structlog.get_logger()


@dataclass(frozen=True)
class Plan:
    settings: Settings
    roles: Collection[str]
    clusters: Mapping[str, Target]  # by name; empty without the connector role
    kafka: str | None
    namespace: str | None
    read_only: bool
    listen: Address | None = None


def run_until_signal(plan: Plan, folder: StateFolder) -> None:
    # What is imported stays for good, and views and rows make no cycles to look for.
    gc.freeze()
    gc.set_threshold(ALLOCATIONS_A_COLLECTION)
    uvloop.run(_run_until_signal(plan, folder))


async def _run_until_signal(plan: Plan, folder: StateFolder) -> None:
    work = asyncio.create_task(_run(plan, folder))
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, work.cancel)
    with suppress(asyncio.CancelledError):
        await work
    log.info("stopped")


async def _run(plan: Plan, folder: StateFolder) -> None:
    readiness = Readiness()
    # The port comes first: one that is taken stops us at once, and a slow bus fails no probe.
    async with _listen(plan, folder, readiness), _open_bus(plan, folder) as bus, Tasks() as tasks:
        partitions = plan.clusters if plan.kafka is None else ()
        processor = Processor(only=partitions) if "processor" in plan.roles else None
        connectors = _connectors(plan, folder, bus)
        _add_gauges(processor, connectors)
        readiness.processor, readiness.connectors, readiness.has_bus = processor, connectors, True
        if processor:
            tasks.start(bus.process(processor.fold))
        if connectors:
            tasks.start(Supervisor(connectors).run())
        if "viewer" in plan.roles:
            tasks.start(run_viewer(bus, folder.path, plan.settings))
        await tasks.until_failure()


def _listen(
    plan: Plan, folder: StateFolder, readiness: Readiness
) -> AbstractAsyncContextManager[object]:
    if plan.listen is None:
        return nullcontext()
    routes = health_routes(readiness.check)
    if active.meters:
        routes.append(metrics_route(active.meters.scrape))
    if "viewer" in plan.roles:
        from podledger.viewer import api
        from podledger.viewer.dashboard import server

        routes += api.routes(folder.path)
        routes += server.routes(folder.path, plan.settings.dashboard.trace_url)
    return listening(plan.listen, plan.settings.listen, routes)


def _add_gauges(processor: Processor | None, connectors: list[Connector]) -> None:
    if active.meters is None:
        return
    from podledger.telemetry.gauges import ProcessorMetrics, add_connector_gauges

    add_connector_gauges(active.meters, connectors)
    if processor:
        processor.observer = ProcessorMetrics(active.meters, processor)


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
