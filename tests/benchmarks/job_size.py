"""The cost of an event in a Job of 100,000 pods, as a ratio to that in a Job of 100.

    python -m tests.benchmarks.job_size [PODS]

Every pod of the Job runs at once. Pods then end in random order, a tenth by failing, and a stand-in
answers each command. Only the engine and the encoding of its output are timed, in CPU time.
"""

import gc
import sys
import time
from collections import deque
from dataclasses import replace
from random import Random

from podledger.model.convert import view_of
from podledger.model.events import Result, Seen, Synced, SyncStarted, Tick
from podledger.model.policy import Policy
from podledger.model.views import Owner, PodView
from podledger.processor.engine import Engine
from podledger.processor.fleet import Folded, encode_output
from podledger.runner import ALLOCATIONS_A_COLLECTION
from tests.benchmarks.figures import Figure, show
from tests.simulation.workloads import new_job

ENDINGS, ENDING_EVERY_MS, BATCH = 20_000, 2, 50
SHAPES = {
    "NonIndexed": {"backoffLimit": 10**9},
    "Indexed": {"backoffLimit": 10**9, "completionMode": "Indexed"},
    "per-index backoff": {"backoffLimitPerIndex": 99, "completionMode": "Indexed"},
}


class Run:
    def __init__(self, pods, shape):
        annotations = {"podledger.io/backoff-base": "0"}
        job = new_job("a", "a", annotations, parallelism=pods, completions=10**7, **shape)
        self.job, self.pods, self.running = view_of("Job", job), {}, []
        self.engine, self.folded, self.commands = Engine(), Folded(), deque()
        self.events = self.now_ms = self.spent_s = 0
        self.apply(SyncStarted(policy=Policy(), sender="a"))
        self.apply(Seen(view=self.job))
        for serial in range(1, pods + 1):
            index = serial - 1 if self.job.spec.indexed else None
            self.apply(Seen(view=self.new_pod(f"a-{serial}", serial, index)))
        self.apply(Synced(kinds=("Job", "Pod")))
        self.folded = Folded()

    def new_pod(self, name, serial, index):
        self.running.append(name)
        pod = self.pods[name] = PodView(
            uid=name,
            namespace=self.job.namespace,
            name=name,
            version=1,
            created_at_ms=self.now_ms,
            owner=Owner("batch/v1", "Job", "a", "a"),
            labels=self.job.spec.selector.labels,
            phase="Running",
            tracked=True,
            serial=serial,
            index=index,
        )
        return pod

    def change(self, name, **fields):
        pod = self.pods[name] = replace(self.pods[name], version=self.events, **fields)
        return pod

    def apply(self, event):
        event.epoch, event.number, event.at_ms = "e", self.events, self.now_ms
        self.events += 1
        began_s = time.process_time()
        step = self.engine.apply(event)
        self.folded.add(step)
        if self.events % BATCH == 0:
            encode_output({"a": self.folded})
            self.folded = Folded()
        self.spent_s += time.process_time() - began_s
        self.commands += [each for each in step.messages if each.type == "command"]

    def answer(self, action):
        if action.type == "create_pod":
            return self.new_pod(action.name, action.serial, action.index)
        if action.type == "change_pod":
            return self.change(action.pod.name, tracked=False)
        self.job = replace(self.job, version=self.events, status=action.status)
        return self.job

    def cost_per_event_us(self):
        random, running, first = Random(1), self.running, self.events
        self.spent_s = 0
        for ending in range(ENDINGS):
            self.now_ms += ENDING_EVERY_MS
            if ending % 50 == 0:
                self.apply(Tick())
            place = random.randrange(len(running))
            running[place], running[-1] = running[-1], running[place]
            phase = "Failed" if random.random() < 0.1 else "Succeeded"
            self.apply(Seen(view=self.change(running.pop(), phase=phase)))
            while self.commands:
                command = self.commands.popleft()
                view = self.answer(command.action)
                self.apply(Result(command=command.id, outcome="done", view=view))
        assert self.job.status.succeeded > ENDINGS * 0.8, "the Job made no progress"
        return self.spent_s / (self.events - first) * 1e6


def figures(pods=100_000):
    gc.set_threshold(ALLOCATIONS_A_COLLECTION)  # as `podledger run` does
    for name, shape in SHAPES.items():
        small, large = (_cost_us(size, shape) for size in (100, pods))
        title = f"{name}, CPU an event at {pods:,} pods"
        yield Figure(title, large, "µs", peer=small, peer_name="100 pods", at_most=1.5)


def _cost_us(pods, shape):
    run = Run(pods, shape)
    gc.collect()
    return run.cost_per_event_us()


if __name__ == "__main__":
    show(figures(*map(int, sys.argv[1:])))
