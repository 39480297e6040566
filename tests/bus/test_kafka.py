"""Topics, losses and changes of owner, on a real broker."""

import asyncio
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic, RecordsToDelete

from podledger.bus.interface import BusUnavailable
from podledger.bus.kafka import reach, topics
from podledger.bus.kafka.owners import Owners
from podledger.bus.kafka.wire import MAX_MESSAGE_BYTES, partition_of
from podledger.errors import BadInput, Failure
from podledger.testing.processes import free_port
from tests.bus.support import (
    Recorder,
    events,
    faust_threads,
    kafka_bus,
    kafka_settings,
    processing,
    stored,
    until,
)

TOPICS = ("events", "commands", "decisions", "rows-changelog")


@pytest.fixture
def settings():
    return kafka_settings(partitions=1, session_timeout="3s")


@pytest.fixture
def open_bus(broker, settings, tmp_path):
    return lambda: kafka_bus(broker.address, settings, tmp_path)


@pytest.fixture
async def admin(broker):
    admin = AIOKafkaAdminClient(bootstrap_servers=broker.address)
    await admin.start()
    yield admin
    await admin.close()


async def fold_all(bus, values):
    async with processing(bus, Recorder()) as fold:
        await bus.append(events("a", values))
        await until(lambda: events("a", values)[-1] in fold.committed)
    return fold


def test_only_a_processor_loads_faust():
    check = (
        "import sys, podledger.bus.kafka.settings; assert 'aiokafka' not in sys.modules;"
        "import podledger.bus.kafka.bus; assert 'faust' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_the_partition_of_a_cluster_never_changes():
    assert [partition_of(name, 256) for name in ("a", "b", "d")] == [0x43, 0xF9, 0xCC]


@pytest.mark.parametrize("hosts", ["", "a:b", "a:70000", "a:1,,b:2", "kafka://u:secret@a:1"])
def test_a_bad_address_is_refused(hosts, settings, tmp_path):
    with pytest.raises(BadInput, match=r"^--kafka: address \d is not HOST:PORT"):
        kafka_bus(hosts, settings, tmp_path)


async def test_a_broker_that_stays_down_is_one_failure(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(reach, "START_WAIT_S", 0.5)
    with pytest.raises(Failure, match=r"cannot reach Kafka at 127.0.0.1:.*connection refused"):
        async with kafka_bus(f"127.0.0.1:{free_port()}", settings, tmp_path):
            pass


async def test_processes_that_start_together_agree_on_the_topics(broker, settings, tmp_path, admin):
    async def start(partitions):
        wish = settings.model_copy(update={"partitions": partitions})
        async with kafka_bus(broker.address, wish, tmp_path) as bus:
            await bus.append(events("a", [1]))

    await asyncio.gather(*map(start, (1, 2, 3)))
    topics = await admin.describe_topics([f"{settings.prefix}-{name}" for name in TOPICS])
    assert {len(topic["partitions"]) for topic in topics} in ({1}, {2}, {3})


@pytest.mark.parametrize(
    ("name", "partitions", "config", "message"),
    [
        ("commands", 2, {}, "equally many partitions"),
        ("events", 1, {"cleanup.policy": "compact"}, "set it to delete"),
        ("rows-changelog", 1, {"cleanup.policy": "compact,delete"}, "set it to compact"),
        ("decisions", 1, {"max.message.bytes": "1000000"}, "raise it to"),
    ],
)
async def test_an_unfit_topic_is_refused(
    open_bus, settings, admin, name, partitions, config, message
):
    config = {"max.message.bytes": str(MAX_MESSAGE_BYTES), **config}
    await admin.create_topics([NewTopic(f"{settings.prefix}-{name}", partitions, 1, None, config)])
    with pytest.raises(Failure, match=message):
        async with open_bus():
            pass


async def test_added_partitions_are_noticed(open_bus, settings, admin):
    async with open_bus() as bus:
        await fold_all(bus, [1])
    names = [f"{settings.prefix}-{name}" for name in TOPICS]
    await admin.create_partitions({name: NewPartitions(2) for name in names})

    async def grown():
        return all(len(topic["partitions"]) == 2 for topic in await admin.describe_topics(names))

    await until(grown)
    async with open_bus() as bus:
        with pytest.raises(Failure, match="had 1 partitions and now has 2"):
            await bus.process(Recorder())


async def test_events_lost_to_retention_are_reported(open_bus, settings, admin):
    async with open_bus() as bus:
        await fold_all(bus, [0])
        await bus.append(events("a", [1, 2, 3]))
        place = TopicPartition(f"{settings.prefix}-events", 0)
        await admin.delete_records({place: RecordsToDelete(3)})
        fold = await fold_all(bus, [4])
    assert (fold.committed, fold.losses) == (events("a", [3, 4]), 1)


async def test_a_reset_log_is_reported_and_read_from_its_start(open_bus, settings, admin):
    async with open_bus() as bus:
        await fold_all(bus, range(10))
    await admin.delete_topics([f"{settings.prefix}-events"])

    async def gone():
        return f"{settings.prefix}-events" not in await admin.list_topics()

    await until(gone)
    async with open_bus() as bus:
        fold = await fold_all(bus, ["new"])
    assert (fold.committed, fold.losses, len(fold.restored)) == (events("a", ["new"]), 1, 10)


@pytest.mark.parametrize(("deleted", "partitions"), [(TOPICS[:1], 1), (TOPICS, 2)])
async def test_a_restart_never_gets_back_a_share_of_topics_that_are_gone(
    broker, tmp_path, admin, monkeypatch, deleted, partitions
):
    """A member that rejoins within its session is handed its last assignment, unexamined."""
    settings = kafka_settings(partitions=1, session_timeout="12s")
    generations, assign = [], Owners.assign

    async def noting(owners, assigned, generation):
        await assign(owners, assigned, generation)
        generations.append(generation)

    monkeypatch.setattr(Owners, "assign", noting)
    monkeypatch.setattr(topics, "CHECK_EVERY_S", 600)
    async with (
        kafka_bus(broker.address, settings, tmp_path) as bus,
        processing(bus, Recorder()) as fold,
    ):
        await bus.append(events("a", range(10)))
        await until(lambda: len(fold.committed) == 10)
        before = len(generations)
        await admin.delete_topics([f"{settings.prefix}-{name}" for name in deleted])
        await until(lambda: len(generations) > before)

    settings = settings.model_copy(update={"partitions": partitions})
    async with (
        kafka_bus(broker.address, settings, tmp_path) as bus,
        processing(bus, Recorder()) as fold,
    ):
        await bus.append(events("a", ["new"]) + events("d", ["new"]))  # apart, if there are two
        await until(lambda: len(fold.committed) == 2)


async def test_a_topic_deleted_while_in_use_is_named(open_bus, settings, admin, monkeypatch):
    monkeypatch.setattr(topics, "CHECK_EVERY_S", 0.2)
    monkeypatch.setattr(topics, "CONFIRM_AFTER_S", 0.2)
    message = f"no longer has {settings.prefix}-commands"
    async with open_bus() as bus:
        with pytest.raises(Failure, match=message):
            async with processing(bus, Recorder()) as fold:
                await bus.append(events("a", [1]))
                await until(lambda: fold.committed)
                await admin.delete_topics([f"{settings.prefix}-commands"])
                await until(lambda: False)
        with pytest.raises(Failure, match=message):
            await bus.append(events("a", [2]))


async def test_a_changelog_made_anew_while_in_use_gets_no_position(open_bus, settings, admin):
    changelog = f"{settings.prefix}-rows-changelog"

    async def gone():
        return changelog not in await admin.list_topics()

    async with open_bus() as bus:
        with pytest.raises(Failure, match="was deleted or reset while in use"):
            async with processing(bus, Recorder()) as fold:
                await bus.append(events("a", [1]))
                await until(lambda: fold.committed)
                await admin.delete_topics([changelog])
                await until(gone)
                async with open_bus() as restarted:
                    await restarted.append(events("a", [2]))
                await until(lambda: len(fold.committed) > 1)
        fold = await fold_all(bus, [3])
    assert fold.committed == events("a", [1, 2, 3])


async def test_records_that_the_stream_skips_are_fetched_again(open_bus, monkeypatch):
    to_skip, offer = {5, 19}, Owners.offer

    async def lossy(owners, message):
        if message.offset in to_skip and message.offset == min(to_skip):
            to_skip.remove(message.offset)
        else:
            await offer(owners, message)

    monkeypatch.setattr(Owners, "offer", lossy)
    async with open_bus() as bus, processing(bus, Recorder()) as fold:
        await bus.append(events("a", range(10)))  # with a hole
        await until(lambda: len(fold.committed) >= 10)
        await bus.append(events("a", range(10, 20)))  # short of its end
        await until(lambda: len(fold.committed) >= 20)
    assert (fold.committed, fold.losses, to_skip) == (events("a", range(20)), 0, set())


async def test_a_failed_commit_restores_afresh(open_bus, monkeypatch):
    commit = AIOKafkaProducer.commit_transaction

    async def fail_once(producer):
        monkeypatch.setattr(AIOKafkaProducer, "commit_transaction", commit)
        raise BusUnavailable("lost")

    async with open_bus() as bus, processing(bus, Recorder()) as fold:
        await bus.append(events("a", [1]))
        await until(lambda: fold.committed)
        monkeypatch.setattr(AIOKafkaProducer, "commit_transaction", fail_once)
        await bus.append(events("a", [2]))
        await until(lambda: len(fold.committed) == 2)
        assert [key.uid for key, _ in fold.restored] == ["1"]
        assert await stored(bus, "decisions", 2) == events("a", [1, 2])


async def test_a_fenced_processor_writes_nothing_and_stops(open_bus, broker, settings):
    async with open_bus() as bus:
        with pytest.raises(Failure, match="another processor has taken over partition 0"):
            async with processing(bus, Recorder()) as fold:
                await bus.append(events("a", [1]))
                await until(lambda: fold.committed)
                async with AIOKafkaProducer(
                    bootstrap_servers=broker.address,
                    transactional_id=f"{settings.prefix}-processor-0",
                ):
                    await bus.append(events("a", [2]))
                await until(lambda: len(fold.committed) == 2)
        assert await stored(bus, "decisions", 1) == events("a", [1])


async def test_a_processor_that_is_waiting_to_join_can_be_stopped(broker, tmp_path):
    settings = kafka_settings(session_timeout="60s")
    async with kafka_bus(broker.address, settings, tmp_path, "gone") as bus:
        await fold_all(bus, [1])
    async with kafka_bus(broker.address, settings, tmp_path, "new") as bus:
        await bus.append(events("a", [2]))
        for wait_s in (0.005, 0.02, 1):
            async with processing(bus, Recorder()) as fold:
                await asyncio.sleep(wait_s)
            assert (fold.committed, faust_threads()) == ([], [])


async def test_kills_and_rebalances_lose_and_double_nothing(broker, tmp_path):
    settings = kafka_settings(partitions=4, session_timeout="3s")
    clusters, sent = "abde", 0
    assert len({partition_of(cluster, 4) for cluster in clusters}) == 4

    async def at_work(instance):
        arguments = [broker.address, settings.model_dump_json(), tmp_path, instance]
        output = tmp_path / f"{instance}-{sent}.log"
        process = subprocess.Popen(
            [sys.executable, "-m", "tests.bus.counter", *arguments],
            cwd=Path(__file__).parents[2],
            stdout=cleanup.enter_context(output.open("w")),
        )
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)
        await until(lambda: "restored" in output.read_text() or process.poll() is not None)
        goal = sent + 100
        await until(lambda: sent >= goal)
        return process

    async def feed():
        nonlocal sent
        while feeding:
            numbers = range(sent + 1, sent + 4)
            await bus.append([record for name in clusters for record in events(name, numbers)])
            sent += 3
            await asyncio.sleep(0.02)

    with ExitStack() as cleanup:
        async with kafka_bus(broker.address, settings, tmp_path) as bus:
            feeding, feeder = True, asyncio.create_task(feed())
            (await at_work("one")).kill()
            one = await at_work("one")  # takes its own place back
            two = await at_work("two")  # takes half
            one.kill()  # and, after the session timeout, the rest
            (await at_work("three")).kill()
            feeding = False
            await feeder
            decisions = await stored(bus, "decisions", 4 * sent)
            assert two.poll() is None
    for cluster in clusters:
        expected = [b"%d is number %d" % (n, n) for n in range(1, sent + 1)]
        assert [record.value for record in decisions if record.cluster == cluster] == expected
