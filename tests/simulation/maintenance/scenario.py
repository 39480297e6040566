"""One seeded run: random settings, requests, people and faults around the real engine.

To read what happened: python -m tests.simulation.maintenance.scenario SEED
"""

import sys
from contextlib import suppress
from random import Random

from podledger.model.policy import Policy
from tests.simulation import workloads as w
from tests.simulation.checker import require
from tests.simulation.job_validation import has
from tests.simulation.maintenance import cluster as c
from tests.simulation.maintenance.checker import Checker, is_protected, is_valid
from tests.simulation.maintenance.troubles import (
    FAULTS,
    USER_ACTIONS,
    add_pod,
    add_request,
    lose_ledger_and_be_outranked,
)
from tests.simulation.maintenance.world import MaintenanceWorld
from tests.simulation.server import COLLECTOR, START_MS, Refused, uid_of
from tests.simulation.weather import Calm, Storm

TROUBLE_MS, LONGEST_MS = 120_000, 1_500_000
SETTINGS = {
    "pools": [
        [{"name": "zones", "by_label": "zone", "max_parallel": 1}],
        [{"name": "zones", "by_label": "zone", "max_unavailable": 1}],
        [{"name": "zones", "by_label": "zone", "max_parallel": "50%", "max_unavailable": 2}],
    ],
    "windows": [[{"cron": "* * * * *", "duration": "40s"}]],
    "rate": [{"starts": 1, "per": "20s"}, {"starts": 2, "per": "45s"}],
    "pause": ["5s", "20s"],
    "halt_after": [1, 2],
    "drain_deadline": ["15s", "50s"],
    "protected": [["protected=yes"]],
    "spare_work": [True],
    "starve_after": ["40s"],
}


class Scenario:
    def __init__(self, seed, *, calm=False):
        random = self.random = Random(seed)
        self.calm = calm
        self.terms = {k: random.choice(v) for k, v in SETTINGS.items() if random.random() < 0.35}
        world = self.world = MaintenanceWorld(Calm() if calm else Storm(random), self.policy())
        self.server, self.cluster = world.server, world.cluster
        self.kubelet = w.Kubelet(self.server)
        lag_ms = world.weather.most_watch_lag_ms
        self.checker = Checker(self.server, self.terms, lag_ms, world.ledger_lost_at_ms)
        self.node_names = [f"n{number}" for number in range(random.randint(2, 5))]
        self.in_trouble = True
        self._starts_to_spoil = 3 if seed % 8 == 7 and not calm else 0
        self._troubles, self._ambushes = [], 0 if calm else random.choice((0, 0.1, 0.3))
        self.server.listeners += [self.checker.see, self._play_others]
        world.listeners.append(self._watch_engine)

    def policy(self, enabled=True):
        maintenance = self.terms | {"enabled": enabled}
        return Policy(maintenance=maintenance, jobs={"forgive_disruptions": True})

    def run(self):
        random, world = self.random, self.world
        self._populate()
        world.connect()
        for troubles in (USER_ACTIONS, () if self.calm else FAULTS):
            chosen = [each for each in troubles if random.random() < 0.35]
            self._troubles += chosen
            for _ in range(random.randint(0, 12) if chosen else 0):
                trouble, at_ms = random.choice(chosen), random.randrange(TROUBLE_MS)
                self.later(at_ms // random.choice((1, 4)), self._cause, trouble)
        world.run_until(START_MS + TROUBLE_MS)
        self._see_the_queue_out()
        for request in self.server.list(c.REQUEST):
            self.server.delete(uid_of(request))
        world.run_until(world.now_ms + 130_000)
        self.checker.see_end()
        for job in self.server.list("Job"):
            is_unharmed = not (job["status"].get("failed") or has(job, "Failed"))
            require(is_unharmed, "a drain costs a Job no retry", job)
        return self

    def later(self, delay_ms, step, *arguments):
        def take():
            with suppress(Refused):  # its object may have gone
                step(*arguments)

        self.world.after(delay_ms, take)

    def any(self, kind):
        if objects := self.server.list(kind):
            return self.random.choice(objects)
        raise Refused("NotFound")

    def add_node(self, name):
        return self.cluster.node(name, zone="ab"[int(name[1:]) % 2])

    def configure(self):
        self.cluster.config(
            maxParallelOperations=self.random.choice((0, 1, 1, 1, 2, 2, 3, "50%")),
            maxUnavailable=self.random.choice((None, None, 1, 2, "50%")),
            maxNodeMaintenanceTimeSeconds=self.random.choice((3600, 3600, 10)),
        )

    def _populate(self):
        random = self.random
        self.configure()
        self.cluster.budget("guarded", random.randint(0, 1))
        self.cluster.put("DaemonSet", "agent")
        for name in self.node_names:
            node = self.add_node(name)
            if random.random() < 0.15:
                self.cluster.cordon(node)
        for _ in range(random.randint(0, 6)):
            self.later(0, add_pod, self)
        if random.random() < 0.3:
            self.server.create(w.new_job("train", "train", parallelism=2, backoffLimit=0))
        for _ in range(random.randint(2, 5)):
            self.later(random.choice((0, random.randrange(20_000))), add_request, self)

    def _cause(self, trouble):
        if self.in_trouble:
            trouble(self)

    def _see_the_queue_out(self):
        world, self.in_trouble = self.world, False
        if not self.calm:
            world.weather.clear_up()
        while waiting := [each for each in self.server.list(c.REQUEST) if self._can_be_met(each)]:
            require(world.now_ms < START_MS + LONGEST_MS, "every request gets Ready", waiting)
            self._clear_the_way()
            world.run_until(world.now_ms + 20_000)

    def _can_be_met(self, request):
        return is_valid(request) and self.cluster.find("Node", request["spec"]["nodeName"])

    def _clear_the_way(self):
        cluster = self.cluster
        cluster.config({c.HALTED: None}, maxParallelOperations=2, maxUnavailable=None)
        cluster.budget("guarded", 9)
        for node in self.server.list("Node"):
            cluster.node(c.name_of(node))
            if self.checker.cordoned_by.get(uid_of(node)) != "podledger":
                cluster.cordon(node, False)
        for pod in self.server.list("Pod"):
            if is_protected(pod) or not pod["metadata"].get("ownerReferences"):
                self.kubelet.end(uid_of(pod), 0)
        for request in self.server.list(c.REQUEST):
            if c.phase_of(request) in ("Ready", "RequestorFailed"):
                cluster.patch(request, spec={"additionalRequestors": None})
                self.server.delete(uid_of(request))

    def _play_others(self, change):
        before, obj, random = change.before, change.after, self.random
        if change.kind == "Node" and obj is None:
            self.later(random.randrange(8000), self._collect_requests, uid_of(before))
        elif change.kind == "Pod" and obj and "nodeName" not in obj["spec"] and not before:
            self.later(random.randint(1, 2000), self._schedule, uid_of(obj))
        elif change.kind == "Pod" and obj and w.is_deleted(obj) and not w.is_deleted(before):
            self.later(random.randint(1, 6000), self.kubelet.finish_deletion, uid_of(obj))
        elif change.kind == c.REQUEST and obj and before:
            step = c.phase_of(before), c.phase_of(obj)
            if step == ("Draining", "Ready"):
                self.later(random.randint(1, 20_000), self.server.delete, uid_of(obj))

    def _schedule(self, uid):
        if nodes := self.cluster.schedulable():
            self.kubelet.start(uid, node=self.random.choice(nodes))
        else:
            self.later(10_000, self._schedule, uid)

    def _collect_requests(self, node_uid):
        for request in self.server.list(c.REQUEST):
            if any(o["uid"] == node_uid for o in request["metadata"].get("ownerReferences", ())):
                self.server.delete(uid_of(request), COLLECTOR)

    def _watch_engine(self, what, news=None, *_):
        if what == "decision":
            require(news.action != "set-aside", "nothing is set aside", news)
            is_backoff = (news.decider, news.action) == ("jobs", "wait") and news.facts["until_ms"]
            require(not is_backoff, "an evicted pod is replaced at once", news)
            if news.action == "admit":
                self.checker.note_admission(news.subject.uid, news.at_ms)
        elif what in ("sent", "on the wire") and self._troubles:
            self._ambush(news.action)

    def _ambush(self, action):
        """Most bugs lie around a write, where trouble at a random time seldom falls."""
        is_start = "Scheduled" in str(getattr(action, "status", ""))
        is_crucial = is_start or action.type in ("cordon", "uncordon")
        if is_start and self._starts_to_spoil:
            self._starts_to_spoil -= 1
            self.later(0, self._cause, lose_ledger_and_be_outranked)
        elif self.random.random() < self._ambushes * (2 if is_crucial else 0.3):
            self._ambushes *= 0.93  # or trouble that causes writes would feed itself
            self.later(self.random.choice((0, 30)), self._cause, self.random.choice(self._troubles))


if __name__ == "__main__":
    from tests.simulation.narration import narrate

    scenario = Scenario(int(sys.argv[1]), calm="--calm" in sys.argv)
    print(scenario.terms)
    narrate(scenario.world)
    scenario.run()
