import pytest

from tests.simulation.maintenance.cluster import condition_of
from tests.simulation.placement.checker import Checker
from tests.simulation.placement.cluster import PlacementWorld, node_of
from tests.simulation.weather import Calm


class Stage:
    """A calm modelled cluster, under the simulator's checker, restarted before every batch."""

    def __init__(self, **settings):
        world = self.world = PlacementWorld(Calm(), **settings)
        world.weather.crashes = lambda: True
        self.cluster, self.checker, self.sent = world.cluster, Checker(world), []
        world.listeners.append(self._heard)
        world.connect()

    def __getattr__(self, name):
        return getattr(self.cluster, name)

    def wait(self, seconds=0.1):
        self.world.run_until(self.world.now_ms + int(seconds * 1000))

    def nodes(self, *names):
        """None for a pod that waits, and "gone" for one that is gone or going."""
        self.wait()
        pods = [self.find("Pod", name) for name in names]
        return [
            node_of(pod) if pod and "deletionTimestamp" not in pod["metadata"] else "gone"
            for pod in pods
        ]

    def why(self, name):
        self.wait()
        return condition_of(self.find("Pod", name), "PodScheduled").get("message")

    def gang(self, name, size, cpu=1, least=None, group=(), **more):
        self.group(name, least or size, **dict(group))
        for number in range(size):
            self.work(f"{name}{number}", cpu, notes={"pod-group-name": name}, **more)
        return [f"{name}{number}" for number in range(size)]

    def victim(self, name, at, cpu=1, rank="low", notes=(), **more):
        self.work(
            name, cpu, at=at, rank=rank, notes={"can-be-preempted": "true", **dict(notes)}, **more
        )

    def _heard(self, what, *news):
        if what == "sent":
            self.sent.append((news[0].action.type, news[0].subject.name))


@pytest.fixture
def stage_with():
    return Stage


@pytest.fixture
def stage():
    return Stage()
