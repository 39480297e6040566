import random
from email.utils import formatdate

import pytest

from podledger.connector.kube.clock import ServerClock

START_MS = 1_800_000_000_123


class World:
    def __init__(self, wall_error_ms=0):
        self.steady_ms = 5000
        self.server_offset_ms = START_MS - self.steady_ms
        self.wall_offset_ms = self.server_offset_ms + wall_error_ms
        self.random = random.Random(1)
        self.clock = ServerClock(
            lambda: self.steady_ms, lambda: self.steady_ms + self.wall_offset_ms
        )

    def error_ms(self):
        return self.clock.now_ms() - self.steady_ms - self.server_offset_ms

    def ask(self, times=1, longest_ms=20):
        for _ in range(times):
            self.steady_ms += self.random.randrange(700)
            sent_at_ms = self.steady_ms
            self.steady_ms += self.random.randrange(longest_ms)
            date = formatdate((self.steady_ms + self.server_offset_ms) // 1000, usegmt=True)
            self.steady_ms += self.random.randrange(longest_ms)
            self.clock.observe(date, sent_at_ms)


def test_a_machine_that_agrees_is_exact():
    world = World()
    assert not world.clock.known
    for _ in range(500):
        world.ask(longest_ms=3000)
        assert world.error_ms() == 0
    assert world.clock.known


@pytest.mark.parametrize("wall_error_ms", [-86_400_000, -1500, -400, 400, 1500, 3_600_000])
def test_a_wrong_machine_closes_in_on_the_server_and_never_goes_back(wall_error_ms):
    world = World(wall_error_ms)
    world.ask()
    assert abs(world.error_ms()) < 1050
    told = []
    for _ in range(300):
        world.ask()
        told.append(world.clock.now_ms())
        assert world.clock.earliest_ms() <= world.steady_ms + world.server_offset_ms
    assert told == sorted(told)
    assert abs(world.error_ms()) < 50


def test_a_slow_first_answer_is_no_reason_to_go_back_later():
    world = World(3_600_000)
    sent_at_ms, date = world.steady_ms, formatdate((START_MS + 9000) // 1000, usegmt=True)
    world.steady_ms += 9000
    world.clock.observe(date, sent_at_ms)
    told_ms = world.clock.now_ms()
    world.ask()
    assert world.clock.now_ms() >= told_ms


@pytest.mark.parametrize("step_ms", [-60_000, 60_000])
def test_a_step_of_the_server_is_followed(step_ms):
    world = World()
    world.ask(50)
    world.clock.now_ms()
    world.server_offset_ms += step_ms
    world.ask()
    assert abs(world.error_ms()) < 1050


@pytest.mark.parametrize("step_ms", [-3_600_000, 3_600_000])
def test_a_step_of_this_machine_is_not(step_ms):
    world = World()
    world.ask(200)
    world.wall_offset_ms += step_ms
    world.steady_ms += 30_000
    assert abs(world.error_ms()) < 60


@pytest.mark.parametrize("date", ["", "soon", "Fri, 25 Dec 99999999999 12:00:00 GMT"])
def test_a_senseless_date_is_ignored(date):
    world = World()
    world.clock.observe(date, world.steady_ms)
    assert not world.clock.known
