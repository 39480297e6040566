"""The cost of one placement among 5,000 nodes, against one among 500, in memory.

Both clusters are filled to the same share. Each event is a new pod, or the end of an old one.
"""

import gc
import time
from collections import deque
from dataclasses import replace
from itertools import count
from random import Random

from podledger.connector.kinds import watched_kinds
from podledger.model.convert import view_of
from podledger.model.events import Gone, Result, Seen, Synced, SyncStarted
from podledger.model.policy import Policy
from podledger.processor.engine import Engine
from tests.benchmarks.figures import Figure, show

PODS_A_NODE, BATCH, ROUNDS = 3, 200, 5
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
PEERS = {"labelSelector": {"matchLabels": {"app": "new"}}}
RULES = {
    "plain": {},
    "with affinity and spread": {
        "affinity": {
            "podAntiAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": [PEERS | {"topologyKey": HOST}]
            }
        },
        "topologySpreadConstraints": [PEERS | {"topologyKey": ZONE, "maxSkew": 2}],
    },
}


class Run:
    def __init__(self, nodes):
        self._engine, self._numbers, self._draw = Engine(), count(), Random(0)
        policy = Policy(placement={"enabled": True})
        self._apply(SyncStarted(policy=policy, sender="a"))
        for number in range(nodes):
            room = {"cpu": "64", "memory": "512Gi", "nvidia.com/gpu": "8", "pods": "110"}
            metadata = self._named(f"n{number}", {HOST: f"n{number}", ZONE: str(number % 3)})
            node = {"metadata": metadata, "status": {"allocatable": room}}
            self._apply(Seen(view=view_of("Node", node, for_fitting=True)))
            for _ in range(PODS_A_NODE):
                self._apply(Seen(view=self._pod("old", {"nodeName": f"n{number}"})))
        self._apply(Synced(kinds=tuple(kind.name for kind in watched_kinds(policy, None))))

    def seconds_a_decision(self, rules):
        pods, spent, bound = [self._pod("new", rules) for _ in range(BATCH)], 0.0, deque()
        for pod in pods:
            began = time.process_time()
            step = self._apply(Seen(view=pod))
            spent += time.process_time() - began
            [command] = [each for each in step.messages if each.type == "command"]
            bound.append(replace(pod, node=command.action.node, version=pod.version + 1))
            self._apply(Result(command=command.id, outcome="done", view=bound[-1]))
        for pod in bound:
            self._apply(Gone(view=pod))
        return spent / BATCH

    def _pod(self, app, spec):
        requests = {"cpu": str(self._draw.choice((2, 4, 8))), "memory": "16Gi"}
        requests["nvidia.com/gpu"] = str(self._draw.choice((0, 1, 2)))
        spec = spec | {"schedulerName": "podledger", "restartPolicy": "Always"}
        spec["containers"] = [{"name": "main", "resources": {"requests": requests}}]
        metadata = self._named(f"p{self._draw.getrandbits(64)}", {"app": app})
        return view_of("Pod", {"metadata": metadata, "spec": spec}, for_fitting=True)

    def _named(self, name, labels):
        return {"uid": name, "name": name, "namespace": "ml", "labels": labels}

    def _apply(self, event):
        event.epoch, event.number = "e", next(self._numbers)
        return self._engine.apply(event)


def figures():
    small, large = Run(500), Run(5000)
    gc.freeze()
    for name, rules in RULES.items():
        rounds = [[run.seconds_a_decision(rules) for run in (small, large)] for _ in range(ROUNDS)]
        peer, ours = (min(each) * 1e6 for each in zip(*rounds, strict=True))
        yield Figure(f"a decision, {name}", ours, "µs", peer=peer, peer_name="500 nodes", at_most=3)


if __name__ == "__main__":
    show(figures())
