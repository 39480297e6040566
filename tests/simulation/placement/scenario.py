"""One seeded run of placement under faults. Run this module with a seed to read its decisions."""

import sys
from contextlib import suppress
from itertools import count
from random import Random

from tests.simulation import workloads as w
from tests.simulation.maintenance.cluster import name_of
from tests.simulation.placement.checker import PLUGINS_LABEL, Checker, gang_of, require
from tests.simulation.placement.cluster import (
    PRIORITIES,
    REQUIRED,
    PlacementWorld,
    node_of,
    pod_term,
)
from tests.simulation.server import START_MS, Refused, uid_of
from tests.simulation.weather import Storm

STORM_MS, SETTLING_MS = 90_000, 200_000
APPS = ("web", "db", "etl")


class Scenario:
    def __init__(self, seed):
        draw = self._draw = Random(seed)
        patience = draw.choice(("5s", "2d"))
        self.world = PlacementWorld(Storm(draw), placement={"reserve_after": patience})
        self.world.start_ms = self.world.shutdown_ms = lambda: draw.randint(0, 8000)
        self.checker, self._cluster = Checker(self.world), self.world.cluster
        self._serials, self._backup = count(), {}
        self._gangs_had_room = True
        self._troubles = [
            each
            for each in (self._reconnect, self._lose_ledger, self._upset_node, self._delete_pod)
            if draw.random() < 0.5
        ]

    def run(self):
        world, draw = self.world, self._draw
        for _ in range(draw.randint(2, 5)):
            self._add_node()
        self._cluster.budget("db", draw.randint(0, 2))
        world.connect()
        steps = [self._add_pod] * 6 + [self._add_gang, self._finish_pod] * 2 + self._troubles
        for _ in range(draw.randint(10, 35)):
            world.after(draw.randint(0, STORM_MS), draw.choice(steps))
        world.run_until(START_MS + STORM_MS + 10_000)
        world.weather.clear_up()
        world.run_until(world.now_ms + SETTLING_MS)
        self.checker.check_at_rest(gangs_had_room=self._gangs_had_room)
        self._empty_the_cluster()

    def _empty_the_cluster(self):
        world = self.world
        for kind in ("Pod", "GodelPodGroup", "PodGroup"):
            for obj in world.server.list(kind):
                world.server.delete(uid_of(obj), grace_s=0)
        world.run_until(world.now_ms + 30_000)
        left = [key for key in world.ledger.rows if key.kind.startswith("placement")]
        require(not left, "no row is left", left)

    def _name(self, prefix):
        return f"{prefix}{next(self._serials)}"

    def _add_node(self):
        draw = self._draw
        cpu, gpu, zone = draw.choice((2, 4, 6)), draw.choice((0, 2, 4)), draw.choice("xy")
        self._cluster.machine(self._name("n"), cpu, gpu, draw.choice((3, 110)), zone=zone)

    def _shape(self):
        draw = self._draw
        shape = {"cpu": draw.choice((1, 1, 2, 3)), "gpu": draw.choice((0, 0, 1, 2))}
        shape |= {"rank": draw.choice((None, *PRIORITIES)), "labels": {"app": draw.choice(APPS)}}
        shape["notes"] = {"can-be-preempted": draw.choice(("true", "true", "false"))}
        extras = {
            "port": 80,
            "nodeSelector": {"zone": draw.choice("xy")},
            "affinity": {"podAntiAffinity": {REQUIRED: [pod_term(draw.choice(APPS))]}},
            "restartPolicy": "Always",
        }
        return shape | {key: value for key, value in extras.items() if draw.random() < 0.12}

    def _add_pod(self):
        shape = self._shape()
        for _ in range(self._draw.choice((1, 1, 3))):
            self._cluster.work(self._name("p"), **shape)

    def _add_gang(self):
        draw, name, shape = self._draw, self._name("g"), self._shape()
        least, kind = draw.randint(2, 4), draw.choice(("GodelPodGroup", "PodGroup"))
        spec = {"topology": draw.choice((None, "zone"))}
        spec["scheduleTimeoutSeconds"] = draw.choice((20, 1000, 1000))
        self.world.after(
            draw.randint(0, 3000), lambda: self._cluster.group(name, least, kind, **spec)
        )
        key, place = ("pod-group-name", "notes") if "Godel" in kind else (PLUGINS_LABEL, "labels")
        for number in range(least + draw.choice((-1, 0, 0, 0, 1))):
            own = self._shape() if draw.random() < 0.15 else dict(shape)
            own[place] = own[place] | {key: name}
            self.world.after(
                draw.randint(0, 3000),
                lambda own=own, number=number: self._cluster.work(f"{name}-{number}", **own),
            )

    def _some(self, kind, test=lambda _: True):
        found = [each for each in self.world.server.list(kind) if test(each)]
        return [self._draw.choice(found)] if found else []

    def _finish_pod(self):
        for pod in self._some("Pod", lambda each: node_of(each) and not w.has_ended(each)):
            self._cluster.finish(name_of(pod), self._draw.choice(("Succeeded", "Failed")))

    def _delete_pod(self):
        for pod in self._some("Pod"):
            self._gangs_had_room &= not gang_of(pod)
            with suppress(Refused):
                self.world.server.delete(uid_of(pod))

    def _upset_node(self):
        choice = self._draw.choice(("add", "cordon", "remove"))
        self._gangs_had_room &= choice == "add"
        if choice == "add":
            self._add_node()
        for node in self._some("Node"):
            if choice == "cordon":
                self._cluster.cordon(node, not node["spec"].get("unschedulable"))
            elif choice == "remove":
                self.world.server.delete(uid_of(node))

    def _reconnect(self):
        self._backup = dict(self.world.ledger.rows)
        self.world.disconnect()
        self.world.after(self._draw.randint(0, 5000), self.world.connect)

    def _lose_ledger(self):
        # Unbound members' room is then known to nobody, and the same packing may not be found.
        is_mid_gang = any(
            k.kind == "placement.pod" and self._is_member(k.uid) for k in self._held()
        )
        self._gangs_had_room &= not is_mid_gang
        self.world.replace_ledger(self._draw.choice(({}, self._backup)))

    def _held(self):
        return [key for key, row in self.world.ledger.rows.items() if b'"stage"' in row]

    def _is_member(self, uid):
        return gang_of(self.world.server.last_state[uid])


def _narrate(what, *news):
    now_s = (scenario.world.now_ms - START_MS) / 1000
    if what == "decision" and news[0].decider in ("placement", "engine"):
        print(now_s, news[0].subject.name, news[0].action, news[0].message)
    elif what == "sent":
        print(
            now_s, "  ", news[0].subject.name, news[0].action.type, news[1].outcome, news[1].refusal
        )
    elif what == "ledger replaced":
        print(now_s, what)


if __name__ == "__main__":
    scenario = Scenario(int(sys.argv[1]))
    scenario.world.listeners.insert(0, _narrate)
    scenario.run()
