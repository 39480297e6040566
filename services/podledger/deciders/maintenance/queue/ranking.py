"""Keeps every waiting request in its lane, at the place that its points give it."""

from __future__ import annotations

from collections import Counter

from podledger.deciders.attempts.decider import AttemptsDecider, LiveAttempt
from podledger.deciders.maintenance.queue import rankers
from podledger.deciders.maintenance.queue.holds import hold_on
from podledger.deciders.maintenance.queue.lanes import Entry, LaneKey, Lanes
from podledger.deciders.maintenance.request import Request
from podledger.deciders.maintenance.site import Site
from podledger.model.durations import to_ms
from podledger.model.views import Ref

RERANK_MS = 15 * 60_000  # running work grows
TOGETHER_MS = 6 * 3_600_000
MOST_INTERRUPTED = 256


class Ranking:
    def __init__(self, site: Site, attempts: AttemptsDecider) -> None:
        self.lanes = Lanes()
        self._site = site
        self._attempts = attempts
        self._counts: Counter[tuple[str, str]] = Counter()  # by requestor and standing
        self._counted_as: dict[str, tuple[str, str]] = {}
        self._stale_requestors: set[str] = set()
        self._reported: dict[str, dict[str, int]] = {}
        self._unreported: set[str] = set()

    def review(self, request: Request) -> int | None:
        """Judges a request afresh. Returns when its place will change by itself."""
        site, row = self._site, request.row
        if request.holds_slot:
            return None
        if hold := hold_on(site, request):
            site.set_wait(request, hold)
        period_ms = to_ms(site.policy.starve_after)
        periods = max(0, site.ticked_ms - request.view.created_at_ms) // period_ms
        work = self._work_on(request.view.node)
        self._set_points(request, periods, work)
        row.queued = hold is None  # last, so that an error above leaves it out of the queue
        wakes = [
            periods < rankers.MOST_STARVED
            and request.view.created_at_ms + (periods + 1) * period_ms,
            work and (site.now_ms // RERANK_MS + 1) * RERANK_MS,
            hold and hold.until_ms,
        ]
        return min((at_ms for at_ms in wakes if isinstance(at_ms, int) and at_ms), default=None)

    def file(self, request: Request, *, gone: bool = False) -> None:
        """Brings the indexes into line with a request's row."""
        view, site = request.view, self._site
        self._count(request, gone)
        place = None
        if request.row.queued and not gone:
            standing = site.census.standings[view.node]
            points, name = sum(request.row.points.values()), f"{view.namespace}/{view.name}"
            entry = Entry(-points, view.created_at_ms, view.node, view.requestor, name, view.uid)
            place = LaneKey(standing.pools, standing.unavailable), entry
        old = self.lanes.places.get(view.uid)
        if place == old:
            return
        if old:
            self.lanes.remove(view.uid)
        if place:
            self.lanes.add(*place)
        site.needs_pass = True

    def rank_requestors(self) -> None:
        """Between two calls their points stand still, as they do for a pass of the original."""
        for name in self._stale_requestors:
            self.lanes.set_points(name, sum(self.points_of(name).values()))
        self._unreported |= self._stale_requestors
        self._stale_requestors.clear()

    def report_requestors(self, *, aloud: bool = True) -> None:
        self.rank_requestors()
        for name in sorted(self._unreported):
            points, old = self.points_of(name), self._reported.pop(name, None)
            if not points:
                continue
            self._reported[name] = points
            if aloud and points != old:
                subject = Ref("Requestor", "", name, f"requestor/{name}")
                self._site.voice.decision(subject, "rank", "Ranked", _tell(points), **points)
        self._unreported.clear()

    def points_of(self, requestor: str) -> dict[str, int]:
        counts = self._counts[requestor, "in progress"], self._counts[requestor, "pending"]
        return rankers.rank_requestor(rankers.Requestor(*counts)) if any(counts) else {}

    def note_interruption(self, node: str) -> None:
        """The other nodes of this node's workloads move up."""
        site, interrupted = self._site, self._site.state.interrupted
        for owner in self._workloads(self._work_on(node)):
            if interrupted.pop(owner, 0) + TOGETHER_MS <= site.now_ms:
                for other in site.occupancy.nodes_of(owner):
                    site.touch_node(other)
            interrupted[owner] = site.now_ms
        for owner in list(interrupted)[:-MOST_INTERRUPTED]:
            del interrupted[owner]

    def _work_on(self, node: str) -> list[LiveAttempt] | None:
        return self._attempts.live_on(node) if self._site.policy.spare_work else None

    def _workloads(self, work: list[LiveAttempt] | None) -> list[str]:
        return sorted({self._site.occupancy.workload_of(each.pod.uid) for each in work or ()})

    def _set_points(self, request: Request, periods: int, work: list[LiveAttempt] | None) -> None:
        site = self._site
        interrupted = any(
            site.state.interrupted.get(workload, 0) + TOGETHER_MS > site.now_ms
            for workload in self._workloads(work)
        )
        candidate = rankers.Candidate(
            request.rules.urgency, periods, work, interrupted, site.now_ms
        )
        points = rankers.rank_request(candidate)
        if points != request.row.points:
            request.row.points = points
            site.voice.decision(request.ref, "rank", "Ranked", _tell(points), **points)

    def _count(self, request: Request, gone: bool) -> None:
        uid, requestor = request.ref.uid, request.view.requestor
        new = None
        if request.holds_slot:
            new = requestor, "in progress"
        elif request.phase == "Pending" or self._site.node_of(request):
            new = requestor, "pending"
        if old := self._counted_as.pop(uid, None):
            self._counts[old] -= 1
            if not self._counts[old]:
                del self._counts[old]
        if new and not gone:
            self._counted_as[uid] = new
            self._counts[new] += 1
        if self._counted_as.get(uid) != old:
            self._stale_requestors.add(requestor)
            self._site.needs_pass = True


def _tell(points: dict[str, int]) -> str:
    parts = [f"{name.replace('_', ' ')} +{value:,}" for name, value in points.items() if value]
    return f"Points: {', '.join(parts) or 'none'}"
