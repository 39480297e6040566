"""get, explain and export on both buses: beside a running controller, and on trimmed logs."""

import asyncio
import json
import sqlite3
import subprocess
from contextlib import closing

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete

from podledger.bus.embedded import EmbeddedBus
from podledger.bus.packing import pack_records
from podledger.model.decisions import Decision
from podledger.model.records import unpack
from podledger.model.times import format_time
from podledger.processor import checkpoints
from podledger.processor.engine import Engine
from podledger.processor.loop import Processor
from podledger.testing.waits import until
from podledger.viewer import exports
from podledger.viewer.store import History
from tests.bus.support import DAY, entries, kafka_bus, kafka_settings, processing
from tests.e2e.controller import PODLEDGER
from tests.simulation.scenario import Scenario


async def podledger(*arguments):
    command = [*PODLEDGER, *map(str, arguments)]
    return await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)


async def story_once(test, *arguments):
    async def look():
        ran = await podledger("explain", *arguments, "-o", "json")
        return ran.returncode == 0 and test(story := json.loads(ran.stdout)) and story

    return await until(look, 90, f"the story of {arguments[0]}")


async def test_a_job_is_explained_across_a_kill_and_after_its_deletion(
    controllers, scope, bus_flags, jobs, kubelet
):
    flags = "--cluster", "test", "--listen", "127.0.0.1:0", "--set", "jobs.backoff.base=1s"
    controller = await controllers(*scope, *bus_flags, *flags).start().watching()
    state = "--state", controller.state
    await jobs.create("train", backoffLimit=1)
    [first] = await jobs.live_pods("train")
    first = await kubelet.start(first)
    await kubelet.evict(first)
    await kubelet.reap(first)
    [second] = await jobs.live_pods("train")
    await story_once(lambda story: story["firstFailure"], "job/train", *state)
    controller.kill()
    await controller.start().watching()
    await kubelet.finish(second, 3)
    await jobs.reaches("train", "Failed")
    await jobs.api.delete(jobs.path("train"), propagationPolicy="Background")

    story = await story_once(lambda story: story["deletedAt"], "job/train", *state)
    assert [each["outcome"] for each in story["attempts"]] == ["Disrupted", "Failed"]
    assert story["verdict"]["reason"] == "BackoffLimitExceeded"
    [listening] = (json.loads(each) for each in controller.log.splitlines() if "listening" in each)
    server = "--server", f"http://{listening['address']}"
    told = (await podledger("explain", "job/train", *server)).stdout
    assert f"{first['metadata']['name']} was evicted on node {first['spec']['nodeName']}" in told
    assert "By whom: eviction API" in told
    assert "Failed,Deleted" in (await podledger("get", "jobs", *server)).stdout
    with closing(sqlite3.connect(controller.state / "history.db")) as history:
        query = "SELECT count(*) FROM decisions WHERE topic = 'jobs/note-failure'"
        assert history.execute(query).fetchone() == (2,)

    exported = await podledger("export", *(bus_flags or state))
    assert "BackoffLimitExceeded" in [each.reason for each in replay(exported.stdout)["test"]]


def replay(export):
    """The decisions of each cluster."""
    assert exports.is_export(export.encode())
    engines, decisions = {}, {}
    for line in filter(None, map(exports.read_line, export.encode().splitlines())):
        engine = engines.get(line.cluster) or engines.setdefault(line.cluster, Engine())
        if isinstance(line, exports.ExportedRow):
            engine.load(line.kind, line.key, line.data)
            continue
        if line.cluster not in decisions:
            engine.restored()
        decisions.setdefault(line.cluster, []).extend(engine.apply(line.event).decisions)
    return decisions


def filed(folder):
    with History(folder, read_only=True) as history:
        query = "SELECT cluster, topic, at_ms, digest FROM decisions, subjects AS s"
        return sorted(history.database.execute(f"{query} WHERE s.id = subject"))


def simulated_epochs(seed):
    """The events of a simulated cluster whose connector restarts in the midst of its Jobs."""
    scenario, epochs = Scenario(seed, calm=True), {}

    def note(what, event=None, *_):
        if what == "event":
            epochs.setdefault(event.epoch, []).append(event)

    scenario.failure_rate = 0.7
    scenario.world.listeners.append(note)
    for at_ms in (12_000, 25_000, 50_000):
        scenario.world.after(at_ms, scenario.world.connect)
    scenario.run()
    return list(epochs.values())


class Log:
    """A bus with the real processor on it, and what `export` needs to reach it."""

    def __init__(self, bus, flags, cut_off):
        self.bus, self.flags, self.cut_off = bus, flags, cut_off

    async def append(self, cluster, events):
        first, *rest = pack_records(cluster, events[:3]) + pack_records(cluster, events[3:])
        await self.bus.append([first._replace(opens_epoch=True), *rest])

    async def decided(self, cluster):
        records = [entry.record for entry in await entries(self.bus, "decisions")]
        ours = [unpack(Decision, each.value) for each in records if each.cluster == cluster]
        return [decision for pack in ours for decision in pack]

    async def export(self, *flags):
        ran = await podledger("export", *self.flags, *flags)
        assert ran.returncode == 0, ran.stderr
        return ran


@pytest.fixture(params=["embedded", "kafka"])
async def log(request, tmp_path):
    if request.param == "embedded":
        async with EmbeddedBus(tmp_path, DAY) as bus:

            async def cut_off(entry):
                """Makes this event and all before it long expired."""
                with closing(sqlite3.connect(tmp_path / "ledger.db")) as ledger, ledger:
                    ledger.execute(
                        "UPDATE events SET stored_at_ms = 0 WHERE offset <= ?", entry[1:2]
                    )
                list(bus._ledger.trim(entry.partition, 1))

            yield Log(bus, ["--state", tmp_path], cut_off)
        return
    address, settings = request.getfixturevalue("broker").address, kafka_settings(partitions=1)

    async def cut_off(entry):
        admin = AIOKafkaAdminClient(bootstrap_servers=address)
        await admin.start()
        place = TopicPartition(f"{settings.prefix}-events", int(entry.partition))
        await admin.delete_records({place: RecordsToDelete(entry.offset + 1)})
        await admin.close()

    async with kafka_bus(address, settings, tmp_path) as bus:
        yield Log(bus, ["--kafka", address, "--set", f"kafka.prefix={settings.prefix}"], cut_off)


@pytest.mark.long
async def test_an_export_replays_to_the_decisions_that_were_made(log, monkeypatch, tmp_path):
    monkeypatch.setattr(checkpoints, "PART_BYTES", 2000)
    logs = {"east": simulated_epochs(1), "west": simulated_epochs(2)}
    async with processing(log.bus, Processor().fold):
        for number in range(4):
            for cluster, epochs in logs.items():
                await log.append(cluster, epochs[number])
        whole = replay((await log.export()).stdout)

        async def is_all_decided():
            return {cluster: await log.decided(cluster) for cluster in logs} == whole

        await until(is_all_decided, 90, "the processor to decide what the replay did")

    def from_epoch(number, cluster):
        names = {epoch[0].epoch for epoch in logs[cluster][number:]}
        return [decision for decision in whole[cluster] if decision.epoch in names]

    since = format_time(logs["east"][2][0].at_ms + 2000)
    recent = await log.export("--since", since, "--cluster", "east")
    assert (replay(recent.stdout), recent.stderr) == ({"east": from_epoch(2, "east")}, "")
    without_rows = "\n".join(each for each in recent.stdout.splitlines() if '"row":' not in each)
    assert replay(without_rows)["east"] != from_epoch(2, "east")

    east = [each for each in await entries(log.bus, "events") if each.record.cluster == "east"]
    await log.cut_off(east[1])
    trimmed = await log.export("--since", "2000-01-01T00:00:00Z")
    assert replay(trimmed.stdout) == {"east": from_epoch(1, "east"), "west": whole["west"]}
    assert "cluster east begins at" in trimmed.stderr

    (tmp_path / "export.jsonl").write_text(trimmed.stdout)
    replayed = await podledger("replay", tmp_path / "export.jsonl", "--state", tmp_path / "again")
    assert replayed.returncode == 0, replayed.stderr
    with History(tmp_path / "real") as history:
        history.add("east", from_epoch(1, "east"))
        history.add("west", whole["west"])
    assert filed(tmp_path / "again") == filed(tmp_path / "real") != []

    missing = await podledger("export", *log.flags, "--cluster", "eastt")
    assert (missing.returncode, missing.stdout) == (1, "") and "mean east?" in missing.stderr


async def test_an_export_creates_no_topics(kafka_flags):
    ran = await podledger("export", *kafka_flags)
    assert ran.returncode == 1 and "is kafka.prefix right?" in ran.stderr
