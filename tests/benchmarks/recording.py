"""The events of a simulated Job of 100 pods at a time, for benchmarks that play them again."""

from dataclasses import replace
from unittest import mock

from podledger.model.views import Container
from tests.benchmarks import job_size

CONDITIONS = ("PodScheduled", "Initialized", "ContainersReady", "Ready")


class _Recorder(job_size.Run):
    def __init__(self):
        self.recorded = []
        super().__init__(100, job_size.SHAPES["NonIndexed"])

    def new_pod(self, name, serial, index):
        """With all that a kubelet reports, so that an event is as large as a real one."""
        pod = self.pods[name] = replace(
            super().new_pod(name, serial, index),
            node=f"node-{serial % 50}",
            restart_policy="Never",
            started_at_ms=self.now_ms,
            conditions=dict.fromkeys(CONDITIONS, "True"),
            containers=(Container("main", "main"),),
        )
        return pod

    def apply(self, event):
        super().apply(event)
        self.recorded.append(event)


def record_events(endings):
    """About three for each pod that ends: its end, its release and its successor."""
    with mock.patch.multiple(job_size, ENDINGS=endings, ENDING_EVERY_MS=5):
        recorder = _Recorder()
        recorder.cost_per_event_us()
    return recorder.recorded
