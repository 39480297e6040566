"""One seeded run: random Jobs, kubelets, users and faults around the real engine.

To read what happened: python -m tests.simulation.scenario SEED
"""

import sys
from contextlib import suppress
from random import Random

from tests.simulation import suspects
from tests.simulation import workloads as w
from tests.simulation.checker import Checker, require
from tests.simulation.job_validation import has, is_finished
from tests.simulation.random_jobs import bad_node_annotations, random_job
from tests.simulation.server import START_MS, Refused, owner_of, uid_of
from tests.simulation.weather import Calm, Storm
from tests.simulation.world import World

TROUBLE_MS, LONGEST_MS = 90_000, 4 * 3_600_000
MOST_OUTSTANDING = 500
NODES = ("node-a", "node-b", "node-c")


class Scenario:
    def __init__(self, seed, *, calm=False, bad_nodes=False):
        """With `bad_nodes` many pods fail on suspect nodes, and every Job asks for refunds."""
        random = self.random = Random(seed)
        self.calm, self._bad_nodes = calm, bad_nodes
        world = self.world = World(suspects.KINDS, Calm() if calm else Storm(random))
        server = self.server = world.server
        self.kubelet, self.quota = w.Kubelet(server), w.Quota(server)
        self.checker = Checker(world.weather.most_watch_lag_ms, world.ledger_lost_at_ms)
        self.failure_rate = 0.7 if bad_nodes else random.choice((0.1, 0.4, 0.7))
        self._troubles, self._ambushes = [], 0 if calm else random.choice((0, 0.1, 0.3))
        server.listeners += [self.checker.see, self._play_kubelet]
        world.listeners.append(self._watch_engine)

    def run(self):
        with suspects.believing_marks():
            return self._run()

    def _run(self):
        random, world = self.random, self.world
        world.connect()
        # A shadow, which a calm run is compared with, gives no refunds.
        for node in () if self.calm else NODES[: 2 if self._bad_nodes else random.randint(0, 2)]:
            at_ms = random.choice((0, random.randrange(TROUBLE_MS)))
            world.after(at_ms, lambda node=node: suspects.add_node(self.server, node, suspect=True))
        for number in range(random.randint(1, 2)):
            world.after(random.randrange(5000), lambda name=f"job{number}": self.add_job(name))
        self._add_foreign_job()
        for troubles in (USER_ACTIONS, () if self.calm else FAULTS):
            chosen = [each for each in troubles if random.random() < 0.3]
            self._troubles += chosen
            for _ in range(random.randint(0, 10) if chosen else 0):
                trouble, at_ms = random.choice(chosen), random.randrange(TROUBLE_MS)
                world.after(at_ms // random.choice((1, 3)), lambda t=trouble: self._cause(t))
        world.run_until(START_MS + TROUBLE_MS)
        self._end_trouble()
        while world.now_ms < START_MS + LONGEST_MS and not all(map(is_finished, self.jobs())):
            world.run_until(world.now_ms + 20_000)
        world.run_until(world.now_ms + 200_000)
        self.checker.see_end(self.server.objects.values())
        return self

    def jobs(self):
        return [job for job in self.server.list("Job") if job["spec"]["managedBy"] == w.OURS]

    def a_job(self):
        return self.random.choice(self.jobs())

    def a_pod(self):
        pods = [pod for pod in self.server.list("Pod") if owner_of(pod) != "foreign"]
        live = [pod for pod in pods if not w.has_ended(pod)]
        return uid_of(self.random.choice(live if live and self.random.random() < 0.7 else pods))

    def edit_spec(self, job, **fields):
        self.server.update(uid_of(job), lambda job: job["spec"].update(fields))

    def add_job(self, name):
        uid = f"{name}-{len(self.server.history)}"
        job = random_job(self.random, name, uid)
        if self._bad_nodes:
            job["metadata"]["annotations"] |= bad_node_annotations(self.random)
        self.server.create(job)

    def _add_foreign_job(self):
        manager = "kubernetes.io/job-controller"
        job = self.server.create(w.new_job("foreign", "foreign", managedBy=manager))
        self.server.create(w.new_pod(job, "foreign-pod"))

    def _cause(self, trouble):
        # There may be nothing to cause it to.
        with suppress(Refused):
            if self.jobs() and len(self.server.list("Pod")) > 1:  # one is the foreign Job's
                trouble(self)

    def _end_trouble(self):
        self.failure_rate, self._troubles = 0.1, []
        self.world.run_until(self.world.now_ms + 100)
        self.quota.pods = None
        if not self.calm:
            self.world.weather.clear_up()
        for job in self.jobs():
            if job["spec"].get("suspend"):
                self.edit_spec(job, suspend=False)
            if not job["spec"]["parallelism"]:
                self.edit_spec(job, parallelism=1)

    def _play_kubelet(self, change):
        pod, random, after = change.after, self.random, self.world.after
        if change.kind != "Pod" or pod is None:
            return
        uid = uid_of(pod)
        if change.before is None:
            start_ms, run_ms = (
                random.randint(1, 2000),
                random.randint(1, random.choice((900, 25_000))),
            )
            code = random.choice((1, 1, 2, 42)) if random.random() < self.failure_rate else 0
            ready, node = random.random() < 0.9, random.choice(NODES)
            after(start_ms, lambda: self.kubelet.start(uid, ready=ready, node=node))
            if code and pod["spec"]["restartPolicy"] == "OnFailure":
                after(start_ms + run_ms // 2, lambda: self.kubelet.restart(uid))
                code = 0
            after(start_ms + run_ms, lambda: self.kubelet.end(uid, code))
        elif w.is_deleted(pod) and not w.is_deleted(change.before):
            code = 0 if random.random() < 0.2 and "nodeName" in pod["spec"] else 137
            after(random.randint(1, 6000), lambda: self.kubelet.finish_deletion(uid, code))

    def _watch_engine(self, what, news=None, *_):
        if what == "decision":
            require(news.action != "set-aside", "no Job is set aside", news)
        elif what == "sent" and self._troubles and self.random.random() < self._ambushes:
            # Most bugs lie between two writes, where trouble at a random time seldom falls.
            trouble = self.random.choice(self._troubles)
            self._ambushes *= 0.9  # or trouble that causes writes would feed itself
            self.world.after(self.random.choice((0, 30)), lambda: self._cause(trouble))
        elif what == "message" and news.type == "command":
            rows = self.world.ledger.fleet.engines["test"].context.outstanding.rows.values()
            outstanding = sum(each.subject == news.subject for each in rows)
            require(outstanding <= MOST_OUTSTANDING, "commands are bounded", news)


def suspend_for_a_while(scenario):
    job = scenario.a_job()
    scenario.edit_spec(job, suspend=True)

    def resume():
        now = scenario.server.objects.get(uid_of(job))
        if now and now["spec"]["suspend"]:
            if has(now, "Suspended") and not is_finished(now) and scenario.random.random() < 0.5:
                scenario.server.update(uid_of(job), lambda job: job["status"].pop("startTime", 0))
            scenario.edit_spec(now, suspend=False)

    scenario.world.after(scenario.random.choice((20, 1500, 20_000)), resume)


def scale(scenario):
    job, size = scenario.a_job(), scenario.random.randint(0, 5)
    elastic = job["spec"].get("completionMode") == "Indexed" and scenario.random.random() < 0.6
    if elastic and size and "successPolicy" not in job["spec"]:
        scenario.edit_spec(job, parallelism=size, completions=size)
    else:
        scenario.edit_spec(job, parallelism=size)


def extend(scenario):
    job = scenario.a_job()
    limits = {"activeDeadlineSeconds", "backoffLimit"} & job["spec"].keys()
    scenario.edit_spec(job, **{name: min(job["spec"][name] + 5, 2**31 - 1) for name in limits})


def delete_pod(scenario):
    scenario.server.delete(scenario.a_pod(), grace_s=scenario.random.choice((None, None, 0)))


def evict(scenario):
    scenario.kubelet.evict(scenario.a_pod())


def relabel(scenario):
    scenario.server.update(scenario.a_pod(), lambda pod: pod["metadata"]["labels"].clear())


def add_stray_pod(scenario):
    job, name = scenario.a_job(), f"stray-{len(scenario.server.history)}"
    index = {w.INDEX: str(scenario.random.randint(0, 4))}
    notes = index if job["spec"].get("completionMode") == "Indexed" else {}
    scenario.server.create(w.new_pod(job, name, notes, owned=False))


def delete_job(scenario):
    job = scenario.a_job()
    propagation = scenario.random.choice(("Background", "Foreground", "Orphan"))
    scenario.server.delete(uid_of(job), propagation=propagation)
    if scenario.random.random() < 0.5:
        scenario.add_job(job["metadata"]["name"])


def set_quota(scenario):
    scenario.quota.pods = scenario.random.choice((0, 2, None))


def resync(scenario):
    scenario.world.connect()


def outage(scenario):
    scenario.world.disconnect()
    scenario.world.after(scenario.random.choice((100, 5000, 30_000)), scenario.world.connect)


def only_watch_for_a_while(scenario):
    def switch(read_only):
        scenario.world.read_only = read_only
        scenario.world.connect()

    switch(True)
    scenario.world.after(scenario.random.choice((100, 10_000)), lambda: switch(False))


def lose_ledger(scenario):
    scenario.world.replace_ledger()
    if scenario.random.random() < 0.7:
        outage(scenario)


def restore_old_ledger(scenario):
    rows = dict(scenario.world.ledger.rows)

    def restore():
        scenario.world.replace_ledger(rows)
        outage(scenario)

    scenario.world.after(scenario.random.randint(1, 30_000), restore)


USER_ACTIONS = (
    suspend_for_a_while,
    scale,
    extend,
    delete_pod,
    evict,
    relabel,
    add_stray_pod,
    delete_job,
    set_quota,
)
FAULTS = (resync, outage, only_watch_for_a_while, lose_ledger, restore_old_ledger)

if __name__ == "__main__":
    from tests.simulation.narration import narrate

    scenario = Scenario(
        int(sys.argv[1]), calm="--calm" in sys.argv, bad_nodes="--bad-nodes" in sys.argv
    )
    narrate(scenario.world)
    scenario.run()
