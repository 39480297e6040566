"""Feeds one cluster's events to the engine, as its connector would have."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from podledger.errors import BadInput
from podledger.model.decisions import Decision
from podledger.model.events import Event, Synced, SyncStarted, Tick
from podledger.model.policy import Policy
from podledger.model.records import Undecodable, UnknownFormat
from podledger.processor.engine import Engine

EPOCH = "replay"
TICK_EVERY_MS = 10_000  # of the log's time, to clear tombstones away

PolicyChanges = dict[str, Any]  # the settings that were given, by section


def changed_policy(policy: Policy, changes: PolicyChanges) -> Policy:
    return Policy.model_validate(_overlaid(policy.model_dump(mode="json"), changes))


def _overlaid(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _overlaid(base[key], value) if isinstance(value, dict) and key in base else value
        for key, value in changes.items()
    }


class Player:
    def __init__(self) -> None:
        self.engine = Engine()

    def play(self, events: list[Event]) -> list[Decision]:
        raise NotImplementedError

    def finish(self, until_ms: int) -> list[Decision]:
        return []


class ImportPlayer(Player):
    """Makes one read-only epoch of the whole log, with a tick whenever a timer is due."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self._policy = policy
        self._number = -1
        self._next_tick_ms = 0
        self._decisions: list[Decision] = []

    def play(self, events: list[Event]) -> list[Decision]:
        if self._number < 0:
            at_ms = events[0].at_ms
            self._apply(SyncStarted(at_ms=at_ms, policy=self._policy, sender=EPOCH, read_only=True))
            self._apply(Synced(at_ms=at_ms, kinds=()))
        timers = self.engine.context.timers
        for event in events:
            at_ms, due_ms = event.at_ms, timers.earliest_ms
            if at_ms >= self._next_tick_ms or (due_ms is not None and due_ms <= at_ms):
                self._advance(at_ms)
            self._apply(event)
        decisions, self._decisions = self._decisions, []
        return decisions

    def finish(self, until_ms: int) -> list[Decision]:
        if self._number >= 0:
            self._advance(until_ms)
        return self._decisions

    def _advance(self, to_ms: int) -> None:
        context, ticked_ms = self.engine.context, None
        while (due_ms := context.timers.earliest_ms) is not None and due_ms <= to_ms:
            # A decider may ask again for a time that has come. It must not stop the clock.
            at_ms = max(due_ms, context.clock.now_ms if ticked_ms is None else ticked_ms + 1)
            if at_ms > to_ms:
                break
            self._apply(Tick(at_ms=at_ms))
            ticked_ms = at_ms
        if to_ms >= self._next_tick_ms:
            self._apply(Tick(at_ms=to_ms))
            self._next_tick_ms = to_ms + TICK_EVERY_MS

    def _apply(self, event: Event) -> None:
        event.epoch = EPOCH
        event.number = self._number = self._number + 1
        self._decisions += self.engine.apply(event).decisions


class ExportPlayer(Player):
    """Applies an export's events as they are, with their own epochs, ticks and policy."""

    def __init__(self, rows: list[tuple[str, str, str]]) -> None:
        super().__init__()
        for kind, key, row in rows:
            try:
                self.engine.load(kind, key, row.encode())
            except (Undecodable, UnknownFormat) as error:
                raise BadInput(f"the export's {kind} row {key} cannot be read: {error}") from None
        self.engine.restored()

    def play(self, events: list[Event]) -> list[Decision]:
        return [decision for event in events for decision in self.engine.apply(event).decisions]


class RevisedExportPlayer(ExportPlayer):
    """Watches an export under another policy. It cannot act: the results are those recorded."""

    def __init__(self, rows: list[tuple[str, str, str]], changes: PolicyChanges) -> None:
        super().__init__([row for row in rows if row[0] != "command"])
        self._changes = changes
        if rows:
            terms = self.engine.context.terms
            terms.policy, terms.read_only = changed_policy(terms.policy, changes), True
            self.engine.restored()

    def play(self, events: list[Event]) -> list[Decision]:
        return [
            each for event in events for each in self.engine.apply(self._revised(event)).decisions
        ]

    def _revised(self, event: Event) -> Event:
        if event.type != "sync_started":
            return event
        if not event.read_only:  # as a reader it would not displace the sender before it
            self.engine.header.following.sender = event.sender
        return replace(event, policy=changed_policy(event.policy, self._changes), read_only=True)
