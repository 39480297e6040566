"""How many status writes a Job's end takes, when the removal of its finalizers is slow."""

from dataclasses import replace

from podledger.model.convert import view_of
from podledger.model.events import Result, Seen, Synced, SyncStarted, Tick
from podledger.model.policy import Policy
from podledger.model.views import Owner, PodView
from podledger.processor.engine import Engine
from tests.simulation.workloads import new_job


class EndedJob:
    """Its three pods have succeeded. Status writes are answered at once, and releases are held."""

    def __init__(self):
        self.engine, self.events, self.now_ms = Engine(), 0, 0
        self.releases, self.written = [], []
        self.job = view_of("Job", new_job("a", "a", {}, parallelism=3, completions=3))
        self.pods = {f"a-{serial}": self._pod(serial) for serial in (1, 2, 3)}
        self.apply(SyncStarted(policy=Policy(), sender="a"))
        for view in (self.job, *self.pods.values()):
            self.apply(Seen(view=view))
        self.apply(Synced(kinds=("Job", "Pod")))

    def _pod(self, serial):
        return PodView(
            uid=f"a-{serial}",
            namespace=self.job.namespace,
            name=f"a-{serial}",
            version=1,
            created_at_ms=0,
            owner=Owner("batch/v1", "Job", "a", "a"),
            labels=self.job.spec.selector.labels,
            phase="Succeeded",
            tracked=True,
            serial=serial,
        )

    def apply(self, event):
        event.epoch, event.number, event.at_ms = "e", self.events, self.now_ms
        self.events += 1
        for command in (
            each for each in self.engine.apply(event).messages if each.type == "command"
        ):
            if command.action.type == "change_pod":
                self.releases.append(command)
                continue
            status = command.action.status
            self.job = replace(self.job, version=self.job.version + 1, status=status)
            self.written.append((status.succeeded, status.finished))
            self.apply(Result(command=command.id, outcome="done", view=self.job))

    def release_one_and_wait(self, wait_ms):
        command = self.releases.pop()
        pod = replace(self.pods[command.action.pod.uid], version=2, tracked=False)
        self.apply(Result(command=command.id, outcome="done", view=pod))
        self.now_ms += wait_ms
        self.apply(Tick())


def test_releases_under_way_are_waited_for():
    job = EndedJob()
    for _ in range(3):
        job.release_one_and_wait(1000)
    assert job.written == [(0, False), (3, True)]


def test_but_not_for_long():
    job = EndedJob()
    job.release_one_and_wait(6000)
    assert job.written == [(0, False), (1, False)]
