"""Feeds Kubernetes objects to the real engine, restarting it from its rows after every event."""

import copy

from podledger.lint.live import with_findings
from podledger.model.convert import CONVERTERS, view_of
from podledger.model.events import Gone, Result, Seen, Synced, SyncStarted, Tick
from podledger.model.policy import Policy
from podledger.model.times import format_time
from tests.simulation.ledger import CLUSTER, Ledger, record_of

START_MS = 1_800_000_000_000


def ms(second):
    return START_MS + second * 1000


def stamp(second):
    return format_time(ms(second))


def thing(kind, name, *, owner=None, spec=None, status=None, **metadata):
    metadata |= {"name": name, "uid": f"{name}-uid", "namespace": "ml"}
    metadata.setdefault("creationTimestamp", stamp(0))
    if owner:
        owner_kind, owner_name = owner.split("/")
        api_version = "batch/v1" if owner_kind in ("Job", "CronJob") else "kubeflow.org/v1"
        reference = {"apiVersion": api_version, "kind": owner_kind, "name": owner_name}
        metadata["ownerReferences"] = [reference | {"uid": f"{owner_name}-uid", "controller": True}]
    return {"kind": kind, "metadata": metadata, "spec": spec or {}, "status": status or {}}


def pod(name="p", owner="Workflow/w", *, node="a", gpus=0, policy="Never", status=None, **metadata):
    container = {"name": "main", "resources": {"limits": {"nvidia.com/gpu": str(gpus)}}}
    spec = {"containers": [container], "restartPolicy": policy, "nodeName": node}
    return thing("Pod", name, owner=owner, spec=spec, status=status, **metadata)


def container(name="main", *, exit_code=None, at=None, reason="Error", restarts=0):
    ended = {"terminated": {"exitCode": exit_code, "reason": reason}}
    ended["terminated"]["finishedAt"] = None if at is None else stamp(at)
    state = {} if exit_code is None else {"lastState" if restarts else "state": ended}
    return {"name": name, "restartCount": restarts, **state}


def status(phase, *containers, init=(), disruption=None, message="", **more):
    condition = {"type": "DisruptionTarget", "status": "True", "message": message}
    return {
        "phase": phase,
        "startTime": stamp(10),
        "containerStatuses": list(containers or [container()]),
        "initContainerStatuses": list(init),
        "conditions": [condition | {"reason": disruption}] if disruption else [],
        **more,
    }


class Feed:
    """Each method returns the new decisions of one decider. Its messages pile up in `sent`."""

    def __init__(self, decider, **policy):
        self.decider, self.policy = decider, Policy(**policy)
        self.ledger, self.sent = Ledger(), []
        self._epochs = self._number = self._version = self._second = 0
        self.sync()

    @property
    def engine(self):
        return self.ledger.fleet.engines[CLUSTER]

    @property
    def rows(self):
        return [key for key in self.ledger.rows if key.kind.startswith(f"{self.decider}.")]

    def take_sent(self, kind):
        taken = [each for each in self.sent if each.type == kind]
        self.sent = [each for each in self.sent if each.type != kind]
        return taken

    def sync(self, *objects, at=None, read_only=False, kinds=tuple(CONVERTERS)):
        self._epochs, self._number = self._epochs + 1, 0
        opening = SyncStarted(policy=self.policy, sender="one", read_only=read_only)
        listed = [Seen(view=self._view(each)) for each in objects]
        return self._apply(opening, *listed, Synced(kinds=kinds), at=at)

    def see(self, raw, *, at=None, actor=None):
        return self._apply(Seen(view=self._view(raw), actor=actor), at=at)

    def gone(self, raw, *, at=None, actor=None):
        return self._apply(Gone(view=self._view(raw), actor=actor), at=at)

    def tick(self, at):
        return self._apply(Tick(), at=at)

    def answer(self, command, outcome, raw=None, **more):
        view = raw and self._view(raw)
        return self._apply(Result(command=command.id, outcome=outcome, view=view, **more), at=None)

    def _view(self, raw):
        raw, self._version = copy.deepcopy(raw), self._version + 1
        raw["metadata"]["resourceVersion"] = str(self._version)
        view = view_of(raw["kind"], raw)
        return with_findings(view, raw, None, self.policy) if view.kind == "Job" else view

    def _apply(self, *events, at):
        self._second, said = at or self._second, []
        for event in events:
            event.epoch, event.number = f"e{self._epochs}", self._number
            event.at_ms, self._number = ms(self._second), self._number + 1
            messages, decisions = self.ledger.fold([record_of(event)])
            self.sent += [each for each in messages if getattr(each, "decider", "") == self.decider]
            said += [each for each in decisions if each.decider == self.decider]
            self.ledger.restart()
        return said


def brief(decisions):
    return [f"{each.action} {each.reason}" for each in decisions]
