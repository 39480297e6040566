"""The dashboard of a real `podledger run`."""

import re

import aiohttp

from podledger.testing.waits import until
from podledger.viewer.past import open_past


async def test_it_shows_a_retry_and_hears_from_the_cluster(controllers, scope, jobs, kubelet):
    flags = "--listen", "127.0.0.1:0", "--set", "jobs.backoff.base=1s"
    controller = await controllers(*scope, *flags).start().watching()
    address = re.search(r'"address": ?"([^"]+)"', controller.log)[1]

    async def shows(path, *words):
        async with aiohttp.request("GET", f"http://{address}{path}") as answer:
            text = await answer.text()
        return all(each in text for each in words)

    def has_pulse():
        with open_past(controller.state, None, None) as past:
            return past.all("SELECT * FROM pulses")

    await jobs.create("train")
    [pod] = await jobs.live_pods("train")
    await kubelet.finish(await kubelet.start(pod), 3)
    name = pod["metadata"]["name"]
    await until(lambda: shows("/explain/job/train", name, "exit 3"), 90, "the failed attempt")
    await until(lambda: shows("/workloads?state=Running", ">train<", "1 failed"), 90, "the retry")
    await until(has_pulse, 90, "a pulse")
    assert await shows("/", ">Live</span>")
