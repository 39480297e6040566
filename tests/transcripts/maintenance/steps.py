"""The steps that a transcript of maintenance may take, besides those for Jobs."""

from dataclasses import replace

from podledger.model.policy import Policy
from tests.simulation import workloads as w
from tests.simulation.maintenance import cluster as c
from tests.simulation.maintenance.world import MaintenanceWorld
from tests.simulation.server import Refused, uid_of
from tests.simulation.weather import Calm
from tests.transcripts.maintenance.report import MaintenanceReport
from tests.transcripts.steps import Script, _take_annotations


class MaintenanceScript(Script):
    """podledger is not running until `start`."""

    def __init__(self):
        self.world = MaintenanceWorld(Calm())
        self.server, self.cluster = self.world.server, self.world.cluster
        self.report = MaintenanceReport(self.world)
        self._kubelet, self._automatic = w.Kubelet(self.server), True
        self.server.listeners.append(self._play_kubelet)

    def _play_kubelet(self, change):
        pod = change.after
        if change.kind == "Pod" and pod and "nodeName" not in pod["spec"] and not change.before:
            node = self.cluster.schedulable()[0]
            self.world.after(0, lambda: self._kubelet.start(uid_of(pod), node=node))
        elif change.before:
            super()._play_kubelet(change)

    def _request(self, name):
        return self.cluster.find(c.REQUEST, name)

    # podledger

    def start(self, read_only=False, **settings):
        self.world.read_only = read_only
        self.world.policy = Policy(maintenance={"enabled": True} | settings)
        self.restart()

    def forbid(self, *kinds):
        self.world.forbidden = set(kinds)

    def deny(self, name=None):
        """Admission refuses every write to this request. With no name, to none."""

        def admit(verb, obj):
            if (verb, obj["kind"], c.name_of(obj)) == ("update", c.REQUEST, name):
                raise Refused("Denied", "refused by admission")

        self.server.admission[:] = [admit]

    def poison(self, name):
        """Deciding for this request raises an error, in the engine and its twin, till a restart."""
        ledger = self.world.ledger
        for fleet in (ledger.fleet, ledger._twin):
            site = fleet.engines["test"].deciders["maintenance"].site
            request = site.requests[uid_of(self._request(name))]
            request.rules = replace(request.rules, drain_selector=None, urgency=None)

    # Nodes and pods

    def nodes(self, *names, **labels):
        for name in names:
            self.cluster.node(name, **labels)

    def cordon(self, node):
        self.cluster.cordon(self.cluster.find("Node", node))

    def uncordon(self, node):
        self.cluster.cordon(self.cluster.find("Node", node), False)

    def pod(self, name, node, **traits):
        self.cluster.pod(name, node, **traits)

    def budget(self, app, allowed):
        self.cluster.budget(app, allowed)

    # Requests

    def config(self, **fields):
        self.cluster.config(_take_annotations(fields), **fields)

    def resume(self):
        self.cluster.config({c.HALTED: None})

    def remove(self, kind, name):
        self.server.delete(uid_of(self.cluster.find(kind, name)))

    def request(self, *nodes, by="ops", annotations=(), **spec):
        """One for each node, named after its requestor and the node."""
        notes = dict(annotations) | _take_annotations(spec)
        for node in nodes:
            self.cluster.request(f"{by}-{node}", node, by, notes, **spec)

    def change(self, name, **spec):
        notes = {"annotations": _take_annotations(spec)}
        self.cluster.patch(self._request(name), metadata=notes, spec=spec)

    def done(self, *names):
        for name in names:
            self.remove(c.REQUEST, name)

    def fail(self, name):
        self.cluster.fail(self._request(name))

    def recover(self, name):
        self.cluster.fail(self._request(name), False)

    def describe(self, name):
        request = self._request(name)
        ready, finalizers = c.condition_of(request, "Ready"), request["metadata"]["finalizers"]
        words = [ready.get("reason", "no status"), ready.get("message"), *finalizers]
        self.report.say(f"{name} shows: {' | '.join(filter(None, words))}")

    # The original operator

    def lease(self, holder="operator"):
        self.cluster.renew_lease(holder)

    def left(self, name, phase, finalizer=True, was_cordoned=None):
        """How far the original had come with a request."""
        notes = {c.INITIAL_STATE: None if was_cordoned is None else str(was_cordoned).lower()}
        metadata = {"finalizers": [c.FINALIZER] * finalizer, "annotations": notes}
        request = self.cluster.patch(self._request(name), metadata=metadata)
        self.cluster.set_condition(request, "Ready", phase == "Ready", phase)
