"""A world whose connector runs the real watcher, and the real actions of some deciders.

Each request of an action crosses the wire by itself, so the cluster can change between a live read
and the write that rests on it, and a write can outlive the connector that sent it.
"""

from types import SimpleNamespace

from podledger.connector.actions import perform
from podledger.connector.actions.sender import NotSent, Sender
from podledger.connector.kinds import KINDS, watched_kinds
from podledger.connector.kube.client import Unreachable
from podledger.connector.watcher import Watcher
from podledger.model.commands import COMMAND_LIFE_MS
from podledger.model.events import Synced, SyncStarted
from tests.simulation.connector import TICK_MS, Connector
from tests.simulation.server import Actor
from tests.simulation.world import World


class Call:
    """Suspends an action until the answer to this request comes."""

    def __init__(self, *request):
        self.request = request

    def __await__(self):
        return (yield self.request)


class Wire:
    def __init__(self, server):
        self.clock = SimpleNamespace(now_ms=lambda: server.now_ms)

    async def request(self, method, path, body=None, *, guard, params=None, **_):
        guard()
        return await Call(method, path, body, params)


class ActingConnector(Connector):
    def __init__(self, world, epoch):
        super().__init__(world, epoch)
        self._watcher = Watcher(None, SimpleNamespace(publish=self._emit), None, world.policy)
        self._views = self._watcher.views
        watched = (kind.name for kind in watched_kinds(world.policy, None))
        self._kinds = tuple(
            k for k in watched if k in world.server.kinds and k not in world.forbidden
        )

    def begin(self):
        world = self._world
        self._emit(SyncStarted(policy=world.policy, sender="a", read_only=world.read_only))
        for obj in self._weather.shuffled(self._server.objects.values()):
            if obj["kind"] in self._kinds:
                self._watcher.take_early(KINDS[obj["kind"]], [obj])
        self._emit(Synced(kinds=self._kinds))
        self._later(TICK_MS, self._keep_ticking)

    def notice_change(self, change):
        if change.kind in self._kinds:
            super().notice_change(change)

    def watch(self, kind, up_to_version):
        changes = self._unwatched[kind]
        while changes and changes[0].version <= up_to_version and kind not in self._weather.stalled:
            change = changes.popleft()
            obj = change.after or change.before
            obj = obj | {"metadata": obj["metadata"] | {"resourceVersion": str(change.version)}}
            self._watcher._take_change(KINDS[kind], "MODIFIED" if change.after else "DELETED", obj)

    def _execute(self, command):
        if command.decider not in ("maintenance", "placement"):
            super()._execute(command)
            return

        def guard():
            if self._server.now_ms > command.deadline_ms:
                raise NotSent("its deadline has passed")

        self._resume(
            command, perform(Sender(Wire(self._server), self._watcher, command, guard)), None
        )

    def _resume(self, command, action, answer):
        try:
            request = action.throw(answer) if isinstance(answer, Exception) else action.send(answer)
        except StopIteration as end:
            self._world.tell("sent", command, end.value)
            self._emit(end.value)
        else:
            self._transmit(command, request, lambda answer: self._resume(command, action, answer))

    def _transmit(self, command, request, resume):
        weather, actor = self._weather, Actor("podledger", command.deadline_ms - COMMAND_LIFE_MS)
        is_lookup = request[0] == "GET" and command.action.type != "list_pods"
        fate = "answered" if is_lookup else weather.fate_of(command)
        silence = Unreachable("no answer", maybe_sent=fate != "unsent")

        def arrive():
            response = self._world.serve(self._server, actor, *request)
            if fate in ("answered", "unanswered"):
                answer = response if fate == "answered" else silence
                self._later(weather.result_lag_ms(), resume, answer)

        if fate in ("unsent", "lost", "late"):
            self._later(0, resume, silence)
        if fate not in ("unsent", "lost"):
            lag_ms = weather.wire_lag_ms() if fate == "late" else weather.fold_lag_ms()
            self._world.after(lag_ms, arrive)
            if not is_lookup:
                self._world.tell("on the wire", command)


class ActingWorld(World):
    def __init__(self, kinds, serve, weather, policy):
        """`serve` is the HTTP face of the modelled server."""
        super().__init__(kinds, weather, policy)
        self.serve = serve
        self.forbidden = set()  # kinds that cannot be listed

    def connect(self):
        self.connector = ActingConnector(self, f"epoch-{next(self._epochs)}")
        self.connector.begin()
