"""Plays another controller and a kubelet, one Job each, to the real engine.

The engine is rebuilt from its stored rows after every event, beside a twin that never stops.
"""

from dataclasses import replace
from itertools import count

from podledger.model.events import Gone, Seen, Synced, SyncStarted, Tick
from podledger.model.policy import Policy
from podledger.model.views import Condition, Container, JobSpec, JobStatus, JobView, Owner, PodView
from tests.simulation.ledger import Ledger, record_of

START_MS = 1_800_000_000_000


def at_ms(seconds):
    return START_MS + int(seconds * 1000)


class Stage:
    def __init__(self, policy=None, *, watching=True):
        self.policy, self.now_s, self.watching = policy or Policy(), 0, False
        self.objects, self.decisions, self.ledger = {}, [], Ledger()
        self._versions, self._epochs, self._wake_ms = count(1), count(), None
        if watching:
            self.sync()

    def sync(self):
        self._epoch, self._numbers, self.watching = f"e{next(self._epochs)}", count(), True
        self._send(SyncStarted(policy=self.policy, sender="us", read_only=True))
        for view in self.objects.values():
            self._send(Seen(view=view))
        self._send(Synced(kinds=("Job", "Pod")))

    def at(self, seconds):
        """Time passes, with the ticks that the engine asks for."""
        while self.watching and self._wake_ms and self._wake_ms <= at_ms(seconds):
            self.now_s, self._wake_ms = (self._wake_ms - START_MS) / 1000, None
            self._send(Tick())
        self.now_s = seconds

    def job(self, name="job", annotations=None, **spec):
        return Controller(self, name, annotations or {}, spec)

    def put(self, view, **changes):
        view = self.objects[view.uid] = replace(view, version=next(self._versions), **changes)
        self._send(Seen(view=view))

    def remove(self, uid):
        self._send(Gone(view=replace(self.objects.pop(uid), version=next(self._versions))))

    def tick(self):
        self._send(Tick())

    def said(self, decider, *actions):
        return [e for e in self.decisions if e.decider == decider and e.action in actions]

    def findings(self):
        """All that the shadow decider says within an hour: reasons, with their explanations."""
        self.at(self.now_s + 3600)
        return [
            f"{each.reason}:{cause}" if (cause := each.facts.get("explained_by")) else each.reason
            for each in self.said("shadow", "differ", "compare", "leave-out", "set-aside")
        ]

    @property
    def stamp_ms(self):
        return at_ms(int(self.now_s))

    def _send(self, event):
        if not self.watching:
            return
        event.epoch, event.number = self._epoch, next(self._numbers)
        event.at_ms = at_ms(self.now_s)
        messages, decisions = self.ledger.fold([record_of(event)])
        self.ledger.restart()
        self.decisions += decisions
        for message in messages:
            assert message.type == "wake"
            self._wake_ms = message.at_ms


class Controller:
    """Does what it is told, rightly or not. Pods are numbered from 1."""

    def __init__(self, stage, name, annotations, spec):
        self._stage, self._name, self._pods = stage, name, count(1)
        spec = JobSpec(**{"completions": 1, **spec})
        view = JobView(
            **self._identity(name), annotations=annotations, spec=spec, status=JobStatus()
        )
        stage.put(view)

    @property
    def view(self):
        return self._stage.objects[self._name]

    def edit(self, **spec):
        view = self.view
        self._stage.put(view, spec=replace(view.spec, **spec), generation=view.generation + 1)

    def status(self, **fields):
        started_at_ms = self.view.status.started_at_ms or self.view.created_at_ms
        status = replace(self.view.status, **{"started_at_ms": started_at_ms, **fields})
        self._stage.put(self.view, status=status)

    def condition(self, kind, reason, message="", **fields):
        added = Condition(kind, "True", reason, message, self._stage.stamp_ms)
        self.status(conditions=(*self.view.status.conditions, added), **fields)

    def complete(self, **fields):
        self.condition("Complete", "CompletionsReached", active=0, **{"succeeded": 1, **fields})

    def give_up(self, reason="BackoffLimitExceeded", message="", **fields):
        self.condition("Failed", reason, message, active=0, **fields)

    def create(self, index=None, *, runs=True, **fields):
        number = next(self._pods)
        owner = Owner("batch/v1", "Job", self._name, self._name)
        identity = self._identity(f"{self._name}-{number}")
        self._stage.put(PodView(**identity, owner=owner, tracked=True, index=index, **fields))
        if runs:
            self.change(number, phase="Running")

    def start(self, pods=1):
        for index in range(pods):
            self.create(index if self.view.spec.indexed else None)
        self.status(active=pods)

    def change(self, number, **fields):
        self._stage.put(self._stage.objects[f"{self._name}-{number}"], **fields)

    def exit(self, number, code, ago_s=0, **fields):
        finished_at_ms = self._stage.stamp_ms - ago_s * 1000
        main = Container("main", "main", exit_code=code, finished_at_ms=finished_at_ms)
        self.change(number, phase="Failed" if code else "Succeeded", containers=(main,), **fields)

    def count(self, number, **status):
        self.change(number, tracked=False)
        self.status(**status)

    def delete(self, number):
        self.change(number, deleted_at_ms=self._stage.stamp_ms)

    def remove(self, number):
        """As a controller removes a pod that is not to be counted."""
        self.change(number, tracked=False)
        self.delete(number)

    def _identity(self, name):
        identity = {"uid": name, "name": name, "namespace": "ns", "version": 0}
        return {**identity, "created_at_ms": self._stage.stamp_ms}
