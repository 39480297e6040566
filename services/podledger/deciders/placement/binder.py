"""Sends the bindings for held room, and writes to each waiting pod why it waits.

A binding names the pod's version. So one whose outcome is unknown can land only while the pod keeps
that version, and its room is not given up before then.
"""

from __future__ import annotations

from collections import Counter

from sortedcontainers import SortedSet

from podledger.deciders.frame.wait import Wait
from podledger.deciders.placement.fitting.need import demands_of
from podledger.deciders.placement.queue import Entry
from podledger.deciders.placement.rows import Hold, PodRow
from podledger.deciders.placement.site import Site
from podledger.model.commands import Action
from podledger.model.events import Result
from podledger.model.placement_actions import BindPod, MarkUnschedulable
from podledger.model.views import PodView

TIMER = "pod/"
# Pods with a command under way, or pausing after one. A gang's bindings all go at once regardless.
MOST_BUSY, MOST_BUSY_FOR_MARKS = 500, 100


class Binder:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._busy: set[str] = set()
        self._for_gangs: SortedSet[Entry] = SortedSet()
        self._binds: SortedSet[Entry] = SortedSet()
        self._marks: SortedSet[Entry] = SortedSet()
        self._lists: dict[str, tuple[SortedSet[Entry], Entry]] = {}

    def file_touched(self) -> None:
        site = self._site
        while site.touched_pods:
            self._file(site.touched_pods.pop())

    def send(self) -> None:
        """Stops early if room has come free, so that those who wait get it first."""
        site = self._site
        self.file_touched()
        while not (site.news or site.read_only) and (due := self._next_list()):
            uid = due[0].uid
            pod, row = site.pod(uid), site.tables.pods.rows[uid]
            if due is self._marks:
                self._mark(pod, row)
            else:
                self._bind(pod, row)
            self.file_touched()

    def resolve(self, uid: str, action: Action, result: Result) -> None:
        site = self._site
        row = site.tables.pods.get(uid)
        if row is None:
            return
        site.conclude(row.errand, TIMER + uid, result)
        if action.type == "bind_pod" and row.hold and row.hold.stage == "binding":
            if result.outcome == "done":
                row.hold.stage = "accepted"
            elif result.refusal == "Denied":
                refusal = f"Binding it to node {row.hold.node} was refused: {result.message}"
                site.tell(uid, Wait("BindingRefused", refusal))
        site.save_pod(uid, row)

    def timer_fired(self, uid: str) -> None:
        row = self._site.tables.pods.rows[uid]
        row.errand.paused = False
        self._site.save_pod(uid, row)

    def _next_list(self) -> SortedSet[Entry] | None:
        if self._for_gangs:
            return self._for_gangs
        if self._binds:
            return self._binds if len(self._busy) < MOST_BUSY else None
        return self._marks if self._marks and len(self._busy) < MOST_BUSY_FOR_MARKS else None

    def _file(self, uid: str) -> None:
        site, row = self._site, self._site.tables.pods.get(uid)
        self._busy.discard(uid)
        if uid in self._lists:
            due, entry = self._lists.pop(uid)
            due.remove(entry)
        if row is None:
            return
        pod, stage = site.pod(uid), row.hold.stage if row.hold else None
        if row.errand.is_busy:
            # A refusal says nothing of the server's health, and must not hold up other pods.
            if row.errand.sent or not (row.wait and row.wait.reason == "BindingRefused"):
                self._busy.add(uid)
            return
        if stage == "void" or (stage != "accepted" and _is_unmarked(pod, row)):
            due = self._marks
        elif stage == "binding":
            due = self._for_gangs if site.gang_of(uid) else self._binds
        else:
            return
        self._lists[uid] = due, Entry(pod.created_at_ms, pod.name, uid)
        due.add(self._lists[uid][1])

    def _bind(self, pod: PodView, row: PodRow) -> None:
        gang = self._site.gang_of(pod.uid)
        assert row.hold
        # Until the first of a gang's bindings is sent, it is still all or nothing.
        is_untouched = gang and not gang.count("sent", "bound", "running", "succeeded")
        together = gang.members("held") if gang and is_untouched else [pod.uid]
        if not all(map(self._is_sound, together)):
            for uid in together:
                self._call_off(uid)
            return
        row.hold.sent_version = pod.version
        self._command(pod, row, BindPod(node=row.hold.node, version=pod.version))

    def _mark(self, pod: PodView, row: PodRow) -> None:
        assert row.wait
        mark = MarkUnschedulable(
            version=pod.version, message=row.wait.message, nominated_node=_nominated(row.hold)
        )
        self._command(pod, row, mark)

    def _command(self, pod: PodView, row: PodRow, action: Action) -> None:
        row.errand.sent = True
        self._site.voice.command(pod.ref, action)
        self._site.save_pod(pod.uid, row)

    def _is_sound(self, uid: str) -> bool:
        """Time may have passed since the room was held, and other schedulers do not know of it."""
        site, floor = self._site, self._site.floor
        pod, slot = floor.seats[uid]
        need = site.need(pod)
        if isinstance(need, Wait) or not floor.nodes.welcome(need).everything[slot]:
            return False
        if need.demands.ports:
            with floor.trial():
                floor.unseat(uid)
                if not floor.room.with_ports_free(need.demands.ports)[slot]:
                    return False
        lacking = [
            name for name in need.demands.requests if floor.room.available_on(slot, name) < 0
        ]
        promised = Counter[str]()  # to preemptors, who get it only once their victims have left
        for other in site.holds_on[floor.slots.names[slot]] if lacking else ():
            if _nominated(site.hold_of(other)):
                promised.update(demands_of(site.pod(other)).requests)
        return all(floor.room.available_on(slot, name) + promised[name] >= 0 for name in lacking)

    def _call_off(self, uid: str) -> None:
        site, hold = self._site, self._site.hold_of(uid)
        assert hold
        if hold.sent_version != site.pod(uid).version:
            site.set_hold(uid, None)
            return
        hold.stage = "void"
        site.set_hold(uid, hold)
        site.tell(uid, Wait("Replanning", f"The plan to bind it to {hold.node} no longer holds"))


def _nominated(hold: Hold | None) -> str | None:
    return hold.node if hold and hold.stage == "nominated" else None


def _is_unmarked(pod: PodView, row: PodRow) -> bool:
    shown = pod.unschedulable, pod.nominated_node
    return row.wait is not None and shown != (row.wait.message, _nominated(row.hold))
