"""The faults that only Kafka, and roles apart, can suffer."""

import asyncio
import secrets
from contextlib import asynccontextmanager
from functools import partial

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from tests.chaos import manifests
from tests.chaos.faults import Missed, bitten, delicate_write, disk_full, fault, kill, paused
from tests.chaos.fleet import PARTITIONS

HOUR_S = 3600
TOPICS = ("events", "commands", "decisions", "rows-changelog")


async def kill_processor(stage, chance):
    owner = await stage.owner()
    await delicate_write(stage, chance)
    kill(owner)
    owner.start()
    await bitten(lambda: owner.partitions is not None, "it to join again")
    return f"{owner.name} died with the cluster's partition, and joined again"


async def lose_processor(stage, chance):
    owner = await stage.owner()
    await delicate_write(stage, chance)
    kill(owner)
    try:
        heir = await bitten(stage.owner(), "another processor to take over")
    finally:
        await stage.fleet.add("processor")
    return f"{owner.name} died for good; {heir.name} took over"


async def pause_processor(stage, chance):
    owner = await stage.owner()
    [other] = [each for each in stage.fleet.of("processor") if each is not owner]
    await delicate_write(stage, chance)
    run, joins = owner.server, owner.log.count("partitions assigned")
    with paused(owner):
        await bitten(lambda: other.folds_the_cluster, "another processor to take over")
        await bitten(stage.pod_created(), "the other processor to work")
    await bitten(
        lambda: not run.alive or run.output().count(b"partitions assigned") > joins,
        "the sleeper to notice",
    )
    return f"{other.name} took over; {owner.name} woke and {'rejoined' if run.alive else 'exited'}"


async def scale_processors(stage, chance):
    """From two to one, then three, one, and two again. Each step down takes the owner away."""
    owners = []
    for count in (1, 3, 1, 2):
        while len(stage.fleet.of("processor")) < count:
            await stage.fleet.add("processor")
        owner = await stage.owner()
        surplus = sorted(stage.fleet.of("processor"), key=lambda each: each is owner)[count:]
        for member in surplus:
            member.is_wanted = False
            member.server.process.terminate()
        owners.append((await stage.owner()).name)
    return f"the cluster's partition was with {', '.join(owners)}"


async def kill_viewer(stage, chance):
    [viewer] = stage.fleet.of("viewer")
    await bitten((viewer.state / "history.db").exists, "a history")
    await delicate_write(stage, chance)
    kill(viewer)
    viewer.start()
    return f"{viewer.name} died while decisions were coming"


async def fill_viewers_disk(stage, chance):
    [viewer] = stage.fleet.of("viewer")
    await bitten((viewer.state / "history.db").exists, "a history")
    complaints = viewer.log.count("is not being kept")
    with disk_full(viewer):
        await bitten(lambda: viewer.log.count("is not being kept") > complaints, "a complaint")
    return f"{viewer.name} said that it could not keep the history"


async def kill_broker(stage, chance):
    await delicate_write(stage, chance)
    stage.broker.kill()
    old_bytes = stage.broker.log.stat().st_size
    await asyncio.sleep(down_s := chance.choice([0, 0, 12]))
    await asyncio.to_thread(stage.broker.start)
    if b"no clean shutdown file" not in stage.broker.log.read_bytes()[old_bytes:]:
        raise Missed("the broker found nothing to recover")
    return f"killed, and started after {down_s} s; it recovered its logs"


async def fall_an_hour_behind(stage, chance):
    """Events queue for stopped processors, and then the API server's time leaps by an hour."""
    await stage.owner()
    async with _following_events(stage) as heard:
        with paused(*stage.fleet.of("processor")):
            name = f"backlog-{secrets.token_hex(3)}"
            job = manifests.job(name, None, 0, completions=1, parallelism=1)
            path = await stage.workloads.create(job)
            await bitten(heard(name), "the Job to reach the bus")
            await asyncio.sleep(chance.uniform(1, 4))
            stage.proxy.ahead_s += HOUR_S
            for _ in range(2):  # the second renewal shows that the first one's Date was read
                await bitten(stage.leader(), "the connector to learn the time")
        try:
            await bitten(heard("its deadline has passed"), "a stale command to be refused")
        finally:
            await stage.api.delete(path)
    return "the connector refused commands that were an hour old"


async def delete_topics(names, stage, chance):
    """If the processors restart first, they make the topics anew before a connector notices."""
    topics, is_rushed = {f"podledger-{name}" for name in names}, chance.random() < 0.7
    await delicate_write(stage, chance)
    admin = AIOKafkaAdminClient(bootstrap_servers=stage.broker.address)
    await admin.start()

    async def present():
        await asyncio.sleep(0.2)
        return topics & set(await admin.list_topics())

    async def are_back():
        return await present() == topics

    try:
        answer = await admin.delete_topics(sorted(topics))
        if any(code for _, code in answer.topic_error_codes):
            raise Missed(f"the broker answered {answer.topic_error_codes}")
        await present()
        for processor in stage.fleet.of("processor") if is_rushed else ():
            processor.start()
        await bitten(are_back, "podledger to make the topics anew")
    finally:
        await admin.close()
    return f"made anew after {'the processors were restarted' if is_rushed else 'it was noticed'}"


@asynccontextmanager
async def _following_events(stage):
    places = [TopicPartition("podledger-events", index) for index in range(PARTITIONS)]
    async with AIOKafkaConsumer(bootstrap_servers=stage.broker.address) as consumer:
        consumer.assign(places)
        await consumer.seek_to_end()

        async def heard(text):
            while text.encode() not in (await consumer.getone()).value:
                pass

        yield heard


ON_KAFKA = (
    fault("kill-processor", kill_processor, "processors", 2),
    fault("lose-processor", lose_processor, "processors"),
    fault("pause-processor", pause_processor, "processors"),
    fault("scale-processors", scale_processors, "processors"),
    fault("kill-viewer", kill_viewer, "viewer"),
    fault("full-disk", fill_viewers_disk, "viewer"),
    fault("kill-broker", kill_broker, "broker"),
    fault("hour-behind", fall_an_hour_behind, "processors broker leader api watches throttle"),
    fault("delete-topics", partial(delete_topics, TOPICS), "processors broker viewer"),
    *(
        fault(f"delete-{name}", partial(delete_topics, [name]), "processors broker viewer")
        for name in TOPICS
    ),
)
