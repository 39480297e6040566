"""The cost of a pod event and of an admission with 5,000 nodes and requests, as a ratio to 50.

    python -m tests.benchmarks.queue_size

Each node runs pods and has one request, of one of five requestors; five are in progress. An
admission is everything that one request's end causes, until the next is Scheduled. A new request
keeps the queue's length. The engine and the encoding of its output are timed, in CPU time.
"""

import gc
import time
from dataclasses import replace
from random import Random

from podledger.model.events import Gone, Result, Seen, Synced, SyncStarted
from podledger.model.maintenance_views import (
    ConfigView,
    RequestCondition,
    RequestStatus,
    RequestView,
)
from podledger.model.policy import Policy
from podledger.model.views import NodeView, Owner, PodView
from podledger.processor.engine import Engine
from podledger.processor.fleet import Folded, encode_output
from tests.benchmarks.figures import Figure, show

SMALL, LARGE, PODS_A_NODE, SLOTS, SAMPLES = 50, 5000, 4, 5, 1000
NOW_MS = 1_800_000_000_000
KINDS = ("Pod", "Node", "NodeMaintenance", "MaintenanceOperatorConfig", "DaemonSet", "Lease")
POLICIES = {
    "default policy": {},
    "zones, protection, spare_work": {
        "pools": [{"name": "zones", "by_label": "zone", "max_unavailable": SLOTS}],
        "protected": ["keep=true"],
        "spare_work": True,
    },
    "a pool for each rack of 8": {
        "pools": [{"name": "racks", "by_label": "rack", "max_parallel": 1}]
    },
}


class Run:
    def __init__(self, size, settings):
        self.engine, self.chance, self.events, self.serial = Engine(), Random(1), 0, 0
        self.requests, self.started, self.pods = {}, [], []
        policy = Policy(maintenance={"enabled": True, **settings})
        self.apply(SyncStarted(policy=policy, sender="a"))
        config = self.identity("default", "podledger")
        self.apply(Seen(view=ConfigView(**config, max_parallel=SLOTS)))
        for number in range(size):
            self.add_node(number)
        self.apply(Synced(kinds=KINDS))

    def identity(self, name, namespace="default"):
        self.serial += 1
        created = {"created_at_ms": NOW_MS + self.serial - 10**6, "version": 1}
        return {"uid": f"{name}-{self.serial}", "name": name, "namespace": namespace, **created}

    def add_node(self, number):
        node, labels = f"n{number}", {"zone": f"z{number % 3}", "rack": f"r{number // 8}"}
        self.apply(Seen(view=NodeView(**self.identity(node, ""), labels=labels)))
        workload = f"train-{number // 8}"
        for _ in range(PODS_A_NODE):
            pod = PodView(
                **self.identity(f"pod-{self.serial}"),
                owner=Owner("kubeflow.org/v1", "PyTorchJob", workload, workload),
                node=node,
                phase="Running",
                restart_policy="Never",
                started_at_ms=NOW_MS - self.chance.randrange(10**9),
            )
            self.pods.append(pod)
            self.apply(Seen(view=pod))
        self.request(node)

    def request(self, node):
        view = RequestView(
            **self.identity(node),
            requestor=f"team-{self.chance.randrange(5)}",
            node=node,
            owned_by_node=True,
            annotations={},
            status=RequestStatus((RequestCondition("Ready", "False", "Pending"),)),
        )
        self.requests[view.uid] = view
        self.apply(Seen(view=view))

    def apply(self, first):
        """Applies an event and answers the status writes that follow. Returns the CPU seconds."""
        events, spent_s = [first], 0.0
        while events:
            event, folded = events.pop(), Folded()
            event.epoch, event.number, event.at_ms = "e", self.events, NOW_MS + self.events
            self.events += 1
            began_s = time.thread_time()
            folded.add(self.engine.apply(event))
            encode_output({"cluster": folded})
            spent_s += time.thread_time() - began_s
            events += filter(None, map(self.answer, folded.messages))
        return spent_s

    def answer(self, command):
        if command.type != "command" or command.action.type != "write_request_status":
            return None
        old, status = self.requests[command.subject.uid], command.action.status
        view = self.requests[old.uid] = replace(old, version=old.version + 1, status=status)
        if status.conditions[0].reason == "Scheduled":
            self.started.append(view.uid)
        return Result(command=command.id, outcome="done", view=view)

    def pod_event(self):
        place = self.chance.randrange(len(self.pods))
        pod = self.pods[place]
        conditions = {"Ready": str(not pod.ready)}
        self.pods[place] = replace(pod, version=pod.version + 1, conditions=conditions)
        return self.apply(Seen(view=self.pods[place]))

    def admission(self):
        view = self.requests.pop(self.started.pop(0))
        spent_s = self.apply(Gone(view=view))
        assert len(self.started) == SLOTS
        self.request(view.node)
        return spent_s


def figures():
    for name, settings in POLICIES.items():
        runs = Run(SMALL, settings), Run(LARGE, settings)
        gc.collect()
        gc.freeze()
        for step, target in ((Run.pod_event, 2), (Run.admission, 10)):
            # By turns, so that both sizes meet the same noise.
            samples = zip(*([step(run) for run in runs] for _ in range(SAMPLES)), strict=True)
            small_us, large_us = (1e6 * sum(each) / SAMPLES for each in samples)
            title = f"{name}, {step.__name__.replace('_', ' ')} with {LARGE:,} nodes"
            yield Figure(title, large_us, "µs", small_us, f"{SMALL} nodes", at_most=target)


if __name__ == "__main__":
    show(figures())
