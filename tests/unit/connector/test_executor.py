import asyncio
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from podledger.bus.tasks import cancel
from podledger.connector import executor as module
from podledger.connector.complaints import QUIET_MS, Complaints
from podledger.connector.executor import MOST_AT_ONCE, MOST_FOR_ONE, Executor
from podledger.connector.kinds import JOB
from podledger.connector.kube.client import Unreachable
from podledger.model.commands import CreatePod
from podledger.model.events import Result
from tests.unit.connector.support import (
    HeldClient,
    Published,
    command,
    held_lease,
    new_watcher,
    raw_job,
    settle,
    watch,
)

CREATE = CreatePod(name="nightly-bcdfg", serial=1)


@pytest.fixture
async def rig(monkeypatch):
    monkeypatch.setattr(module, "DRAIN_S", 0)
    client, lease, results, watcher = (
        HeldClient(),
        held_lease(),
        Published(),
        new_watcher(Published()),
    )
    executor = Executor(client, lease, watcher, results)
    running = asyncio.create_task(executor.run())
    await settle()

    async def submit(*commands):
        for each in commands:
            executor.submit(each)
        await settle()

    yield SimpleNamespace(
        client=client, lease=lease, results=results, watcher=watcher, submit=submit, running=running
    )
    await cancel(running)


def many(job, count):
    return [command(job, number=number) for number in range(count)]


def jobs_of(calls):
    return [call.path.rpartition("/")[2].partition("-")[0] for call in calls]


async def test_a_job_whose_writes_hang_holds_up_no_other(rig):
    await rig.submit(*many("slow", 500))
    await rig.submit(command("quick"))

    assert jobs_of(rig.client.sent) == ["slow"] * MOST_FOR_ONE + ["quick"]


async def test_jobs_take_turns_and_every_command_gets_one_result(rig):
    await rig.submit(*many("a", 60), *many("b", 60), *many("c", 60))
    assert len(rig.client.waiting) == MOST_AT_ONCE

    while rig.client.waiting:
        assert len(rig.client.waiting) <= MOST_AT_ONCE
        await rig.client.answer()

    later = jobs_of(rig.client.sent)[MOST_AT_ONCE:][:30]
    assert [later.count(job) for job in "abc"] == [10, 10, 10]
    assert len({call.path for call in rig.client.sent}) == len(rig.results) == 180


async def test_one_job_alone_gets_through_a_queue_longer_than_its_share(rig):
    await rig.submit(*many("a", MOST_FOR_ONE))
    await rig.submit(*many("a", 50))
    while rig.client.waiting:
        assert len(rig.client.waiting) <= MOST_FOR_ONE
        await rig.client.answer()

    assert len(rig.results) == MOST_FOR_ONE + 50


@pytest.mark.parametrize(
    ("part", "name", "value", "why"),
    [
        ("client", "now_ms", command().deadline_ms + 1, "its deadline has passed"),
        ("lease", "held", False, "the Lease is not held"),
        ("lease", "paused", {"jobs"}, "the brake is on"),
        ("lease", "paused", {"all"}, "the brake is on"),  # whichever decider the command names
    ],
)
async def test_a_command_is_checked_when_its_turn_comes(rig, part, name, value, why):
    await rig.submit(*many("a", MOST_FOR_ONE + 1))
    setattr(getattr(rig, part), name, value)

    await rig.client.answer()

    assert len(rig.client.sent) == MOST_FOR_ONE
    assert (rig.results[-1].refusal, rig.results[-1].message) == ("NotSent", why)


async def test_the_brake_on_another_decider_stops_nothing(rig):
    rig.lease.paused = {"kubeflow"}
    await rig.submit(command())

    assert len(rig.client.sent) == 1


async def test_commands_past_the_limit_are_refused(rig, monkeypatch):
    monkeypatch.setattr(module, "MOST_QUEUED", 2)
    await rig.submit(*many("a", MOST_FOR_ONE + 3))

    assert [(each.command, each.refusal) for each in rig.results] == [(MOST_FOR_ONE + 2, "NotSent")]


async def test_no_write_outlives_an_end_that_is_cut_short(rig, monkeypatch):
    monkeypatch.setattr(module, "DRAIN_S", 3600)
    await rig.submit(*many("a", MOST_FOR_ONE + 5))
    rig.running.cancel()
    await settle()
    await rig.client.answer()
    assert [result.outcome for result in rig.results] == ["done"]

    rig.running.cancel()
    await settle()

    assert len(rig.client.sent) == MOST_FOR_ONE
    assert all(call.answer.cancelled() for call in rig.client.waiting)


@pytest.mark.parametrize("spec", [{"suspend": True}, {"managed": False}])
async def test_no_pod_is_made_for_a_job_that_is_suspended_or_not_ours(rig, spec):
    await watch(rig.watcher, JOB, ("ADDED", raw_job(1, **spec)))
    await rig.submit(command(action=CREATE))

    assert (rig.client.sent, rig.results[0].refusal) == ([], "NotSent")


@pytest.mark.parametrize(("maybe_sent", "outcome"), [(True, "unknown"), (False, "refused")])
async def test_a_create_that_may_have_landed_is_not_called_refused(rig, maybe_sent, outcome):
    await watch(rig.watcher, JOB, ("ADDED", raw_job(1)))
    await rig.submit(command(action=CREATE))

    rig.client.waiting[0].answer.set_exception(Unreachable("cut off", maybe_sent))
    await settle()

    assert rig.results[0].outcome == outcome


async def test_a_create_that_meets_its_own_name_keeps_it_though_the_brake_comes_on(rig):
    await watch(rig.watcher, JOB, ("ADDED", raw_job(1)))
    await rig.submit(command(action=CREATE))

    rig.lease.paused = {"jobs"}
    await rig.client.answer(409, {"reason": "AlreadyExists"})

    assert rig.results[0].outcome == "unknown"


async def test_a_refusal_is_logged_without_the_spec_that_it_quotes(rig):
    refusal = 'Pod "a-0" is invalid: spec: Forbidden: pod updates may not change fields'
    await rig.submit(command("a"))

    with capture_logs() as logs:
        await rig.client.answer(422, {"message": f'{refusal}\n@@ -9 +9 @@\n "Value": "hunter2"'})

    assert rig.results[0].message == refusal
    assert [(entry["command"], entry["why"]) for entry in logs] == [("release_pod", refusal)]


def test_each_sort_of_trouble_is_logged_once_a_minute():
    clock = SimpleNamespace(now_ms=0)
    complaints = Complaints(lambda: clock.now_ms)
    denied = Result(command=0, outcome="refused", refusal="Denied")

    with capture_logs() as logs:
        for clock.now_ms in (0, QUIET_MS - 1, QUIET_MS):
            complaints.consider(command(), Result(command=0, outcome="refused", refusal="Conflict"))
            complaints.consider(command(), denied)
            complaints.consider(command(action=CREATE), denied)

    assert [entry["command"] for entry in logs] == ["release_pod", "create_pod"] * 2
