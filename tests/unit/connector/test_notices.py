import asyncio
from types import SimpleNamespace

import pytest

from podledger.bus.tasks import cancel
from podledger.connector.notices import BURST, MOST_QUEUED, REFILL_MS, Notices
from podledger.model.commands import Notice
from tests.unit.connector.support import HeldClient, held_lease, job_ref, settle


@pytest.fixture
async def rig():
    client, lease = HeldClient(), held_lease()
    notices = Notices(client, lease)
    running = asyncio.create_task(notices.run())

    def submit(reason, job="nightly"):
        subject = job_ref(job)
        notices.submit(
            Notice(
                epoch="e", decider="jobs", subject=subject, warning=False, reason=reason, message=""
            )
        )

    async def recorded():
        await settle()
        while client.waiting:
            await client.answer(201)
        return [call.body["reason"] for call in client.sent]

    yield SimpleNamespace(client=client, lease=lease, submit=submit, recorded=recorded)
    await cancel(running)


async def test_each_object_and_reason_has_a_budget_that_refills(rig):
    for _ in range(100):
        rig.submit("SuccessfulCreate")
    rig.submit("Completed")
    rig.client.now_ms += REFILL_MS
    rig.submit("SuccessfulCreate")
    rig.submit("SuccessfulCreate")

    assert await rig.recorded() == ["SuccessfulCreate"] * BURST + ["Completed", "SuccessfulCreate"]


async def test_the_routine_events_of_many_jobs_leave_room_for_a_verdict(rig):
    for number in range(MOST_QUEUED):
        rig.submit("SuccessfulCreate", f"job-{number}")
    rig.submit("BackoffLimitExceeded")

    assert (await rig.recorded())[-1] == "BackoffLimitExceeded"


async def test_the_brake_stops_events(rig):
    rig.lease.paused = {"jobs"}
    rig.submit("Completed")

    assert await rig.recorded() == []
