"""A small cluster for the health decider: nodes, pods that end, and an executor that is obeyed."""

import copy
from itertools import count

from podledger.connector.actions.health import repair_manifest, taint_patch
from podledger.model.health_names import SUSPECT_TAINT
from podledger.model.policy import Policy
from tests.simulation.ledger import Ledger
from tests.unit.deciders.feed import Feed, container, pod, stamp, status, thing

RESTART_EVERY = 17  # events. An engine that never restarts must give the same bytes throughout.


class SeldomRestarted(Ledger):
    events = 0

    def restart(self):
        self.events += 1
        if self.events % RESTART_EVERY == 0:
            super().restart()


class Yard(Feed):
    """Its nodes are n0, n1 and so on. Every decision of health piles up in `said`."""

    def __init__(self, nodes=12, maintenance=None, **health):
        self.said, self.now, self._serials = [], 100, count()
        super().__init__("health", health=health, maintenance=maintenance or {})
        self.ledger, self.pods, self.requests = SeldomRestarted(), {}, {}
        self.nodes = {f"n{number}": self.new_node(f"n{number}") for number in range(nodes)}
        self.resync()

    @staticmethod
    def new_node(name, machine=None, **metadata):
        node = thing("Node", name, labels={"rack": f"r{int(name[1:]) // 4}"}, annotations={})
        node["metadata"] |= metadata
        node["spec"] = {"providerID": f"metal://{machine or name}"}
        return node

    @property
    def suspects(self):
        rows = self.engine.context.store.tables["health.suspicion"].rows
        return {name: row.state for name, row in rows.items()}

    @property
    def tainted(self):
        return {
            name
            for name, node in self.nodes.items()
            if any(each["key"] == SUSPECT_TAINT for each in node["spec"].get("taints") or ())
        }

    @property
    def requested(self):
        return sorted(each["spec"]["nodeName"] for each in self.requests.values())

    def reasons(self, action):
        return [each.reason for each in self.said if each.action == action]

    def resync(self, *, lose_ledger=False, read_only=False, **health):
        if lose_ledger:
            self.ledger = SeldomRestarted()
        settings = self.policy.model_dump(mode="json")
        self.policy = Policy(**settings | {"health": settings["health"] | health})
        self.sent, self.now = [], self.now + 1
        objects = [*self.nodes.values(), *self.pods.values(), *self.requests.values()]
        self.sync(*objects, at=self.now, read_only=read_only)

    def wait(self, seconds):
        self.now += seconds
        self.tick(self.now)

    def end(self, owner, node, exit_code=0, *, ran=1, after=1, reason="Error", gpus=1, **more):
        self.now += after
        ended = container(exit_code=exit_code, at=self.now, reason=reason)
        phase = "Failed" if exit_code else "Succeeded"
        state = status(phase, ended, startTime=stamp(self.now - ran), **more)
        return self._show(owner, node, state, gpus, reason == "OOMKilled")

    def start(self, owner, node):
        return self._show(owner, node, status("Running", startTime=stamp(self.now)), 1, False)

    def eat(self, node, workloads=4, **how):
        """New workloads fail on this node, and then succeed on the last two."""
        for _ in range(workloads):
            owner = f"Job/eaten-{next(self._serials)}"
            self.end(owner, node, 1, **how)
            for other in list(self.nodes)[-2:]:
                self.end(owner, other)

    def edit(self, name, *, annotations=None, **spec):
        node = self.nodes[name]
        merged = node["metadata"]["annotations"] | (annotations or {})
        node["metadata"]["annotations"] = {key: text for key, text in merged.items() if text}
        node["spec"] |= spec
        return node

    def obey(self):
        """Carries out commands until there are none. Returns their types."""
        done = []
        while commands := self.take_sent("command"):
            for command in commands:
                done.append(command.action.type)
                assert len(done) < 50, "it does not come to rest"
                self.answer(command, "done", self.carry_out(command))
        return done

    def carry_out(self, command):
        action, name = command.action, command.subject.name
        if action.type == "set_suspect_taint":
            if patch := taint_patch(self.nodes[name], action):
                self.edit(name, annotations=patch["metadata"]["annotations"], **patch["spec"])
            return self.nodes[name]
        if action.type == "file_repair":
            request = repair_manifest(name, action)
            request["metadata"] |= {"uid": f"r{next(self._serials)}", "namespace": action.namespace}
            return self.requests.setdefault(action.name, request)
        self.gone(self.requests.pop(name))
        return None

    def _show(self, owner, node, state, gpus, has_memory_limit):
        name = f"pod-{next(self._serials)}"
        raw = self.pods[name] = pod(name, owner, node=node, gpus=gpus, status=state)
        if has_memory_limit:
            raw["spec"]["containers"][0]["resources"]["limits"]["memory"] = "1Gi"
        self.see(copy.deepcopy(raw), at=self.now)
        return raw

    def _apply(self, *events, at):
        said = super()._apply(*events, at=at)
        assert not [each for each in said if each.action == "set-aside"]
        self.said += said
        return said
