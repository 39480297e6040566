"""How many attempts an event costs. They are counted, not timed."""

import pytest

from podledger.deciders.placement.attempts import Attempt
from tests.simulation.ledger import Ledger


@pytest.fixture
def stage(stage):
    stage.world.weather.crashes = lambda: False
    stage.world.ledger = Ledger(twin=False)
    stage.world.connect()
    return stage


@pytest.fixture
def attempts(monkeypatch):
    made, run = [], Attempt.run
    monkeypatch.setattr(Attempt, "run", lambda self: made.append(self.name) or run(self))
    return made


def queue_up(stage, count):
    """Each pod has a label of its own, as the pods of many Jobs have."""
    for number in range(count):
        stage.work(f"p{number:03}", labels={"job-name": str(number)})
    stage.wait()


def test_a_node_that_comes_is_offered_only_to_those_it_has_room_for(stage, attempts):
    queue_up(stage, 120)
    attempts.clear()
    stage.machine("a", cpu=2)
    assert stage.nodes("p000", "p001", "p002") == ["a", "a", None]
    assert len(attempts) == 2


def test_reserved_room_is_not_offered_to_the_whole_queue(stage, attempts):
    stage.machine("a", cpu=2)
    stage.work("x", at="a")
    stage.work("y", at="a")
    stage.gang("g", 2)
    stage.wait(40)
    queue_up(stage, 20)
    attempts.clear()
    stage.finish("x")
    assert stage.nodes("p000") == [None]
    assert len(attempts) == 1


def test_a_gang_is_not_seated_while_counting_shows_too_little_room(stage, attempts):
    stage.machine("a", cpu=10)
    for number in range(10):
        stage.work(f"x{number}", at="a")
    members = stage.gang("g", 10)
    stage.wait()
    attempts.clear()
    for number in range(10):
        stage.finish(f"x{number}")
    assert set(stage.nodes(*members)) == {"a"}
    assert len(attempts) == 1


def test_a_large_gang_does_not_plan_again_for_each_victim(stage, attempts):
    stage.machine("a", cpu=40)
    for number in range(40):
        stage.victim(f"x{number}", "a")
    members = stage.gang("g", 40, rank="high")
    stage.wait(5)
    assert set(stage.nodes(*members)) == {"a"}
    assert len(attempts) < 10


def test_read_only_one_attempt_speaks_for_pods_that_are_alike(stage, attempts):
    stage.world.read_only = True
    stage.world.connect()
    stage.machine("a")
    for number in range(20):
        stage.work(f"p{number}")
    stage.wait()
    assert stage.checker.seen["wait", "WouldBind"] == len(attempts) == 20
