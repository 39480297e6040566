"""Turns one cluster's sorted records into the events that a connector would have sent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from podledger.history.coverage import Coverage
from podledger.history.ordering.audit import Audit
from podledger.history.ordering.news import Begin, End, Events, Tell, UnseenJobs
from podledger.history.reading.objects import Views
from podledger.history.reading.records import Entry, Key, Recorded, Request
from podledger.model.events import Event, Gone, Seen
from podledger.model.views import View

BATCH_EVENTS = 512
MOST_HELD_EVENTS = 10_000
_NOTHING = (0, None)


class Stream:
    def __init__(self, cluster: str, coverage: Coverage, tell: Tell) -> None:
        self._cluster, self._coverage, self._tell = cluster, coverage, tell
        self._events: list[Event] = []

    def take(self, entries: Iterable[Entry]) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        raise NotImplementedError

    def _send(self, event: Event) -> None:
        self._events.append(event)
        if len(self._events) == BATCH_EVENTS:
            self._flush()

    def _flush(self) -> None:
        if self._events:
            self._tell(Events(self._events))
            self._events = []


class Imported(Stream):
    """States come in order of resourceVersion, which is the order in which etcd stored them.

    Their times are only lower bounds, so each is taken to be no earlier than the one before.
    """

    def __init__(self, cluster: str, coverage: Coverage, tell: Tell, views: Views) -> None:
        super().__init__(cluster, coverage, tell)
        self.audit = Audit(views, coverage, self._note_unseen_job)
        self._latest: dict[str, tuple[int, View]] = {}  # of what exists, with its real version
        self._serial = 0
        self._last_key: Key | None = None
        self._now_ms = 0
        self._undated: Seen | Gone | None = None
        self._unseen_jobs: set[tuple[str, str]] = set()
        tell(Begin(cluster, is_export=False))

    def take(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if type(entry[1]) is Request:
                for change in self.audit.take(entry):
                    self.change(change.event, is_inferred=change.is_inferred)
            else:
                self.state(*entry)

    def state(self, key: Key, event: Seen | Gone) -> None:
        if key[0] and key == self._last_key:
            self._coverage.repeated += 1
        else:
            self._last_key = key
            self.change(event)

    def change(self, event: Seen | Gone, *, is_inferred: bool = False) -> None:
        view = event.view
        last_version, latest = self._latest.get(view.uid, _NOTHING)
        if latest and (latest.name != view.name or latest.kind != view.kind):
            view.uid += f"/{view.kind}/{view.name}"  # files edited by hand repeat UIDs
            last_version, latest = self._latest.get(view.uid, _NOTHING)
        own_ms = event.at_ms
        self._now_ms = event.at_ms = max(self._now_ms, own_ms)
        if self._undated:
            self._undated.at_ms = event.at_ms
            self._send(self._undated)
            self._undated = None
        if event.type == "gone":
            self._latest.pop(view.uid, None)
            if view == latest:  # no news for the deciders but that it has gone
                view.version = 0
                self._send(event)
                return
        elif latest and 0 < view.version < last_version + (not is_inferred):
            return
        else:
            self._latest[view.uid] = view.version, view
            if view == latest:
                return
        # The engine takes only a higher version for news, and an inferred change has none.
        view.version = self._serial = self._serial + 1
        if latest and view.kind == "Job" and own_ms == view.created_at_ms:
            # A resumed Job may hold no time of that, but its next pod follows at once.
            self._undated = event
        else:
            self._send(event)

    def finish(self) -> None:
        if self._undated:
            self._send(self._undated)
        self._flush()
        self._flush_unseen_jobs()
        self._tell(End(self._now_ms, self.audit.finish()))

    def _note_unseen_job(self, request: Request) -> None:
        if request.name:
            self._unseen_jobs.add((request.namespace, request.name))
        if len(self._unseen_jobs) == BATCH_EVENTS:
            self._flush_unseen_jobs()

    def _flush_unseen_jobs(self) -> None:
        self._tell(UnseenJobs(sorted(self._unseen_jobs)))
        self._unseen_jobs = set()


class Exported(Stream):
    """Events come in order of time, and leave in the order of their numbers, once each."""

    def __init__(self, cluster: str, coverage: Coverage, tell: Tell) -> None:
        super().__init__(cluster, coverage, tell)
        self._expected: dict[str, int] = {}  # the next number of each epoch
        self._held: defaultdict[str, dict[int, Event]] = defaultdict(dict)
        self._now_ms: int | None = None

    def take(self, entries: Iterable[Entry]) -> None:
        for _, recorded in entries:
            self._take(recorded)

    def finish(self) -> None:
        self._release_all()
        self._flush()
        self._tell(End(self._now_ms or 0, set()))

    def _take(self, recorded: Recorded) -> None:
        event = recorded.event
        if self._now_ms is None:
            self._tell(Begin(self._cluster, is_export=True, rows=recorded.rows))
        self._now_ms = max(self._now_ms or 0, event.at_ms)
        if event.epoch not in self._expected:
            self._release_all()
        expected, held = (
            self._expected.setdefault(event.epoch, event.number),
            self._held[event.epoch],
        )
        if event.number < expected or event.number in held:
            self._coverage.repeated += 1
            return
        held[event.number] = event
        while expected in held:
            self._send(held.pop(expected))
            expected = self._expected[event.epoch] = expected + 1
        if len(held) > MOST_HELD_EVENTS:
            self._release_all()

    def _release_all(self) -> None:
        """What is missing is not coming. The engine notices the gap, as it did at the time."""
        for epoch, held in self._held.items():
            for number in sorted(held):
                self._send(held[number])
                self._expected[epoch] = number + 1
        self._held.clear()
