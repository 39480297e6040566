"""Changes everything that placement reads, without faults. Whenever the cluster is at rest, a new
epoch, which tries every pod, must find nothing to do: otherwise a pod was not woken."""

from contextlib import suppress

from tests.simulation.placement.checker import require
from tests.simulation.placement.cluster import HOST, REQUIRED, pod_term
from tests.simulation.placement.scenario import APPS, Scenario
from tests.simulation.server import Refused, uid_of
from tests.simulation.weather import Calm

DEEDS = ("bind", "nominate", "reserve")
GROUP_KINDS = ("GodelPodGroup", "PodGroup")


class Churn(Scenario):
    def run(self):
        world, draw = self.world, self._draw
        world.weather, world.start_ms = Calm(), lambda: 500
        world.weather.crashes = lambda: draw.random() < 0.05
        world.shutdown_ms = lambda: draw.randint(0, 1500)
        world.server.listeners.remove(self.checker._changed)  # it knows no relabelling
        for _ in range(draw.randint(2, 4)):
            self._add_node()
        world.connect()
        steps = [self._add_pod, self._add_gang, self._finish_pod, self._delete_pod] * 3
        steps += [self._upset_node, self._relabel, self._remake_group, self._budget, self._outage]
        for _ in range(5):
            for _ in range(8):
                draw.choice(steps)()
                world.run_until(world.now_ms + draw.choice((0, 0, 700)))
            self._check_nobody_overslept()
        self._empty_the_cluster()

    def _check_nobody_overslept(self):
        world = self.world
        world.run_until(world.now_ms + 40_000)
        before = self._deeds()
        world.connect()
        world.run_until(world.now_ms + 1)
        require(self._deeds() == before, "a pod is woken", self._deeds() - before)

    def _deeds(self):
        seen = self.checker.seen
        return type(seen)({key: seen[key] for key in seen if key[0] in DEEDS})

    def _shape(self):
        draw, shape = self._draw, super()._shape()
        term = pod_term(draw.choice(APPS), draw.choice((HOST, "zone")))
        rules = (
            {"affinity": {"podAffinity": {REQUIRED: [term]}}},
            {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}},
            {"topologySpreadConstraints": [term | {"maxSkew": 1}]},
        )
        return shape | (draw.choice(rules) if draw.random() < 0.4 else {})

    def _relabel(self):
        draw = self._draw
        kind, key, values = draw.choice((("Node", "zone", "xyz"), ("Pod", "app", APPS)))
        for obj in self._some(kind):
            self._cluster.patch(obj, metadata={"labels": {key: draw.choice(values)}})

    def _remake_group(self):
        draw = self._draw
        for group in self._some(draw.choice(GROUP_KINDS)):
            if draw.random() < 0.5:
                with suppress(Refused):
                    self.world.server.delete(uid_of(group))
            self._cluster.group(group["metadata"]["name"], draw.randint(1, 4), group["kind"])

    def _budget(self):
        self._cluster.budget(self._draw.choice(APPS), self._draw.randint(0, 2))

    def _outage(self):
        """An epoch in which podledger is read-only, cannot list a kind, or does not place."""
        world, draw, policy = self.world, self._draw, self.world.policy
        trouble = draw.choice(("read-only", "off", "Namespace", "PriorityClass", *GROUP_KINDS))
        world.read_only, world.forbidden = trouble == "read-only", {trouble}
        world.policy = type(policy)() if trouble == "off" else policy
        world.connect()
        for step in (self._add_pod, self._delete_pod, self._remake_group):
            step()
            world.run_until(world.now_ms + 300)
        world.read_only, world.forbidden, world.policy = False, set(), policy
        world.connect()
