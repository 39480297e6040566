import asyncio
import time

import pytest
import uvloop

from podledger.connector.kube import plugin


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
@pytest.mark.parametrize("turns", range(1, 6))
def test_a_plugin_cancelled_as_it_starts_is_ended_with_its_children(run, turns):
    command = ["/bin/sh", "-c", "sleep 600; true"]

    async def cancel_early():
        task = asyncio.create_task(plugin._run(command, {"PATH": "/usr/bin:/bin"}))
        for _ in range(turns):
            await asyncio.sleep(0)
        time.sleep(0.05)  # the shell forks while the loop stands still
        task.cancel()
        await asyncio.wait([task], timeout=20)
        return task.cancelled()

    assert run(cancel_early())


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_its_status_and_both_outputs_are_read(run):
    command = ["/bin/sh", "-c", "echo out; echo err >&2; exit 3"]

    assert run(plugin._run(command, {})) == (3, b"out\n", b"err\n")
