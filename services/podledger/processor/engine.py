"""The engine of one cluster: an event in; rows, messages and decisions out.

It has no clock, no I/O and no randomness. The caller must store each step whole, together with its
position in the log, before it acts on the step's messages. An engine restored from the rows of any
step goes on exactly as this one does.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from podledger.deciders.attempts.decider import AttemptsDecider
from podledger.deciders.findings.decider import FindingsDecider
from podledger.deciders.frame.context import Clock, Context, Terms
from podledger.deciders.frame.decider import Decider
from podledger.deciders.frame.tables import Changes
from podledger.deciders.health.decider import HealthDecider
from podledger.deciders.jobs.decider import JobsDecider
from podledger.deciders.kubeflow.decider import KubeflowDecider
from podledger.deciders.maintenance.decider import MaintenanceDecider
from podledger.deciders.placement.decider import PlacementDecider
from podledger.deciders.shadow.decider import ShadowDecider
from podledger.model.commands import LONGEST_SEND_MS, Command, Message, Wake
from podledger.model.decisions import Decision
from podledger.model.events import Event, Gone, Result, Synced
from podledger.model.records import UnknownFormat, decode_row
from podledger.processor.epochs import Epochs, Following
from podledger.processor.recorder import Change, Recorder

# A decider may read the rows of those before it.
DECIDERS: tuple[type[Decider], ...] = (
    AttemptsDecider,
    HealthDecider,
    JobsDecider,
    ShadowDecider,
    FindingsDecider,
    KubeflowDecider,
    PlacementDecider,
    MaintenanceDecider,
)
RESULT_PATIENCE_MS = LONGEST_SEND_MS + 5000
ONLY_KEY = "self"


class Step(NamedTuple):
    rows: Changes  # live objects: encode them before the next event, or keep only the latest
    messages: list[Message]
    decisions: list[Decision]


@dataclass(slots=True)
class Header:
    """What nearly every event changes. The terms, which are larger, have a row of their own."""

    clock: Clock
    following: Following
    wake_asked_ms: int | None = None


class Engine:
    def __init__(self) -> None:
        context = self.context = Context()
        self._epochs = Epochs(context)
        self._recorder = Recorder(context)
        self._headers = context.store.table("cluster", Header)
        self._terms = context.store.table("terms", Terms)
        self.header = Header(context.clock, self._epochs.following)
        self.deciders = {decider.name: decider(context) for decider in DECIDERS}
        self._in_order = list(self.deciders.values())
        self._on_change = [each.changed for each in self._in_order]
        self._on_decide = [
            each.decide for each in self._in_order if type(each).decide is not Decider.decide
        ]

    def load(self, kind: str, key: str, data: bytes) -> None:
        """Take in a stored row. Call `restored` after the last."""
        table = self.context.store.tables.get(kind)
        if table is None:
            raise UnknownFormat(f"it is of the kind {kind!r}, which only a later podledger knows")
        table.rows[key] = decode_row(table.row_type, data)

    def restored(self) -> None:
        context = self.context
        context.terms = self._terms.get(ONLY_KEY) or context.terms
        if header := self._headers.get(ONLY_KEY):
            self.header = header
            context.clock = header.clock
            self._epochs.following = header.following
        context.timers.rebuild()
        self._recorder.rebuild()
        if self.header.following.phase == "live":
            for decider in self._in_order:
                decider.rebuild()

    def apply(self, event: Event) -> Step:
        if self._epochs.admits(event):
            self.context.trace = event.trace
            self.context.actor = getattr(event, "actor", None)
            self._dispatch(event)
            self._ask_to_be_woken()
        return self._finish_step()

    def lose(self, why: str) -> Step:
        """Some events could not be read."""
        self._epochs.lose(why, self.context.clock.now_ms)
        return self._finish_step()

    def _dispatch(self, event: Event) -> None:
        if event.type == "seen":
            self._announce(self._recorder.see(event.view))
        elif event.type == "result":
            self._take_result(event)
        elif event.type == "gone":
            self._take_gone(event)
        elif event.type == "sync_started":
            self._start_sync()
        elif event.type == "synced":
            self._end_sync(event)
        elif self._epochs.following.phase == "live":
            self._tick()
        self._decide()

    def _announce(self, change: Change | None) -> None:
        if change and self._epochs.following.phase == "live":
            known, before = change
            for changed in self._on_change:
                changed(known, before)

    def _decide(self) -> None:
        if self._epochs.following.phase == "live":
            for decide in self._on_decide:
                decide()

    def _take_gone(self, event: Gone) -> None:
        self._announce(self._recorder.see(event.view))
        self._announce(self._recorder.bury(event.view.uid, event.view.kind))

    def _take_result(self, result: Result) -> None:
        # The view counts even if the command has expired: the watcher drops the write's echo.
        if result.view:
            self._announce(self._recorder.see(result.view, from_result=True))
        if command := self.context.outstanding.get(str(result.command)):
            self._resolve(command, result)

    def _resolve(self, command: Command, result: Result) -> None:
        self.context.outstanding.drop(str(command.id))
        self.deciders[command.decider].resolved(command, result)

    def _start_sync(self) -> None:
        self._terms.put(ONLY_KEY, self.context.terms)
        self.context.timers.clear()
        self.header.wake_asked_ms = None
        for key in list(self.context.outstanding.rows):
            self.context.outstanding.drop(key)

    def _end_sync(self, event: Synced) -> None:
        clock, following = self.context.clock, self._epochs.following
        self.context.terms.kinds = event.kinds
        self._terms.put(ONLY_KEY, self.context.terms)
        self._recorder.bury_unseen(event.kinds)
        following.phase = "live"
        clock.ticked_ms = clock.now_ms
        for decider in self._in_order:
            decider.synced()
        self._epochs.report("Synced", "Every object has been listed")
        following.synced_at_ms = clock.now_ms

    def _tick(self) -> None:
        context = self.context
        now_ms = context.clock.ticked_ms = context.clock.now_ms
        if self.header.wake_asked_ms is not None and self.header.wake_asked_ms <= now_ms:
            self.header.wake_asked_ms = None
        self._expire_commands(now_ms)
        for timer in context.timers.take_due(now_ms):
            context.trace, context.is_woken = timer.trace, True
            self.deciders[timer.decider].timer_fired(timer.key)
            self._decide()
        context.trace, context.is_woken = None, False
        self._recorder.clear_tombstones(self._in_order)

    def _expire_commands(self, now_ms: int) -> None:
        outstanding = self.context.outstanding.rows.values()
        overdue = [each for each in outstanding if each.deadline_ms + RESULT_PATIENCE_MS < now_ms]
        for command in sorted(overdue, key=lambda each: each.id):
            silence = Result(command=command.id, outcome="unknown", message="no result came")
            self._resolve(command, silence)
        self._decide()

    def _ask_to_be_woken(self) -> None:
        earliest_ms, asked_ms = self.context.timers.earliest_ms, self.header.wake_asked_ms
        if earliest_ms is not None and (asked_ms is None or earliest_ms < asked_ms):
            self.header.wake_asked_ms = earliest_ms
            self.context.messages.append(Wake(epoch=self.context.terms.epoch, at_ms=earliest_ms))

    def _finish_step(self) -> Step:
        context, header = self.context, self.header
        header.following = self._epochs.following
        self._headers.put(ONLY_KEY, header)
        step = Step(context.store.take_changes(), context.messages, context.decisions)
        context.messages, context.decisions = [], []
        return step
