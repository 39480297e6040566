"""The simulated cluster, with the connector's and the processor's real spans around its engine."""

from podledger.bus.interface import Batch
from podledger.model.records import encode
from podledger.processor.fleet import Fleet
from podledger.telemetry.deciding import DecidingSpans
from podledger.telemetry.watching import EventSpans
from tests.simulation.ledger import CLUSTER, record_of
from tests.transcripts.steps import Script


class Traced:
    def __init__(self, *, sampled=True):
        self.spans, self.decisions, self.commands, self.listeners = [], [], [], []
        self._sampled = sampled
        self._deciding = DecidingSpans(self)
        self.fleet = Fleet(self._deciding)
        self.script = Script()
        world = self.script.world
        self._append, world.append = world.append, self._publish
        self.fleet.load(world.ledger.rows.items())
        self.fleet.restored()
        self._untraced_decisions = []
        world.listeners.append(self._hear)
        self.run("resync")

    def samples(self, trace):
        return self._sampled

    def report(self, span):
        self.spans.append(span)

    def run(self, *lines):
        for line in lines:
            self.script.run(line)
        assert encode(self.decisions) == encode(self._untraced_decisions), "spans changed a replay"

    def said(self, action):
        return [each for each in self.decisions if (each.decider, each.action) == ("jobs", action)]

    def _publish(self, event):
        if event.type == "sync_started":
            self._events = EventSpans(self, CLUSTER)
        event.trace = self._events.begin(event, cause=None)
        self._events.appended(event.number)
        self._append(event)

    def _hear(self, what, *news):
        if what == "decision":
            self._untraced_decisions += news
        elif what == "event":
            folded = self.fleet.fold(Batch([record_of(*news)]))
            self._deciding.committed()
            self.decisions += folded[CLUSTER].decisions
            self.commands += [each for each in folded[CLUSTER].messages if each.type == "command"]
            for listener in self.listeners:
                listener(self.fleet, folded)
