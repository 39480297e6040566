"""Lets a test choose which nodes are suspect, and when, without the evidence that it would take."""

from unittest import mock

from podledger.deciders.health.decider import HealthDecider
from podledger.processor import engine
from tests.simulation import workloads as w
from tests.simulation.server import Kind

KINDS = w.KINDS | {"Node": Kind()}
MARK = "example.com/suspect"


class CredulousHealth(HealthDecider):
    """Also blames every node that is labelled with MARK."""

    def when_blamed(self, listener):
        super().when_blamed(listener)
        self._tell = listener

    def blames(self, node, failed_at_ms):
        known = self.context.facts.nodes.get(node)
        return bool(known and MARK in known.view.labels) or super().blames(node, failed_at_ms)

    def changed(self, known, before):
        super().changed(known, before)
        if known.view.kind == "Node" and MARK in known.view.labels:
            self._tell(known.view.name)


def believing_marks():
    deciders = [CredulousHealth if each is HealthDecider else each for each in engine.DECIDERS]
    return mock.patch.object(engine, "DECIDERS", tuple(deciders))


def add_node(server, name, *, suspect=False):
    labels = {MARK: ""} if suspect else {}
    metadata = {"namespace": "", "name": name, "uid": name, "labels": labels}
    status = {"conditions": [{"type": "Ready", "status": "True"}]}
    server.create({"kind": "Node", "metadata": metadata, "spec": {}, "status": status})
