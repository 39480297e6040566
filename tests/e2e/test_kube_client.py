import asyncio
import time

import pytest

from podledger.connector.kube import watch as watch_module
from podledger.connector.kube.watch import Expired, Refused, Unreachable, Watch, list_pages
from podledger.connector.lease import Lease
from podledger.testing.control_plane import ControlPlane
from podledger.testing.waits import until
from tests.unit.kube.support import client_of


@pytest.fixture
async def client(plane):
    async with client_of(plane.kubeconfig) as client:
        yield client


@pytest.fixture
def maps(namespace):
    return f"/api/v1/namespaces/{namespace}/configmaps"


async def test_answers_and_the_time(client, maps):
    body = {"metadata": {"name": "a"}}
    assert (await client.request("POST", maps, body)).body["metadata"]["name"] == "a"
    again = await client.request("POST", maps, body)
    assert (again.status, again.message) == (409, 'configmaps "a" already exists')
    assert (await client.request("GET", "/readyz")).message == "ok"
    assert client.clock.known
    assert time.time() * 1000 - 1 <= client.clock.now_ms() <= time.time() * 1000


async def test_pages_are_one_snapshot_and_the_watch_has_the_rest(client, api, maps, monkeypatch):
    monkeypatch.setattr(watch_module, "PAGE_SIZE", 2)
    monkeypatch.setattr(watch_module, "WATCH_S", 1)
    for name in "abcde":
        await api.create(maps, {"metadata": {"name": name}})
    listed, late = [], iter("xyz")
    async for page in list_pages(client, maps):
        listed += [item["metadata"]["name"] for item in page.items]
        await api.create(maps, {"metadata": {"name": next(late)}, "data": {"a": "<" * 10**6}})
    assert listed == list("abcde")

    watch, seen = Watch(client, maps, page.version), []

    async def follow():
        async for changes in watch:
            seen.extend((kind, subject["metadata"]["name"]) for kind, subject in changes)

    following = asyncio.create_task(follow())
    for name in "abc":
        await asyncio.sleep(0.8)  # the server ends the watch every second
        await api.delete(f"{maps}/{name}")
    await until(lambda: len(seen) >= 6 and watch.healthy)
    following.cancel()
    assert seen == [("ADDED", name) for name in "xyz"] + [("DELETED", name) for name in "abc"]


@pytest.mark.long
async def test_a_watch_and_a_lease_outlast_a_restart_of_the_server():
    maps = "/api/v1/namespaces/default/configmaps"
    with ControlPlane() as plane:
        async with client_of(plane.kubeconfig) as client:
            watch = Watch(client, maps, (await anext(list_pages(client, maps))).version)
            await client.request("POST", maps, {"metadata": {"name": "missed"}})
            plane.stop_apiserver()
            following = asyncio.ensure_future(anext(aiter(watch)))
            acquiring = asyncio.create_task(Lease(client, "default", "a").acquire())
            with pytest.raises(Unreachable):
                await anext(list_pages(client, maps))
            assert not watch.healthy
            await asyncio.to_thread(plane.start_apiserver)
            # The new server's history begins after the change that the watch missed.
            with pytest.raises(Expired):
                await following
            await acquiring


async def test_a_forbidden_list_is_refused(plane, maps):
    async with client_of(plane.kubeconfig_for("nobody")) as client:
        with pytest.raises(Refused, match='cannot list resource "configmaps"') as caught:
            await anext(list_pages(client, maps))
    assert caught.value.status == 403
