"""One Job in memory: its view, its rows, and the indexes derived from them."""

from __future__ import annotations

from collections.abc import Iterable

from podledger.deciders.frame.context import Context, Voice
from podledger.deciders.jobs.index_board import IndexBoard
from podledger.deciders.jobs.job_policy import policy_for
from podledger.deciders.jobs.roster import ABSENT, PAID, Backlog, Pod, Roster
from podledger.deciders.jobs.rows import JobRow, PodRow, Slot, Tables
from podledger.deciders.jobs.stored_indexes import StoredIndexes
from podledger.deciders.jobs.trails import Trails
from podledger.model.views import JobView

MOST_OUTSTANDING = 500


def is_closed(view: JobView) -> bool:
    """Whether nothing more is counted or created for it."""
    return view.deleted_at_ms is not None or view.status.finished


class Job:
    def __init__(
        self,
        context: Context,
        tables: Tables,
        trails: Trails,
        voice: Voice,
        view: JobView,
        row: JobRow,
    ) -> None:
        self.context, self.tables, self.voice, self.row = context, tables, voice, row
        self.trails, self.ref = trails, view.ref
        self.acting = view.managed and not context.terms.read_only
        self.per_index = view.spec.backoff_limit_per_index is not None
        self.slots: dict[int, Slot] = {}
        self.idle_slots: dict[int, Slot] = {}
        self._sent_indexes: set[int] = set()
        self.adoptions = 0  # of ownerless pods, still to be made
        self._blank_row = PodRow(view.uid)
        self.stored_completed, self.stored_failed = StoredIndexes(), StoredIndexes()
        self.view, self.policy = view, policy_for(view.annotations, context.terms.policy.jobs)
        self.see(view)
        self.recount(())

    def see(self, view: JobView) -> None:
        if view.annotations != self.view.annotations:  # new settings bring a new epoch
            self.policy = policy_for(view.annotations, self.context.terms.policy.jobs)
        self.view, self.spec, self.status = view, view.spec, view.status
        if self.acting:
            self.stored_completed.see(view.status.completed_indexes, view.generation)
            self.stored_failed.see(view.status.failed_indexes or "", view.generation)
        # A shadowed Job's status is no evidence, and may overtake the events of its pods.
        self.closed = is_closed(view) if self.acting else view.deleted_at_ms is not None
        has_opted_in = self.policy.avoids_failed_nodes or self.policy.max_refunds > 0
        self.keeps_trails = self.acting and has_opted_in and not self.closed

    def recount(self, pods: Iterable[Pod]) -> None:
        """Derive all indexes afresh: after a restart, or a change that bears on every pod."""
        row = self.row
        self.roster = Roster()
        self.backlog = Backlog(
            indexed=self.spec.indexed, closed=self.closed, finished=self.status.finished
        )
        self.board = IndexBoard(row.completed_indexes, row.failed_indexes)
        for pod in pods:
            pod.presence, pod.debt = ABSENT, PAID
            self._count(pod)
        for index in self.roster.by_index.keys() | self._sent_indexes:
            self.review_index(index)

    @property
    def now_ms(self) -> int:
        return self.context.clock.now_ms

    @property
    def creating(self) -> int:
        return len(self.slots) - len(self.idle_slots)

    @property
    def spare_commands(self) -> int:
        """One is kept back for the status."""
        return MOST_OUTSTANDING - 1 - self.creating - self.backlog.sent

    @property
    def wanted(self) -> int:
        spec = self.spec
        if spec.suspend:
            return 0
        if spec.completions is None:
            return len(self.roster.spared) if self.row.succeeded else spec.parallelism
        return max(0, min(spec.parallelism, spec.completions - self.row.succeeded))

    @property
    def missing(self) -> int:
        return self.wanted - self.roster.active - self.creating

    @property
    def room(self) -> int:
        """How many pods could be created, were it not for backoff."""
        return self.missing - (0 if self.spec.replaces_terminating else self.roster.terminating)

    @property
    def deadline_at_ms(self) -> int | None:
        started_at_ms, deadline_ms = self.row.started_at_ms, self.spec.deadline_ms
        return None if started_at_ms is None or deadline_ms is None else started_at_ms + deadline_ms

    @property
    def backoff_limit(self) -> int:
        return self.spec.backoff_limit + len(self.row.refunds)

    def index_limit(self, index: int) -> int:
        refunds = sum(each == index for each in self.row.refunds.values())
        return (self.spec.backoff_limit_per_index or 0) + refunds

    @property
    def backoff_ends_at_ms(self) -> int:
        backoff = self.row.backoff
        return backoff.failed_at_ms + self.policy.delay_ms(backoff.failures) if backoff else 0

    def index_backoff_ends_at_ms(self, failed: Pod) -> int:
        if failed.row.outcome == "forgiven":
            return 0
        failures = failed.view.index_failures + failed.view.index_ignored_failures + 1
        return (failed.row.finished_at_ms or 0) + self.policy.delay_ms(failures)

    def has_place_for(self, pod: Pod) -> bool:
        index = pod.view.index
        return not self.spec.indexed or (index is not None and index < (self.spec.completions or 0))

    def is_decided(self, index: int) -> bool:
        return index in self.row.completed_indexes or index in self.row.failed_indexes

    def last_failure_at(self, index: int) -> Pod | None:
        for pod in self.roster.at_index(index):
            if pod.row.awaits_replacement:
                return pod
        return None

    def save(self, pod: Pod) -> None:
        """Call this after any change to a pod's view or row."""
        if self.acting and pod.row == self._blank_row:
            self.tables.pods.drop(pod.view.uid)  # most pods need no row until they end
        else:
            self.tables.pods.put(pod.view.uid, pod.row)
        self.reindex(pod)

    def reindex(self, pod: Pod) -> None:
        """This will do in place of `save` if only the view has changed."""
        held = pod.presence.holds_index
        self._count(pod)
        if self.spec.indexed:
            self.review_index(pod.view.index)
            if held is not None and held != pod.view.index:
                self.review_index(held)

    def dismiss(self, pod: Pod) -> None:
        held = pod.presence.holds_index
        self.tables.pods.drop(pod.view.uid)
        self.backlog.remove(pod)
        self.roster.remove(pod)
        self.review_index(held)

    def hold_slot(self, slot: Slot) -> None:
        self.slots[slot.serial] = slot
        if slot.sent:
            self.idle_slots.pop(slot.serial, None)
        else:
            self.idle_slots[slot.serial] = slot
        if slot.index is not None:
            (self._sent_indexes.add if slot.sent else self._sent_indexes.discard)(slot.index)
            self.review_index(slot.index)

    def save_slot(self, slot: Slot) -> None:
        self.tables.slots.put(slot.key, slot)
        self.hold_slot(slot)

    def drop_slot(self, slot: Slot) -> None:
        self.tables.slots.drop(slot.key)
        del self.slots[slot.serial]
        self.idle_slots.pop(slot.serial, None)
        if slot.sent and slot.index is not None:
            self._sent_indexes.discard(slot.index)
            self.review_index(slot.index)

    def review_index(self, index: int | None) -> None:
        if index is None or not self.spec.indexed:
            return
        taken, due_at_ms = index in self._sent_indexes, None
        for pod in self.roster.by_index.get(index, {}).values():
            taken = taken or pod.active or (pod.live and not self.spec.replaces_terminating)
            if pod.row.awaits_replacement:
                due_at_ms = max(due_at_ms or 0, self.index_backoff_ends_at_ms(pod))
        self.board.mark(index, taken=taken or self.is_decided(index), due_at_ms=due_at_ms)

    def _count(self, pod: Pod) -> None:
        self.roster.count(pod)
        if self.acting:
            self.backlog.count(pod)
