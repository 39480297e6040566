"""Creating our four topics, or checking the ones that are there."""

from __future__ import annotations

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

import structlog
from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from podledger.bus.interface import BusUnavailable
from podledger.bus.kafka.clients import Clients
from podledger.bus.kafka.settings import KafkaSettings
from podledger.bus.kafka.wire import MAX_MESSAGE_BYTES
from podledger.errors import Failure
from podledger.model.durations import to_ms

log = structlog.get_logger()

SETUP_TIMEOUT_S = 30
RETRY_S = 0.05
CHECK_EVERY_S, CONFIRM_AFTER_S = 20.0, 2.0
COMMAND_RETENTION = timedelta(hours=1)  # each has passed its deadline long before
HOUR_MS = 3_600_000


@dataclass(frozen=True)
class Topics:
    events: str
    commands: str
    decisions: str
    changelog: str
    partitions: int


async def ensure_topics(
    clients: Clients, settings: KafkaSettings, retention: timedelta, *, may_create: bool = True
) -> Topics:
    configs = _configs(settings.prefix, retention)
    events, commands, decisions, changelog = configs
    admin = clients.admin()
    try:
        with clients.explaining_errors(f"set up the topics {settings.prefix}-*"):
            async with asyncio.timeout(SETUP_TIMEOUT_S):
                await admin.start()
                if not may_create and (missing := configs.keys() - set(await admin.list_topics())):
                    raise Failure(f"Kafka has no topic {min(missing)}: is kafka.prefix right?")
                # Events go first, and the rest copy its count, so that racing processes agree.
                counts = await _ensure(admin, settings, {events: configs[events]}, None)
                counts = await _ensure(admin, settings, configs, counts[events])
                _check_counts(counts)
                await _check_configs(admin, configs)
    finally:
        await clients.close(admin.close())
    return Topics(events, commands, decisions, changelog, counts[events])


async def until_changed(clients: Clients, topics: Topics) -> Failure:
    """Waits until a topic is deleted or resized. The clients would take that for an outage."""
    suspicion = None
    while True:
        # Asked twice, because a broker that has just started may not know every topic yet.
        await asyncio.sleep(CONFIRM_AFTER_S if suspicion else CHECK_EVERY_S)
        change = None
        with suppress(BusUnavailable):
            change = await _find_change(clients, topics)
        if change and suspicion:
            return Failure(change)
        suspicion = change


async def _find_change(clients: Clients, topics: Topics) -> str | None:
    names = (topics.events, topics.commands, topics.decisions, topics.changelog)
    admin = clients.admin()
    try:
        with clients.explaining_errors("list its topics"):
            async with asyncio.timeout(SETUP_TIMEOUT_S):
                await admin.start()
                counts = await _partition_counts(admin, names)
    finally:
        await clients.close(admin.close())
    if missing := [name for name in names if name not in counts]:
        return (
            f"Kafka no longer has {', '.join(missing)}, or hides it from this user: "
            "restart, and podledger makes what is missing and syncs with each cluster"
        )
    for name, count in counts.items():
        if count != topics.partitions:
            return (
                f"the Kafka topic {name} had {topics.partitions} partitions and now has {count}: "
                "delete all four topics, or choose another kafka.prefix"
            )
    return None


async def _partition_counts(admin: AIOKafkaAdminClient, names: Collection[str]) -> dict[str, int]:
    # Asking by name would make a broker with auto.create.topics.enable create them its way.
    return {
        topic["topic"]: len(topic["partitions"])
        for topic in await admin.describe_topics()
        if topic["topic"] in names and topic["partitions"]
    }


def _configs(prefix: str, retention: timedelta) -> dict[str, dict[str, object]]:
    def stream(kept: timedelta) -> dict[str, object]:
        return {"cleanup.policy": "delete", "retention.ms": to_ms(kept), "segment.ms": 24 * HOUR_MS}

    # The segment being written is never compacted, and a restore has to read all of it.
    table = {"cleanup.policy": "compact", "segment.ms": 4 * HOUR_MS, "segment.bytes": 64 * 2**20}
    return {
        f"{prefix}-events": stream(retention),
        f"{prefix}-commands": stream(COMMAND_RETENTION),
        f"{prefix}-decisions": stream(retention),
        f"{prefix}-rows-changelog": table,
    }


async def _ensure(
    admin: AIOKafkaAdminClient,
    settings: KafkaSettings,
    configs: dict[str, dict[str, object]],
    partitions: int | None,
) -> dict[str, int]:
    """Each topic's partition count, once all of them exist."""
    asked = False
    while True:
        counts = await _partition_counts(admin, configs)
        missing = {name: config for name, config in configs.items() if name not in counts}
        if not missing:
            return counts
        if asked:
            await asyncio.sleep(RETRY_S)
        else:
            await _create(admin, missing, partitions or settings.partitions, settings.replication)
            asked = True


async def _create(
    admin: AIOKafkaAdminClient,
    configs: dict[str, dict[str, object]],
    partitions: int,
    replication: int | None,
) -> None:
    replication = replication or min(3, len((await admin.describe_cluster())["brokers"]))
    common = {
        "max.message.bytes": MAX_MESSAGE_BYTES,
        "min.insync.replicas": 2 if replication >= 3 else 1,
    }
    topics = [
        NewTopic(
            name,
            partitions,
            replication,
            topic_configs={key: str(value) for key, value in (config | common).items()},
        )
        for name, config in configs.items()
    ]
    for name, code, reason in (await admin.create_topics(topics)).topic_errors:
        kind = errors.for_code(code)
        if kind is errors.NoError:
            log.info("created topic", topic=name, partitions=partitions, replication=replication)
        elif kind is errors.TopicAuthorizationFailedError:
            raise Failure(
                f"the Kafka topic {name} is missing or hidden from this user, who may not create "
                "it: grant Describe on it if it exists, or else Create"
            )
        elif kind not in (errors.TopicAlreadyExistsError, errors.RequestTimedOutError):
            raise Failure(f"cannot create the Kafka topic {name}: {reason or kind.__name__}")


def _check_counts(counts: dict[str, int]) -> None:
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{name} has {count}" for name, count in sorted(counts.items()))
        raise Failure(
            f"the Kafka topics must have equally many partitions, but {listed}: "
            "delete all four, or choose another kafka.prefix"
        )


async def _check_configs(admin: AIOKafkaAdminClient, configs: dict[str, dict[str, object]]) -> None:
    wanted = [ConfigResource(ConfigResourceType.TOPIC, name) for name in configs]
    (response,) = await admin.describe_configs(wanted)
    for code, _, _, name, entries in response.resources:
        if code:
            log.warning("cannot check a topic", topic=name, cause=errors.for_code(code).__name__)
            continue
        found = {key: value for key, value, *_ in entries}
        policy = configs[name]["cleanup.policy"]
        if found.get("cleanup.policy", policy) != policy:
            raise Failure(
                f"the Kafka topic {name} has cleanup.policy={found['cleanup.policy']}, which "
                f"would lose records: set it to {policy}"
            )
        if int(found.get("max.message.bytes", MAX_MESSAGE_BYTES)) < MAX_MESSAGE_BYTES:
            raise Failure(
                f"the Kafka topic {name} has max.message.bytes={found['max.message.bytes']}: "
                f"raise it to {MAX_MESSAGE_BYTES}"
            )
