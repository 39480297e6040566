import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from structlog.testing import capture_logs

from podledger.connector import lease as lease_module
from podledger.connector.access import lease_needs, missing_access
from podledger.connector.kube.claims import leases_path
from podledger.connector.lease import Lease
from podledger.model.names import PAUSED
from podledger.testing.api import ApiError
from podledger.testing.waits import until
from tests.unit.kube.support import Tunnel, client_of, cluster_of, grant, port_of, write_kubeconfig

DECIDERS = ("jobs", "maintenance")


@pytest.fixture(autouse=True)
async def no_other_leases(api, monkeypatch):
    async def clear():
        for lease in await api.list(leases_path(None), fieldSelector="metadata.name=podledger"):
            with suppress(ApiError):
                await api.delete(f"{leases_path(lease['metadata']['namespace'])}/podledger")

    monkeypatch.setattr(lease_module, "RETRY_S", 0.05)
    await clear()
    yield
    await clear()


@pytest.fixture
async def client(plane):
    async with client_of(plane.kubeconfig) as client:
        yield client


@pytest.fixture
async def start():
    tasks = []
    yield lambda work: tasks.append(asyncio.create_task(work)) or tasks[-1]
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


@pytest.fixture
def new(client, namespace):
    def new(identity="a", client=client):
        return Lease(client, namespace, identity, scope=namespace, deciders=DECIDERS)

    return new


@pytest.fixture
def path(namespace):
    return f"{leases_path(namespace)}/podledger"


@pytest.fixture
def logs():
    with capture_logs() as logs:
        yield logs


def said(logs, words):
    return [entry for entry in logs if words in entry["event"]]


def renewed(seconds_ago):
    at = datetime.fromtimestamp(time.time() - seconds_ago, UTC)
    return {"spec": {"renewTime": at.strftime("%Y-%m-%dT%H:%M:%S.%fZ")}}


def brake(value):
    return {"metadata": {"annotations": {PAUSED: value}}}


async def test_a_standby_waits_and_takes_over_with_the_brake_still_set(new, start, api, path, logs):
    first, second = new("a"), new("b")
    await first.acquire()
    start(first.keep())
    await api.patch(path, brake("jobs"))
    waiting = start(second.acquire())
    since = (await api.get(path))["spec"]["renewTime"]

    async def is_renewed():
        return (await api.get(path))["spec"]["renewTime"] > since

    await until(is_renewed)
    await until(lambda: said(logs, "waiting"))
    assert first.held and not second.held
    assert [entry["holder"] for entry in said(logs, "waiting")] == [first.holder]
    await first.release()
    await waiting
    assert second.held and not first.held and second.paused == {"jobs"}
    await first.release()
    spec = (await api.get(path))["spec"]
    assert (spec["holderIdentity"], spec["leaseTransitions"]) == (second.holder, 1)


async def test_a_restart_takes_over_but_the_displaced_does_not_fight(new, start, api, path, logs):
    old, restarted = new("host_1"), new("host_1")
    await old.acquire()
    keeping = start(old.keep())
    await restarted.acquire()
    assert not said(logs, "waiting")
    await keeping
    assert not old.held and not await old.renew()
    again = start(old.acquire())
    await until(lambda: said(logs, "waiting"))
    await api.patch(path, renewed(seconds_ago=17))
    await again
    assert not await restarted.renew()
    assert old.held and not restarted.held


async def test_a_renewal_dated_in_the_future_runs_out(new, api, path, monkeypatch):
    monkeypatch.setattr(lease_module, "DURATION_S", 1)
    monkeypatch.setattr(lease_module, "REQUEST_TIMEOUT_S", 1)
    await new("a").acquire()
    await api.patch(path, renewed(seconds_ago=-3600))
    await asyncio.wait_for(new("b").acquire(), 60)


@pytest.mark.parametrize("is_renewed_meanwhile", [False, True])
async def test_a_leap_of_the_servers_clock_does_not_end_it(
    is_renewed_meanwhile, client, new, start, logs, monkeypatch
):
    holder, standby, looks = new("a"), new("b"), []
    await holder.acquire()
    waiting = start(standby.acquire())
    await until(lambda: said(logs, "waiting"))
    request, earliest_ms = client.request, client.clock.earliest_ms

    async def counted(method, *arguments, **options):
        looks.append(method)
        return await request(method, *arguments, **options)

    monkeypatch.setattr(client, "request", counted)
    monkeypatch.setattr(client.clock, "earliest_ms", lambda: earliest_ms() + 3_600_000)
    if is_renewed_meanwhile:
        assert await holder.renew()
    looks.clear()
    await until(lambda: len(looks) > 3 or waiting.done())
    assert set(looks) == {"GET"} and not standby.held


async def test_of_many_starting_together_one_wins(client, new, start, logs):
    leases = [new(name) for name in "abc"] + [Lease(client, "kube-system", name) for name in "de"]

    async def lead(lease):
        await lease.acquire()
        await lease.keep()

    for lease in leases:
        start(lead(lease))
    await until(lambda: said(logs, "holding") and len(said(logs, "waiting")) >= 4)
    await asyncio.sleep(1)
    assert len(said(logs, "holding")) == sum(lease.held for lease in leases) == 1


async def test_scopes_exclude_each_other_only_where_they_overlap(client, new, start, logs):
    ours, other = new(), Lease(client, "kube-system", "b", scope="kube-system")
    await other.acquire()
    await ours.acquire()
    assert not said(logs, "waiting")
    await other.release()
    everywhere = Lease(client, "kube-system", "c")
    waiting = start(everywhere.acquire())
    await until(lambda: said(logs, "the same Jobs"))
    await ours.release()
    await waiting
    logs.clear()
    start(ours.acquire())
    await until(lambda: said(logs, "the same Jobs"))
    assert everywhere.held and not ours.held


async def test_the_brake_and_a_deletion_are_seen_between_renewals(
    plane, new, start, api, namespace, path, logs, monkeypatch
):
    """With no rights but those that `lease_needs` names."""
    monkeypatch.setattr(lease_module, "RENEW_EVERY_S", 1000)
    monkeypatch.setattr(lease_module, "HOLD_S", 2000)
    needs = lease_needs(namespace)
    rules = [(n.group, [n.resource], [n.verb], *filter(None, [n.name])) for n in needs]
    await grant(api, namespace, namespace, *rules)
    async with client_of(plane.kubeconfig_for(namespace)) as client:
        lease, changes = new(client=client), asyncio.Queue()
        lease.on_brake_change = lambda: changes.put_nowait(lease.paused)
        await lease.acquire()
        assert await missing_access(client, needs) == []
        keeping = start(lease.keep())
        everything = {"all", *DECIDERS}
        for value, paused in [
            (" Jobs ,", {"jobs"}),
            ("ALL", everything),
            ("jobs, maintenance", set(DECIDERS)),
            ("", set()),
            ("jbos", everything),
            (None, set()),
        ]:
            await api.patch(path, brake(value))
            assert await asyncio.wait_for(changes.get(), 60) == paused
        assert [entry["unknown"] for entry in said(logs, "no known decider")] == [["jbos"]]
        await api.delete(path)
        await asyncio.wait_for(keeping, 60)
        assert not lease.held


async def test_other_writers_cost_no_renewal(new, start, api, path):
    async def annotate():
        while True:
            await api.patch(path, {"metadata": {"annotations": {"note": str(time.time())}}})

    lease = new()
    await lease.acquire()
    start(annotate())
    assert all([await lease.renew() for _ in range(20)])
    await api.patch(path, renewed(seconds_ago=1))  # as after a renewal whose answer was lost
    assert await lease.renew()


async def test_after_a_sleep_it_is_not_held_and_must_be_acquired_again(new, monkeypatch):
    lease = new()
    await lease.acquire()
    monkeypatch.setattr(
        lease_module, "steady_ms", lambda now=lease_module.steady_ms: now() + 10_000
    )
    assert not lease.held and not await lease.renew()
    await lease.acquire()
    assert lease.held


async def test_a_cut_line_loses_it_and_a_mended_one_brings_it_back(
    plane, new, start, tmp_path, logs, monkeypatch
):
    monkeypatch.setattr(lease_module, "HOLD_S", 3)
    monkeypatch.setattr(lease_module, "REQUEST_TIMEOUT_S", 1)
    async with Tunnel(port_of(plane)) as tunnel:
        cluster = cluster_of(plane, **{"proxy-url": tunnel.address})
        path = write_kubeconfig(tmp_path / "config", cluster, {"token": plane.token})
        async with client_of(path) as client:
            lease = new(client=client)
            await lease.acquire()
            tunnel.flowing.clear()
            await lease.keep()
            assert not lease.held and "not renewed" in said(logs, "lost")[0]["why"]
            again = start(lease.acquire())
            await until(lambda: said(logs, "cannot take"))
            tunnel.flowing.set()
            await again
            assert lease.held and not said(logs, "waiting")
