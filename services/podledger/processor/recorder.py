"""Keeps the facts: takes in newer views, and clears tombstones away."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from sortedcontainers import SortedList

from podledger.deciders.frame.context import Context
from podledger.deciders.frame.decider import Decider
from podledger.deciders.frame.facts import Known
from podledger.model.commands import COMMAND_LIFE_MS, LONGEST_SEND_MS
from podledger.model.views import View

# Longer than any command lives, so that a late result cannot bring an object back.
TOMBSTONE_LIFE_MS = 2 * (COMMAND_LIFE_MS + LONGEST_SEND_MS)
MOST_CLEARED_AT_ONCE = 20_000

Change = tuple[Known[Any], View | None]  # with the view that it had before


class Recorder:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._tables = context.facts.by_kind
        self._tombstones: SortedList[tuple[int, str, str]] = SortedList()

    def rebuild(self) -> None:
        self._tombstones = SortedList(
            (known.gone_at_ms, kind, uid)
            for kind, table in self._tables.items()
            for uid, known in table.rows.items()
            if known.gone_at_ms is not None
        )

    def see(self, view: View, *, from_result: bool = False) -> Change | None:
        """None if the view is no news."""
        epoch, table = self._context.terms.epoch, self._tables[view.kind]
        old = table.get(view.uid)
        if old and old.epoch == epoch:
            # The write that removes a last finalizer answers with the version it found.
            oldest_news = old.view.version + (not from_result)
            if old.gone or view.version < oldest_news:
                return None
        elif old and old.gone_at_ms is not None:
            self._tombstones.remove((old.gone_at_ms, view.kind, view.uid))
        known = Known(view, epoch)
        table.put(view.uid, known)
        return known, old.view if old and not old.gone else None

    def bury(self, uid: str, kind: str) -> Change | None:
        old = self._tables[kind].rows[uid]
        if old.gone:
            return None
        return self._entomb(old, self._context.clock.now_ms), old.view

    def bury_unseen(self, kinds: Iterable[str]) -> None:
        epoch = self._context.terms.epoch
        for kind in kinds:
            for uid, known in list(self._tables[kind].rows.items()):
                if known.epoch != epoch:
                    self.bury(uid, kind)

    def clear_tombstones(self, deciders: Sequence[Decider]) -> None:
        now_ms = self._context.clock.now_ms
        old_enough = self._tombstones.irange(maximum=(now_ms - TOMBSTONE_LIFE_MS, "", ""))
        for entry in list(islice(old_enough, MOST_CLEARED_AT_ONCE)):
            self._tombstones.remove(entry)
            _, kind, uid = entry
            known = self._tables[kind].rows[uid]
            if any(decider.needs(known) for decider in deciders):
                self._entomb(known, now_ms)
                continue
            for decider in deciders:
                decider.forget(known)
            self._tables[kind].drop(uid)

    def _entomb(self, old: Known[Any], now_ms: int) -> Known[Any]:
        view = old.view
        known = Known(view, old.epoch, now_ms)
        self._tables[view.kind].put(view.uid, known)
        self._tombstones.add((now_ms, view.kind, view.uid))
        return known
