"""With default settings, the queue starts what a naive pass of the original would."""

from math import ceil, floor
from random import Random
from typing import NamedTuple

import pytest

from podledger.model.policy import Policy
from tests.simulation.ledger import Ledger
from tests.simulation.maintenance import cluster as c
from tests.simulation.maintenance.world import MaintenanceWorld
from tests.simulation.server import uid_of
from tests.simulation.weather import Calm


class Entry(NamedTuple):
    created: str
    node: str
    requestor: str
    name: str
    in_progress: bool


def scaled(limit, nodes, rounding):
    return rounding(int(limit[:-1]) * len(nodes) / 100) if isinstance(limit, str) else limit


def naive_pass(entries, nodes, parallel, most_unavailable):
    """`nodes` says of each whether it is unavailable. An entry passed over uses up no slot."""
    busy = {each.node for each in entries if each.in_progress and each.node in nodes}
    slots = max(0, scaled(parallel, nodes, ceil) - len(busy))
    headroom = slots
    if most_unavailable not in (None, -1):
        out = busy | {node for node in nodes if nodes[node]}
        headroom = scaled(most_unavailable, nodes, floor) - len(out)

    def rank(entry):
        own = [each for each in entries if each.requestor == entry.requestor]
        pending = sum(not each.in_progress for each in own)
        return 1000 * (pending < len(own)) + 100 - min(100, pending)

    candidates = [each for each in entries if each.node in nodes and each.node not in busy]
    firsts = {}
    for entry in sorted(candidates, key=lambda each: (-rank(each), each)):
        firsts.setdefault(entry.node, entry)
    picks = []
    for entry in firsts.values():
        if len(picks) < slots and (nodes[entry.node] or headroom > 0):
            headroom -= not nodes[entry.node]
            picks.append(entry.name)
    return picks


def fill_queue(world, random):
    cluster, count = world.cluster, random.randint(1, 12)
    for number in range(count):
        node = cluster.node(f"n{number}", ready=random.random() < 0.85)
        cluster.cordon(node, random.random() < 0.1)
    size = 230 if random.random() < 0.02 else random.randint(1, 16)  # past the backlog's cap
    for number in range(size):
        world.server.now_ms += random.choice((0, 0, 400, 1000))
        node, requestor = f"n{random.randint(0, count)}", random.choice("AAAbbC")  # one is absent
        request = cluster.request(f"r{number}", node, requestor)
        phase = "Ready" if random.random() < 1.5 / size else "Pending"
        cluster.set_condition(request, "Ready", phase == "Ready", phase)


def expected_picks(world, parallel, most_unavailable):
    entries = [
        Entry(
            each["metadata"]["creationTimestamp"],
            each["spec"]["nodeName"],
            each["spec"]["requestorID"],
            c.name_of(each),
            c.is_started(each),
        )
        for each in world.server.list(c.REQUEST)
    ]
    nodes = {c.name_of(node): c.is_unavailable(node) for node in world.server.list("Node")}
    return naive_pass(entries, nodes, parallel, most_unavailable)


def compare(seed):
    """First at a sync, then after changes that the queue has followed one by one."""
    random = Random(seed)
    world = MaintenanceWorld(Calm(), Policy(maintenance={"enabled": True}))
    world.ledger, picks, total = Ledger(twin=False), [], 0

    def hear(what, news=None, *_):
        if what == "decision" and news.action == "admit":
            picks.append(news.subject.name)

    world.listeners.append(hear)
    fill_queue(world, random)
    for _ in range(3):
        parallel = random.choice((1, 2, 3, 5, 20, "30%"))
        most_unavailable = random.choice((None, None, -1, 0, 2, 4, "45%"))
        expected = expected_picks(world, parallel, most_unavailable)
        world.cluster.config(maxParallelOperations=parallel, maxUnavailable=most_unavailable)
        if world.connector is None:
            world.connect()
        world.run_until(world.now_ms + 10)
        assert picks == expected, f"seed {seed}"
        total += len(picks)
        picks.clear()
        stir(world, random)
    return total


def stir(world, random):
    world.cluster.config(maxParallelOperations=0)
    for request in world.server.list(c.REQUEST):
        if random.random() < (0.7 if c.is_started(request) else 0.05):
            world.server.delete(uid_of(request))
    for node in world.server.list("Node"):
        if random.random() < 0.2:
            world.cluster.node(c.name_of(node), ready=random.random() < 0.6)
            name = f"r{len(world.server.history)}-new"
            world.cluster.request(name, c.name_of(node), random.choice("AbD"))
    world.run_until(world.now_ms + 10)


@pytest.mark.parametrize("first", [0, pytest.param(40, marks=pytest.mark.long)])
def test_the_default_order_is_the_originals(first):
    assert sum(map(compare, range(first, first + 40))) > 40
