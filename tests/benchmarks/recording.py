"""The events of a simulated Job of 100 pods at a time, for benchmarks that play them again.

Each pod goes the way of a real one: it is created, bound, taken on by a kubelet, runs, ends (a
tenth by failing) and is released.
"""

from dataclasses import replace
from unittest import mock

from podledger.model.events import Seen
from podledger.model.views import Container
from tests.benchmarks import job_size

NODES = 50


def _conditions(is_ready):
    ready = dict.fromkeys(("ContainersReady", "Ready"), str(is_ready))
    return {"PodScheduled": "True", "Initialized": "True", **ready}


class _Recorder(job_size.Run):
    def __init__(self):
        self.recorded = []
        super().__init__(100, job_size.SHAPES["NonIndexed"])

    def new_pod(self, name, serial, index):
        pod = super().new_pod(name, serial, index)
        self.pods[name] = replace(pod, phase="Pending", restart_policy="Never")
        return self.pods[name]

    def change(self, name, **fields):
        if fields.get("phase") in ("Succeeded", "Failed"):
            ending = (0, "Completed") if fields["phase"] == "Succeeded" else (1, "Error")
            fields["containers"] = (Container("main", "main", 0, *ending, self.now_ms),)
            fields["conditions"] = _conditions(False)
        return super().change(name, **fields)

    def apply(self, event):
        super().apply(event)
        self.recorded.append(event)
        view = getattr(event, "view", None)
        if view and view.kind == "Pod" and view.node is None:
            self._start(view)

    def _start(self, pod):
        taken_on = {"started_at_ms": self.now_ms, "containers": (Container("main", "main"),)}
        for fields in (
            {"node": f"node-{pod.serial % NODES}", "conditions": {"PodScheduled": "True"}},
            {**taken_on, "conditions": _conditions(False)},
            {"phase": "Running", "conditions": _conditions(True)},
        ):
            self.apply(Seen(view=self.change(pod.name, **fields)))


def record_events(endings):
    """About six for each pod that ends."""
    with mock.patch.multiple(job_size, ENDINGS=endings, ENDING_EVERY_MS=10):
        recorder = _Recorder()
        recorder.cost_per_event_us()
    return recorder.recorded
