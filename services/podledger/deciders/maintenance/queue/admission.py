"""The scheduling pass: gives out slots, then tells the rest why they wait."""

from __future__ import annotations

from collections.abc import Callable

from sortedcontainers import SortedSet

from podledger.deciders.frame.guard import Guard
from podledger.deciders.frame.wait import Wait
from podledger.deciders.maintenance.queue import fit
from podledger.deciders.maintenance.queue.gates import (
    next_start_ms,
    shared_gates,
    shut_gate,
    window_opening,
)
from podledger.deciders.maintenance.queue.holds import hold_on
from podledger.deciders.maintenance.queue.lanes import Lane, LaneKey
from podledger.deciders.maintenance.queue.ranking import Ranking
from podledger.deciders.maintenance.request import Request
from podledger.deciders.maintenance.rows import Admission
from podledger.deciders.maintenance.site import Site
from podledger.model.commands import COMMAND_LIFE_MS, LONGEST_SEND_MS
from podledger.model.times import format_time

QUEUE_TIMER, SWEEP_TIMER = "queue", "sweep"
# When a lane's reason changes, its requests are told so many at a time: each costs a write.
SWEEP_STEP, SWEEP_EVERY_MS = 100, 1000
# A slot is not kept for ever for a request that cannot be written to.
ADMISSION_LIFE_MS = 2 * (COMMAND_LIFE_MS + LONGEST_SEND_MS)
WOULD_START = Wait("WouldStart", "podledger would start this request now, were it not read-only")


class Admitter:
    def __init__(self, site: Site, ranking: Ranking, guard: Guard) -> None:
        self._guard = guard
        self._site, self._ranking, self._lanes = site, ranking, ranking.lanes
        self._untold: SortedSet[tuple[int, str]] = SortedSet()  # oldest first
        self._shared_gates: list[Wait | None] = []  # as last judged

    def run_pass(self, review_touched: Callable[[], None]) -> None:
        """`review_touched` takes the requests on a node that became busy out of their lanes."""
        site = self._site
        site.state.passed_at_ms = site.now_ms
        self._stop_pretending()
        review_touched()
        self._ranking.rank_requestors()
        # Taken now, since the picks themselves change them.
        requestor_points: dict[str, dict[str, int]] = {}
        misfits = 0
        while request := self._pick():
            if misfits == fit.MOST_LOOKS_AT_ONCE:
                fit.look_again_soon(site)
                break
            if not fit.fits(site, request, self._guard):
                misfits += 1
                review_touched()
                continue
            name = request.view.requestor
            points = requestor_points.setdefault(name, self._ranking.points_of(name))
            self._admit(request, request.row.points | points)
            review_touched()
        self._ranking.report_requestors()
        self.find_reasons()
        self._set_timer()

    def find_reasons(self) -> None:
        """With a pool for each rack there are many lanes, and few of them change at a time."""
        site, before = self._site, self._shared_gates
        self._shared_gates, moved = shared_gates(site), site.census.moved_pools
        is_all_stale = self._shared_gates != before
        for key, lane in self._lanes.lanes.items():
            if is_all_stale or lane.is_new or not moved.isdisjoint(key.pools):
                self._set_reason(lane, shut_gate(site, key))
        moved.clear()

    def tell(self, request: Request) -> None:
        """Gives a queued request its lane's reason."""
        self.forget(request)
        if place := self._lanes.places.get(request.ref.uid):
            self._site.set_wait(request, self._lanes.lanes[place[0]].wait)

    def forget(self, request: Request) -> None:
        self._untold.discard((request.view.created_at_ms, request.ref.uid))

    def sweep(self) -> list[str]:
        """Returns the next few requests whose reason is out of date."""
        site, due = self._site, []
        if self._untold and site.state.swept_at_ms + SWEEP_EVERY_MS <= site.now_ms:
            if len(self._untold) > SWEEP_STEP // 10:  # a short queue is always told at once
                site.state.swept_at_ms = site.now_ms
                site.save_state()
            due = [self._untold.pop(0)[1] for _ in range(min(SWEEP_STEP, len(self._untold)))]
        next_at_ms = site.state.swept_at_ms + SWEEP_EVERY_MS
        site.voice.wake(SWEEP_TIMER, next_at_ms if self._untold else None)
        return due

    def _set_reason(self, lane: Lane, wait: Wait | None) -> None:
        old, lane.wait, lane.is_new = lane.wait, wait, False
        for entry in lane if wait != old else ():
            is_told = self._site.requests[entry.uid].row.wait == wait
            (self._untold.discard if is_told else self._untold.add)(
                (entry.created_at_ms, entry.uid)
            )

    def _pick(self) -> Request | None:
        site = self._site
        if shut_gate(site, LaneKey((), unavailable=True)):
            return None  # the lane that is asked the least is shut, so all are
        heads = sorted((lane.heads[0], key) for key, lane in self._lanes.lanes.items())
        return next((site.requests[e.uid] for e, key in heads if not shut_gate(site, key)), None)

    def _admit(self, request: Request, points: dict[str, int]) -> None:
        site, row = self._site, request.row
        row.admission, row.queued = Admission(site.now_ms), False
        row.surveyed = row.uncordoned = False
        site.save(request)
        site.count_slot(request)
        self._ranking.file(request)
        if site.read_only:
            site.set_wait(request, WOULD_START)
            return
        message = f"Start on {request.view.node}, with {sum(points.values()):,} points"
        site.voice.decision(request.ref, "admit", "BestRanked", message, **points)
        row.wait = None
        self._ranking.note_interruption(request.view.node)

    def _stop_pretending(self) -> None:
        """Read-only, a slot is given only until the next pass: nothing will come of it."""
        site = self._site
        for uid in sorted(site.admitted) if site.read_only else ():
            site.requests[uid].row.admission = None
            site.count_slot(site.requests[uid])

    def _set_timer(self) -> None:
        site, state = self._site, self._site.state
        opening = window_opening(site) if self._lanes.lanes else None
        start_ms = next_start_ms(site) if self._lanes.lanes else 0
        paced_ms = start_ms if start_ms and start_ms > site.now_ms else None
        if paced_ms and paced_ms != state.next_start_ms:
            message = f"The rate and the pause allow the next start at {format_time(paced_ms)}"
            site.voice.decision(site.config_ref, "wait", "Paced", message, until_ms=paced_ms)
        state.next_start_ms = paced_ms
        wakes = (paced_ms, opening and opening.until_ms)
        site.voice.wake(QUEUE_TIMER, min(filter(None, wakes), default=None))


def settle_admission(site: Site, request: Request) -> None:
    """Takes back the slot of a request that did not become Scheduled, and no longer can."""
    row = request.row
    admission = row.admission
    if admission is None or row.sent or site.read_only:
        return
    if admission.sent_version is not None:
        is_void = request.view.version != admission.sent_version
    else:
        is_void = bool(not site.acting or site.state.halted or hold_on(site, request))
    if is_void or admission.at_ms + ADMISSION_LIFE_MS <= site.ticked_ms:
        row.admission = None
        site.count_slot(request)


def admission_ends_at_ms(site: Site, request: Request) -> int | None:
    admission = request.row.admission
    if admission is None or site.read_only:
        return None
    at_ms = admission.at_ms + ADMISSION_LIFE_MS
    return at_ms if at_ms > site.ticked_ms else None
