"""Works through the pods that the news could help, best rank first."""

from __future__ import annotations

from collections.abc import Iterable
from heapq import heappop, heappush

from podledger.deciders.frame.guard import Guard
from podledger.deciders.frame.wait import Wait
from podledger.deciders.placement import reservations, turns, waking
from podledger.deciders.placement.queue import Cohort, Entry
from podledger.deciders.placement.ranks import Rank, rank_of
from podledger.deciders.placement.site import News, Site


class Round:
    def __init__(self, site: Site, guard: Guard) -> None:
        self._site, self._guard = site, guard
        self._opened: set[int] = set()
        self._forced: set[Cohort] = set()
        self._due: dict[bytes, Cohort] = {}
        self._heap: list[tuple[Rank, bool, bytes]] = []  # a cohort's key, or if True a shape

    def run(self) -> None:
        site = self._site
        self._take_news()
        while self._heap:
            rank, is_shape, key = heappop(self._heap)
            if is_shape:
                self._go_on_with(key, rank)
                continue
            cohort = self._due.pop(key, None)
            if cohort is None or not cohort.entries:
                continue
            if rank != rank_of(site, cohort):
                self._enter([cohort])
            elif cohort.gang and site.gangs[cohort.gang].is_forming:
                self._gang_turn(cohort.gang, rank)
            else:
                self._pod_turn(cohort, rank)
            self._take_news()

    def _take_news(self) -> None:
        site = self._site
        if not site.news:
            return
        news, site.news = site.news, News()
        if site.queue.cohorts:
            forced = waking.must_try(site, news)
            self._forced |= forced
            self._opened |= news.opened
            self._enter(forced)
            for shape in waking.shapes_with_room(site, news.opened):
                self._enter(site.queue.gangs_by_shape.get(shape, ()))
                self._enter_first(site.queue.oldest(shape, 2))

    def _enter_first(self, cohorts: list[Cohort]) -> None:
        """A shape's cohorts come one by one, so a long queue costs only while there is room."""
        self._enter(cohorts[:1])
        for cohort in cohorts[1:]:
            heappush(self._heap, (rank_of(self._site, cohort), True, cohort.shape))

    def _go_on_with(self, shape: bytes, rank: Rank) -> None:
        site = self._site
        cohorts = site.queue.oldest(shape, 2, since=rank[2])
        with site.floor.trial(reservations.withheld_from(site, rank)):
            has_room = cohorts and waking.could_use(site, cohorts[0], self._opened)
        if has_room:
            self._enter_first(cohorts)

    def _enter(self, cohorts: Iterable[Cohort]) -> None:
        site, gang_ranks = self._site, dict[str, Rank]()
        for cohort in cohorts:
            if not cohort.entries:
                continue
            rank = gang_ranks.get(cohort.gang or "") or rank_of(site, cohort)
            if cohort.gang and site.gangs[cohort.gang].is_forming:
                gang_ranks[cohort.gang] = rank
            self._due[cohort.key] = cohort
            heappush(self._heap, (rank, False, cohort.key))

    def _gang_turn(self, key: str, rank: Rank) -> None:
        site = self._site
        gang, cohorts = site.gangs[key], site.queue.by_gang[key]
        is_forced = not self._forced.isdisjoint(cohorts)
        self._forced -= cohorts
        for cohort in cohorts:
            self._due.pop(cohort.key, None)
        if is_forced or waking.could_seat(site, gang, self._opened):
            subject = gang.view or site.pod(rank[2].uid)
            self._guard.run(subject, lambda: turns.try_gang(site, gang, rank, is_forced=is_forced))

    def _pod_turn(self, cohort: Cohort, rank: Rank) -> None:
        """Tries its members, oldest first, until one gets room or one's failure stands for all."""
        site, is_forced = self._site, cohort in self._forced
        if not (is_forced or waking.could_use(site, cohort, self._opened)):
            return
        position = 0
        while position < len(cohort.entries):
            entry = cohort.entries[position]
            wait = self._try(entry, (*rank[:2], entry), is_forced)
            if entry not in cohort.entries:
                self._enter([cohort])
                return
            if wait and not site.floor.peers.discerning:
                self._tell_newcomers(cohort, wait)
                break
            position += 1
        self._forced.discard(cohort)

    def _try(self, entry: Entry, rank: Rank, is_forced: bool) -> Wait | None:
        site, pod, waits = self._site, self._site.pod(entry.uid), []
        opened = None if is_forced else self._opened
        self._guard.run(pod, lambda: waits.append(turns.try_pod(site, pod, rank, opened)))
        return waits[0] if waits else None

    def _tell_newcomers(self, cohort: Cohort, wait: Wait) -> None:
        """And those whose reason is of another kind by now."""
        site = self._site
        last = site.tables.pods.rows[cohort.entries[-1].uid].wait
        is_all_stale = last is not None and last.reason != wait.reason
        if is_all_stale or len(cohort.entries) <= len(site.untold):
            uids = [each.uid for each in cohort.entries if is_all_stale or each.uid in site.untold]
        else:
            places = site.queue.places
            uids = [
                e.uid for e in sorted(places[u][1] for u in site.untold if _is_in(site, u, cohort))
            ]
        for uid in uids:
            site.tell(uid, wait)


def _is_in(site: Site, uid: str, cohort: Cohort) -> bool:
    return uid in site.queue.places and site.queue.places[uid][0] is cohort
