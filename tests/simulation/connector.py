"""One epoch of a modelled connector: its watches, its ticks and its executor."""

from collections import defaultdict, deque

from podledger.deciders.frame.context import COMMAND_LIFE_MS
from podledger.model.convert import view_of
from podledger.model.events import Gone, Result, Seen, Synced, SyncStarted, Tick
from tests.simulation.executor import ACTIONS
from tests.simulation.server import Actor, Refused

TICK_MS = 10_000


class Connector:
    def __init__(self, world, epoch):
        self._world, self._server, self._weather = world, world.server, world.weather
        self.epoch, self._number = epoch, 0
        self._views = {}  # the newest sent, by UID
        self._unwatched = defaultdict(deque)  # changes on their way, by kind

    def begin(self):
        world, kinds = self._world, tuple(self._server.kinds)
        self._emit(SyncStarted(policy=world.policy, sender="a", read_only=world.read_only))
        for obj in self._weather.shuffled(self._server.objects.values()):
            self._see(view_of(obj["kind"], obj))
        self._emit(Synced(kinds=kinds))
        self._later(TICK_MS, self._keep_ticking)

    def notice_change(self, change):
        self._unwatched[change.kind].append(change)
        self._later(self._weather.watch_lag_ms(), self.watch, change.kind, change.version)

    def watch(self, kind, up_to_version):
        changes = self._unwatched[kind]
        while changes and changes[0].version <= up_to_version and kind not in self._weather.stalled:
            change = changes.popleft()
            view = view_of(kind, change.after or change.before)
            if change.after:
                self._see(view)
            else:
                view.version = change.version
                self._emit(Gone(view=view))

    def receive(self, message):
        if message.epoch != self.epoch:
            return
        if message.type == "command":
            self._later(self._weather.command_lag_ms(), self._execute, message)
        elif message.type == "wake":
            self._later(max(1, message.at_ms - self._server.now_ms), lambda: self._emit(Tick()))
        elif message.type == "resync":
            self._later(0, self._world.connect)

    def skip_a_number(self):
        self._number += 1

    def _later(self, delay_ms, step, *arguments):
        self._world.after(delay_ms, lambda: self._world.connector is self and step(*arguments))

    def _emit(self, event):
        event.epoch, event.number, event.at_ms = self.epoch, self._number, self._server.now_ms
        self._number += 1
        self._world.append(event)

    def _keep_ticking(self):
        self._emit(Tick())
        self._later(TICK_MS, self._keep_ticking)

    def _see(self, view):
        old = self._views.get(view.uid)
        if self._is_newer(view) and view != old:
            self._emit(Seen(view=view))

    def _is_newer(self, view):
        old = self._views.get(view.uid)
        if old and old.version >= view.version:
            return False
        self._views[view.uid] = view
        return True

    def _execute(self, command):
        fate = self._weather.fate_of(command)
        result = Result(command=command.id, outcome="unknown")
        if fate == "unsent" or self._server.now_ms > command.deadline_ms:
            result = Result(command=command.id, outcome="refused", refusal="NotSent")
        elif fate == "late":
            self._world.put_on_the_wire(command, lambda: self._send(command))
        elif fate != "lost":
            answer = self._send(command)
            result = result if fate == "unanswered" else answer
        if fate != "silent":
            self._later(self._weather.result_lag_ms(), self._report, result)

    def _send(self, command):
        actor = Actor("podledger", command.deadline_ms - COMMAND_LIFE_MS)
        result = Result(command=command.id, outcome="done")
        try:
            obj = ACTIONS[command.action.type](self._server, command.subject, command.action, actor)
        except Refused as refusal:
            result.outcome, result.refusal = "refused", refusal.reason
            result.message, obj = refusal.message, refusal.current
        result.view = obj and view_of(obj["kind"], obj)
        self._world.tell("sent", command, result)
        return result

    def _report(self, result):
        if result.view:
            self._is_newer(result.view)  # so that the write's echo is dropped
        self._emit(result)
