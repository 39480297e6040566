"""Removes the victims of a unit's plan."""

from __future__ import annotations

from podledger.deciders.placement.rows import VictimRow
from podledger.deciders.placement.site import Site
from podledger.deciders.placement.victims import budgets_of
from podledger.model.events import Result
from podledger.model.placement_actions import PreemptPod
from podledger.model.views import PodView

TIMER = "victim/"
SPARED_MS = 15_000  # after the API server has refused to remove it


def claim(site: Site, unit: str, victim: PodView, whom: str) -> None:
    message = f"Preempted by {whom} on node {victim.node}"
    is_living = victim.deleted_at_ms is None
    has_budget = is_living and bool(budgets_of(site, victim))
    site.tables.victims.put(victim.uid, VictimRow(unit, message, has_budget))
    site.victims_of.add(unit, victim.uid)
    if is_living:
        site.voice.decision(victim.ref, "preempt", "Preempted", message, node=victim.node)


def proceed(site: Site, unit: str) -> None:
    """Call this only when the plan is known to be good. Pods under a budget go first: the API
    server may refuse those, and then the others would have gone for nothing."""
    rows = site.tables.victims.rows
    due = [
        (pod, rows[pod.uid])
        for pod in map(site.pod, sorted(site.victims_of[unit]))
        if pod.deleted_at_ms is None and not rows[pod.uid].accepted
    ]
    for pod, row in [each for each in due if each[1].has_budget] or due:
        if not (row.errand.is_busy or site.read_only):
            row.errand.sent, row.has_budget = True, bool(budgets_of(site, pod))
            site.tables.victims.put(pod.uid, row)
            site.voice.command(pod.ref, PreemptPod(message=row.message, has_budget=row.has_budget))


def resolve(site: Site, uid: str, result: Result) -> None:
    row = site.tables.victims.get(uid)
    if row is None or row.unit is None or not row.errand.sent:
        return
    unit, ref = row.unit, site.pod(uid).ref
    site.tables.victims.put(uid, row)
    if result.outcome == "done" or result.refusal == "NotFound":
        row.errand.sent, row.accepted = False, True
        site.voice.notice(ref, "Preempted", row.message)
        if row.has_budget:
            revisit(site, unit)
        return
    site.conclude(row.errand, TIMER + uid, result)
    if result.refusal == "Denied":
        site.voice.decision(ref, "spare", "EvictionRefused", result.message)
        site.voice.wake(TIMER + uid, site.now_ms + SPARED_MS)
        site.victims_of.discard(unit, uid)
        row.unit = None
        site.news.opened.add(site.floor.seats[uid][1])
    revisit(site, unit)


def timer_fired(site: Site, uid: str) -> None:
    row = site.tables.victims.rows[uid]
    if row.unit is None:
        drop(site, uid)
        return
    row.errand.paused = False
    site.tables.victims.put(uid, row)
    revisit(site, row.unit)


def release(site: Site, unit: str) -> None:
    for uid in sorted(site.victims_of[unit]):
        drop(site, uid)


def drop(site: Site, uid: str) -> None:
    row = site.tables.victims.rows[uid]
    site.tables.victims.drop(uid)
    site.victims_of.discard(row.unit, uid)
    site.voice.wake(TIMER + uid, None)
    site.news.for_preemptors |= row.has_budget
    if uid in site.floor.seats:
        site.news.went.append(site.floor.seats[uid][0])
        site.news.opened.add(site.floor.seats[uid][1])


def revisit(site: Site, unit: str) -> None:
    if unit in site.gangs:
        site.stir(site.gangs[unit])
    elif unit in site.queue.places:
        site.news.cohorts.add(site.queue.places[unit][0])
