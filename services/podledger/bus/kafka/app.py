"""The processor's Faust app.

Faust runs the group, assigns each events partition together with its changelog partition, and
drives the agent and the table's life cycle. Restoring and committing are left to our own store,
because Faust's lose data: see docs/kafka.md.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Mapping, Set
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import faust
import mode
from aiokafka.errors import KafkaError
from faust.assignor import PartitionAssignor
from faust.auth import OAuthCredentials, SASLCredentials, SSLCredentials
from faust.stores import STORES, memory
from faust.tables import TableManager
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from mode.threads import WorkerThread

from podledger.bus.kafka.clients import CLOSE_WAIT_S, describe
from podledger.bus.kafka.log import Log
from podledger.bus.kafka.owners import Fold, Owners
from podledger.bus.kafka.security import Security
from podledger.bus.kafka.settings import KafkaSettings
from podledger.bus.limits import MAX_BATCH_BYTES, MAX_BATCH_RECORDS
from podledger.bus.tasks import Tasks
from podledger.errors import Failure

TABLE = "rows"
HEARTBEATS_PER_SESSION = 6
SEEK_TIMEOUT_S = 5.0
BOOT_WAIT_S = 5.0
HELD_CHECK_S = 0.02
# A service logs under its module's name unless told otherwise.
FAUST_LOG = logging.getLogger("faust.podledger")


async def run_processor(
    kafka: Log, settings: KafkaSettings, datadir: Path, instance: str | None, fold: Fold
) -> None:
    app = _make_app(kafka, settings, datadir, instance)
    async with Tasks() as tasks:
        source = _Source(app, kafka.topics.events)
        owners = Owners(kafka, source, tasks, fold, app.conf.id, app.conf.broker_heartbeat_interval)
        _wire(app, kafka, owners)
        serving = tasks.start(_serve(app, kafka.clients.hosts))
        try:
            await tasks.until_failure()
        finally:
            try:
                await owners.stop()
            finally:
                await _stop(app, serving)


async def _stop(app: faust.App, serving: asyncio.Task[None]) -> None:
    # Stopped while its services are starting, Faust goes on to start the rest and leaves them.
    with suppress(TimeoutError):
        async with asyncio.timeout(BOOT_WAIT_S):
            while not serving.done() and not cast(_TableManager, app.tables).booted:
                await asyncio.sleep(0.01)
    await app.stop()


async def _serve(app: faust.App, hosts: str) -> None:
    try:
        await app.start()
        await app.wait_until_stopped()
        reason = app.crash_reason  # a crash raises nothing
    except (KafkaError, OSError) as error:
        reason = error
    cause = describe(reason) if reason else "it was stopped"
    raise Failure(f"the processor cannot go on with Kafka at {hosts}: {cause}") from reason


def _make_app(
    kafka: Log, settings: KafkaSettings, datadir: Path, instance: str | None
) -> faust.App:
    session_s = settings.session_timeout.total_seconds()
    app = faust.App(
        f"{settings.prefix}-processor",
        loop=asyncio.get_running_loop(),
        env_prefix="PODLEDGER_FAUST",  # or a stray BROKER_URL would override what we say here
        broker=[f"kafka://{address}" for address in kafka.clients.addresses],
        broker_credentials=_credentials(kafka.clients.security),
        broker_client_id="podledger",
        broker_session_timeout=session_s,
        broker_heartbeat_interval=session_s / HEARTBEATS_PER_SESSION,
        broker_rebalance_timeout=max(30, 2 * session_s),
        broker_request_timeout=max(40, 3 * session_s),
        broker_max_poll_records=MAX_BATCH_RECORDS,
        # Under another count it must be a new member, or it would be given its old share.
        consumer_group_instance_id=instance and f"{instance}-of-{kafka.topics.partitions}",
        consumer_auto_offset_reset="earliest",
        consumer_max_fetch_size=MAX_BATCH_BYTES,
        # A static member gets its last run's assignment, and Faust asserts that this is the same.
        canonical_url="podledger://processor",
        key_serializer="raw",
        value_serializer="raw",
        agent_supervisor=mode.CrashingSupervisor,
        stream_buffer_maxsize=2 * MAX_BATCH_RECORDS,
        stream_wait_empty=False,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        topic_partitions=kafka.topics.partitions,
        web_enabled=False,
        datadir=datadir,
        PartitionAssignor=_Assignor,
        TableManager=_TableManager,
    )
    app.boot_strategy.enable_kafka_producer = False  # all writing is ours
    app.finalize()
    app.transport = _Transport(app.conf.broker_consumer, app)
    return app


def _credentials(security: Security) -> Any:
    # SASL credentials without a context of their own would connect in plain text.
    if security.tokens:
        return OAuthCredentials(oauth_cb=security.tokens, ssl_context=security.context)
    if security.mechanism:
        return SASLCredentials(
            username=security.username,
            password=security.password,
            mechanism=security.mechanism,
            ssl_context=security.context,
        )
    return SSLCredentials(security.context) if security.context else None


def _wire(app: faust.App, kafka: Log, owners: Owners) -> None:
    raw: dict[str, Any] = {"key_type": bytes, "value_type": bytes}
    # Our transactions write the group's offset. Faust's acknowledgements would put it ahead of
    # the position, and after a seek forwards they pile up in memory for good.
    topic: dict[str, Any] = {**raw, "acks": False, "allow_empty": True}
    STORES.aliases["podledger"] = f"{__name__}:{_Store.__name__}"
    app.Table(
        TABLE,
        **raw,
        store="podledger://changelog",  # a URL with no host counts as none, and means memory
        changelog_topic=app.topic(kafka.topics.changelog, **topic),
        options={"owners": owners},
    )

    @app.agent(app.topic(kafka.topics.events, **topic), name="events")
    async def queue_events(stream: Any) -> None:
        async for event in stream.events():
            await owners.offer(event.message)

    async def suspend(*_: object, **__: object) -> None:
        await owners.suspend()

    app.on_partitions_revoked.connect(suspend)


class _Store(memory.Store):  # type: ignore[type-arg]
    """Holds nothing itself: each partition's rows are restored straight into its fold."""

    logger = FAUST_LOG

    @property
    def _owners(self) -> Owners:
        assert self.options is not None
        owners: Owners = self.options["owners"]
        return owners

    async def on_rebalance(
        self, assigned: Set[TP], revoked: Set[TP], newly_assigned: Set[TP], generation_id: int = 0
    ) -> None:
        await self._owners.assign({place.partition for place in assigned}, generation_id)

    async def on_recovery_completed(self, active_tps: Set[TP], standby_tps: Set[TP]) -> None:
        self._owners.resume()

    def persisted_offset(self, tp: TP) -> int:
        return self._owners.barrier(tp.partition)


class _Assignor(PartitionAssignor):
    """Shares out every partition of both topics, even while one of them is missing.

    A processor that restarts is given its last share with no rebalance. Had that been made
    without a topic, nobody would read the new one.
    """

    def assign(self, cluster: Any, member_metadata: Any) -> Any:
        partitions = set(range(self.app.conf.topic_partitions))
        whole: Any = SimpleNamespace(partitions_for_topic=lambda _: partitions)
        return super().assign(whole, member_metadata)


class _DaemonThread(WorkerThread):
    """Holds nothing that must be saved, so it may never keep the process from exiting."""

    def start(self) -> None:
        self.daemon = True
        super().start()


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    logger = FAUST_LOG
    Worker = _DaemonThread

    async def on_thread_stop(self) -> None:
        # With the broker away aiokafka's `stop` hangs, or raises CancelledError, and Faust would
        # then wait a minute for this thread. The thread cancels whatever is left as it ends.
        await asyncio.wait([asyncio.create_task(super().on_thread_stop())], timeout=CLOSE_WAIT_S)


class _Consumer(driver.Consumer):
    """Tells Faust's recovery that the changelog ends at the barrier, so it has nothing to read.

    Asking the broker instead would queue each question behind a fetch that waits 1.5 s.
    """

    logger = FAUST_LOG

    held: Set[TP] = frozenset()  # those whose inbox is full

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        """Faust's own pause would throw away what it has fetched, and cost a seek."""
        if not (self.held and active_partitions):
            return await super()._getmany(active_partitions, timeout)
        if wanted := active_partitions - self.held:
            return await super()._getmany(wanted, HELD_CHECK_S)
        return await asyncio.sleep(HELD_CHECK_S, {})

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def highwaters(self, *partitions: TP) -> Mapping[TP, int]:
        table = self.app.tables[TABLE]
        return {place: (table.persisted_offset(place) or 0) + 1 for place in partitions}

    async def earliest_offsets(self, *partitions: TP) -> Mapping[TP, int]:
        return dict.fromkeys(partitions, 0)


class _Transport(driver.Transport):
    Consumer = _Consumer


class _TableManager(TableManager):
    logger = FAUST_LOG
    booted = False  # this is the last service that the app starts

    async def on_started(self) -> None:
        self.booted = True

    async def sleep(self, *_: Any, **__: Any) -> None:
        """Faust waits a second at start-up for tables declared late. We have none."""


class _Source:
    def __init__(self, app: faust.App, topic: str) -> None:
        self._app = app
        self._topic = topic

    def highwater(self, partition: int) -> int | None:
        if self._app.rebalancing:
            return None
        # The assignment belongs to another thread, and aiokafka asserts that we are in it.
        with suppress(AssertionError, AttributeError, KafkaError):
            return self._app.consumer.highwater(TP(self._topic, partition))
        return None

    def hold(self, partition: int, is_held: bool) -> None:
        consumer, place = cast(_Consumer, self._app.consumer), {TP(self._topic, partition)}
        consumer.held = consumer.held | place if is_held else consumer.held - place

    async def seek(self, partition: int, offset: int) -> None:
        if self._app.rebalancing:
            return
        consumer, place = self._app.consumer, TP(self._topic, partition)
        # While Faust hands on an older fetch it notes each offset as read, and would then drop
        # what the seek brings as a repeat. Paused, it discards that fetch instead.
        consumer.pause_partitions([place])
        try:
            with suppress(AssertionError, KafkaError, TimeoutError):
                async with asyncio.timeout(SEEK_TIMEOUT_S):
                    await consumer.seek_wait({place: offset})  # `seek` is not thread-safe
        finally:
            consumer.resume_partitions([place])
