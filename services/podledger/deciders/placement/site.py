"""One cluster as placement sees it. `file_pod` keeps every index in line with a pod's rows."""

from __future__ import annotations

from dataclasses import dataclass, field

from podledger.deciders.frame.context import Context, Voice
from podledger.deciders.frame.label_index import Groups, SelectorIndex
from podledger.deciders.frame.retry import retry_after
from podledger.deciders.frame.wait import Wait, report_wait
from podledger.deciders.placement.fitting.floor import Floor, is_lasting, tier_of
from podledger.deciders.placement.fitting.need import Need, demands_of
from podledger.deciders.placement.gangs import Gang, gang_key_of, standing_of
from podledger.deciders.placement.needs import Catalogue, need_of
from podledger.deciders.placement.queue import Cohort, Queue
from podledger.deciders.placement.rows import Errand, Hold, PodRow, Tables
from podledger.model.convert.metadata import LONGEST_TEXT
from podledger.model.events import Result
from podledger.model.views import PodView

# Counts change as pods come and go, and each new message costs a write to every pod that waits.
RETELL_AFTER_MS = 60_000


@dataclass(slots=True)
class News:
    """What has changed and is not yet acted on. Empty between events."""

    opened: set[int] = field(default_factory=set)  # nodes with more room, or more to preempt
    altered: set[int] = field(default_factory=set)  # nodes that came, went or changed
    crowded: set[int] = field(default_factory=set)  # nodes with a new pod that will not end
    came: list[PodView] = field(default_factory=list)
    went: list[PodView] = field(default_factory=list)
    cohorts: set[Cohort] = field(default_factory=set)  # to try whatever else has happened
    for_preemptors: bool = False
    for_starving: bool = False  # a reservation has ended
    altered_namespace: bool = False

    def __bool__(self) -> bool:
        of_nodes = self.opened or self.altered or self.crowded or self.came or self.went
        flags = self.for_preemptors or self.for_starving or self.altered_namespace
        return bool(of_nodes or self.cohorts or flags)


class Site:
    def __init__(self, context: Context, tables: Tables, voice: Voice) -> None:
        self.context, self.tables, self.voice = context, tables, voice
        self.policy, self.read_only = context.terms.policy.placement, context.terms.read_only
        # Without these, a victim's budget or protection could go unseen.
        self.unseen_protections = [
            kind
            for kind in ("PodDisruptionBudget", "PriorityClass")
            if kind not in context.terms.kinds
        ]
        self.floor, self.queue, self.catalogue = Floor(), Queue(), Catalogue()
        self.budgets = SelectorIndex()
        self.gangs: dict[str, Gang] = {}
        self.reserving: set[Gang] = set()
        self.victims_of = Groups()  # pod UIDs by unit
        self.holds_on = Groups()  # pod UIDs by node name
        self.homeless: set[str] = set()  # pods of any scheduler that it has yet to look at
        # These are empty between events.
        self.news = News()
        self.touched_pods: set[str] = set()
        self.touched_gangs: set[str] = set()
        self.untold: set[str] = set()  # pods that are new to their cohort
        # For the deciders that follow, until the next event.
        self.has_more_room = False
        self.settled_nodes: set[str] = set()  # those on which a hold has ended
        self._gang_of: dict[str, Gang] = {}
        self._held_on: dict[str, str] = {}

    @property
    def now_ms(self) -> int:
        return self.context.clock.now_ms

    def pod(self, uid: str) -> PodView:
        return self.context.facts.pods.rows[uid].view

    def gang(self, key: str) -> Gang:
        return self.gangs.get(key) or self.gangs.setdefault(key, Gang(key))

    def gang_of(self, uid: str) -> Gang | None:
        return self._gang_of.get(uid)

    def hold_of(self, uid: str) -> Hold | None:
        row = self.tables.pods.get(uid)
        return row.hold if row else None

    def need(self, pod: PodView) -> Need | Wait:
        if objection := demands_of(pod).objection:
            return Wait("BadAnnotation", objection)
        return need_of(pod, self.gang_of(pod.uid), self.catalogue, self.floor)

    def is_ours(self, pod: PodView) -> bool:
        name = pod.demands and pod.demands.scheduler
        return self.policy.enabled and name == self.policy.scheduler_name

    def set_hold(self, uid: str, hold: Hold | None) -> None:
        row = self.tables.pods.rows[uid]
        row.hold = hold
        self.save_pod(uid, row)

    def save_pod(self, uid: str, row: PodRow) -> None:
        self.tables.pods.put(uid, row)
        self.file_pod(uid)

    def save_gang(self, gang: Gang) -> None:
        if gang.view:
            self.tables.gangs.put(gang.view.uid, gang.row)

    def stir(self, gang: Gang) -> None:
        self.touched_gangs.add(gang.key)
        self.news.cohorts |= self.queue.by_gang.get(gang.key, set())

    def wake_by(self, timer: str, at_ms: int) -> None:
        """Sets the timer, unless it will fire sooner anyway."""
        self.voice.wake(timer, min(at_ms, self.context.timers.at_ms("placement", timer) or at_ms))

    def should_retell(self, told: Wait | None, told_at_ms: int, reason: str) -> bool:
        return told is None or told.reason != reason or told_at_ms + RETELL_AFTER_MS <= self.now_ms

    def tell(self, uid: str, wait: Wait) -> None:
        """Records why the pod waits, and says so if that has changed."""
        row, ref = self.tables.pods.rows[uid], self.pod(uid).ref
        wait = Wait(wait.reason, wait.message[:LONGEST_TEXT], wait.until_ms)
        self.untold.discard(uid)
        if wait != row.wait:
            report_wait(self.voice, ref, row.wait, wait)
            self.voice.notice(ref, "FailedScheduling", wait.message, warning=True)
            row.wait, row.told_at_ms = wait, self.now_ms
            self.tables.pods.put(uid, row)
            self.touched_pods.add(uid)

    def conclude(self, errand: Errand, timer: str, result: Result) -> None:
        errand.sent = False
        if retry := retry_after(result, errand.retry, self.now_ms):
            errand.retry, errand.paused = retry, True
            self.voice.wake(timer, retry.at_ms)

    def file_pod(self, uid: str) -> None:
        known, row = self.context.facts.pods.rows[uid], self.tables.pods.get(uid)
        pod, hold = known.view, row.hold if row else None
        is_live = pod.demands is not None and not (known.gone or pod.finished)
        node = (pod.node or (hold.node if hold else None)) if is_live else None
        self._reseat(pod, node)
        self._file_hold(uid, hold)
        if row and (hold is None or hold.stage == "nominated"):
            if self.queue.file(pod, is_nominated=hold is not None):
                self.untold.add(uid)
                self.news.cohorts.add(self.queue.places[uid][0])
        else:
            self.queue.remove(uid)
        self._file_in_gang(pod, row, node, gone=known.gone)
        is_due = is_live and not (node or row or demands_of(pod).gated or pod.deleted_at_ms)
        (self.homeless.add if is_due and pod.unschedulable is None else self.homeless.discard)(uid)
        if self.is_ours(pod):
            self.touched_pods.add(uid)

    def _reseat(self, pod: PodView, node: str | None) -> None:
        floor, news = self.floor, self.news
        old, old_slot = floor.seats.get(pod.uid, (None, None))
        slot = floor.slots.of(node) if node else None
        has_stayed = old is not None and slot == old_slot and _footprint(old) == _footprint(pod)
        if has_stayed and old and slot is not None and _tenure(old) == _tenure(pod):
            floor.seats[pod.uid] = pod, slot
            return
        if old and old_slot is not None:
            floor.unseat(pod.uid)
            if not has_stayed:
                news.opened.add(old_slot)
                news.went.append(old)
        if slot is not None:
            floor.seat(pod, slot)
            if not has_stayed:
                news.came.append(pod)
            if tier_of(pod):
                news.opened.add(slot)
            if is_lasting(pod):
                news.crowded.add(slot)
        if old and not has_stayed:
            self.has_more_room = True

    def _file_hold(self, uid: str, hold: Hold | None) -> None:
        if node := self._held_on.pop(uid, None):
            self.holds_on.discard(node, uid)
            if hold is None or hold.node != node:
                self.settled_nodes.add(node)
        if hold:
            self._held_on[uid] = hold.node
            self.holds_on.add(hold.node, uid)

    def _file_in_gang(self, pod: PodView, row: PodRow | None, node: str | None, gone: bool) -> None:
        uid, key = pod.uid, gang_key_of(pod)
        standing = standing_of(pod, row) if key and not gone else None
        old, new = self._gang_of.pop(uid, None), self.gang(key) if key and standing else None
        if old and old is not new:
            old.file(uid, None, None)
            old.ours.discard(uid)
            self.stir(old)
        if new:
            self._gang_of[uid] = new
            old_outlook, old_standing = new.outlook, new.standings.get(uid)
            new.file(uid, standing, node)
            if self.is_ours(pod):
                new.ours.add(uid)
            if old_standing != standing:
                self.touched_gangs.add(new.key)
            if old_outlook != new.outlook:
                self.stir(new)


def _footprint(pod: PodView) -> object:
    """What its neighbours can notice."""
    return pod.demands, pod.labels, pod.deleted_at_ms is None


def _tenure(pod: PodView) -> object:
    """What else bears on preempting it."""
    return pod.node, pod.started_at_ms
