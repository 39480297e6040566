"""A modelled cluster and connector around the real engine, on a simulated clock.

It knows no kind of object and no decider. See `server.Kind` and `executor.ACTIONS`.
"""

from heapq import heappop, heappush
from itertools import count

from podledger.model.policy import Policy
from tests.simulation.connector import Connector
from tests.simulation.ledger import Ledger, record_of
from tests.simulation.server import Server, owner_of

MOST_STEPS_AT_ONE_TIME = 200_000


class World:
    def __init__(self, kinds, weather, policy=None, *, read_only=False):
        self.server, self.weather = Server(kinds), weather
        self.policy, self.read_only = policy or Policy(), read_only
        self.ledger, self.connector = Ledger(), None
        self.listeners = []  # each is called with ("message" | "decision" | "event" | "sent", ...)
        self.ledger_lost_at_ms = []
        self._agenda, self._serials, self._epochs = [], count(), count(1)
        self._log = []
        self._collecting = False
        self.server.listeners.append(self._changed)

    @property
    def now_ms(self):
        return self.server.now_ms

    def after(self, delay_ms, step):
        heappush(self._agenda, (self.now_ms + delay_ms, next(self._serials), step))

    def run_until(self, at_ms):
        steps = 0
        while self._agenda and self._agenda[0][0] <= at_ms:
            due_ms, _, step = heappop(self._agenda)
            steps = steps + 1 if due_ms == self.now_ms else 0
            assert steps < MOST_STEPS_AT_ONE_TIME, "a loop that lets no time pass"
            self.server.now_ms = due_ms
            step()
        self.server.now_ms = at_ms

    def connect(self):
        """Begins a new epoch."""
        self.connector = Connector(self, f"epoch-{next(self._epochs)}")
        self.connector.begin()

    def disconnect(self):
        self.connector = None

    def replace_ledger(self, rows=()):
        """With nothing, or with a backup. The connector learns of it only from the engine."""
        self._log.clear()
        self.ledger = Ledger(rows)
        self.ledger_lost_at_ms.append(self.now_ms)
        self.tell("ledger replaced")

    def append(self, event):
        self._log += [event] * self.weather.copies_of_record()
        self.after(self.weather.fold_lag_ms(), self._fold)

    def put_on_the_wire(self, command, arrive):
        """The request outlives its connector."""
        losses = len(self.ledger_lost_at_ms)

        def land():
            if command.action.type != "create_pod" or is_guarded(command.action.name):
                arrive()

        def is_guarded(pod_name):
            # A name cannot guard a create that outlasts the ledger, or the pod with that name.
            key = ("Pod", command.subject.namespace, pod_name)
            outlasted = key in self.server.names and not self.server.named(*key)
            return not outlasted and losses == len(self.ledger_lost_at_ms)

        self.after(self.weather.wire_lag_ms(), land)

    def tell(self, *news):
        for listener in self.listeners:
            listener(*news)

    def _fold(self):
        while self._log:
            size = self.weather.batch_size(len(self._log))
            events, self._log = self._log[:size], self._log[size:]
            if self.weather.crashes():
                self.ledger.restart()
            messages, decisions = self.ledger.fold([record_of(event) for event in events])
            for event in events:
                self.tell("event", event)
            for decision in decisions:
                self.tell("decision", decision)
            for message in messages:
                self.tell("message", message)
                if self.connector:
                    self.connector.receive(message)

    def _changed(self, change):
        if self.connector:
            self.connector.notice_change(change)
        obj = change.after
        owner = obj and owner_of(obj)
        deletion = not obj or "deletionTimestamp" in obj["metadata"]
        if not self._collecting and (deletion or (owner and not change.before)):
            self._collecting = True
            self.after(self.weather.watch_lag_ms(), self._collect)

    def _collect(self):
        self._collecting = False
        self.server.collect_garbage()
