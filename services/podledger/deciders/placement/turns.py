"""Gives a waiting pod or gang its turn, and says why it still waits."""

from __future__ import annotations

from collections.abc import Collection

from podledger.deciders.frame.wait import Wait, report_wait
from podledger.deciders.placement import reservations
from podledger.deciders.placement.attempts import Attempt, withdraw
from podledger.deciders.placement.fitting import shortfall
from podledger.deciders.placement.fitting.need import Need, Unit
from podledger.deciders.placement.gangs import Gang
from podledger.deciders.placement.ranks import Rank
from podledger.deciders.placement.site import Site
from podledger.model.durations import format_duration, to_ms
from podledger.model.quantities import format_amount
from podledger.model.views import PodView

RESERVE_TIMER, REPLAN_TIMER = "reserve/", "replan/"
# Each step of each victim is news, and checking a plan costs as much as the gang is large.
MOST_REPLANNED_AT_ONCE, REPLAN_EVERY_MS = 32, 1000


def try_pod(site: Site, pod: PodView, rank: Rank, opened: Collection[int] | None) -> Wait | None:
    """Returns why it gets no room. That holds for the rest of its cohort too."""
    gang = site.gang_of(pod.uid)
    need = (gang and _barred(gang)) or site.need(pod)
    if isinstance(need, Wait):
        withdraw(site, pod.uid, [pod.uid] if site.hold_of(pod.uid) else [])
        site.tell(pod.uid, need)
        return need
    unit = Unit([need], first_choices=_first_choices(site, [need]))
    name = f"pod {pod.namespace}/{pod.name}"
    attempt = Attempt(site, pod.uid, name, unit, reservations.withheld_from(site, rank), opened)
    row = site.tables.pods.rows[pod.uid]
    if attempt.run():
        return row.wait if site.read_only else None
    if opened is None or site.should_retell(row.wait, row.told_at_ms, "NoRoom"):
        with site.floor.trial(attempt.withheld):
            site.tell(
                pod.uid, Wait("NoRoom", shortfall.of_pod(site.floor, need) + _why_not(attempt))
            )
    return row.wait


def try_gang(site: Site, gang: Gang, rank: Rank, *, is_forced: bool) -> None:
    if gang.count("void"):
        _tell_gang(site, gang, Wait("Replanning", f"PodGroup {gang.name} is being placed afresh"))
        return
    if gang.row.wait and not _barred(gang) and _puts_off_replanning(site, gang):
        _tell_gang(site, gang, gang.row.wait)
        return
    for uid in gang.members("nominated") if gang.count("nominated") else ():
        if site.victims_of[uid]:  # it preempted alone, before the gang lost members
            withdraw(site, uid, [uid])
    unit = _barred(gang) or _unit_of(site, gang)
    if isinstance(unit, Wait):
        withdraw(site, gang.key, gang.members("nominated") if gang.count("nominated") else [])
        stop_starving(site, gang)
        _tell_gang(site, gang, unit)
        return
    assert gang.view
    name = f"PodGroup {gang.view.namespace}/{gang.name}"
    attempt = Attempt(site, gang.key, name, unit, reservations.withheld_from(site, rank))
    if attempt.run():
        stop_starving(site, gang)
        if gang.count("nominated"):
            _tell_gang(site, gang, Wait("GangPreempting", f"Room is being made for {name}"))
        elif gang.row.wait and not site.read_only:
            gang.row.wait = None
            site.save_gang(gang)
        return
    with site.floor.trial(attempt.withheld):
        reserved = gang.row.reserved
        if _is_starving(site, gang) and (is_forced or not reserved):
            reserved = reservations.plan(site, gang, unit)
        wait, reason = gang.row.wait, "Reserving" if reserved else "NoRoomForGang"
        if wait is None or site.should_retell(wait, gang.row.told_at_ms, reason):
            message = (
                f"PodGroup {gang.name} needs {unit.quorum:,} pod(s) placed at once, and "
                f"{shortfall.of_gang(site.floor, unit)}{_why_not(attempt)}"
            )
            wait = Wait(reason, message + (" Room is kept as it comes free." if reserved else ""))
    reservations.set_reserved(site, gang, reserved)
    _tell_gang(site, gang, wait)


def stop_starving(site: Site, gang: Gang) -> None:
    reservations.set_reserved(site, gang, {})
    if gang.row.short_since_ms is not None:
        gang.row.short_since_ms = None
        site.save_gang(gang)
        site.voice.wake(RESERVE_TIMER + gang.key, None)


def _puts_off_replanning(site: Site, gang: Gang) -> bool:
    """Its room is held meanwhile, and the last victim's leaving is acted on at once."""
    if gang.count("nominated") <= MOST_REPLANNED_AT_ONCE or not site.victims_of[gang.key]:
        return False
    due_ms = gang.row.replanned_at_ms + REPLAN_EVERY_MS
    if due_ms > site.now_ms:
        site.voice.wake(REPLAN_TIMER + gang.key, due_ms)
        return True
    gang.row.replanned_at_ms = site.now_ms
    site.save_gang(gang)
    return False


def _barred(gang: Gang) -> Wait | None:
    group, name = gang.view, f"PodGroup {gang.name}"
    if group is None:
        return Wait("NoPodGroup", f"Waiting for {name}, which does not exist")
    if group.objection:
        return Wait("Unsupported", f"{name} {group.objection}")
    if gang.row.final_phase == "Timeout":
        allowed = format_duration(max(group.timeout_ms or 0, 0))
        return Wait(
            "GangTimedOut", f"{name} was not placed within {allowed}, and now never will be"
        )
    if gang.is_forming and gang.count("waiting", "nominated") < gang.short:
        return Wait("BelowQuorum", f"Waiting for {name} to have {group.min_member:,} pods")
    return None


def _unit_of(site: Site, gang: Gang) -> Unit | Wait:
    assert gang.view
    entries = sorted(entry for cohort in site.queue.by_gang[gang.key] for entry in cohort.entries)
    found = [(entry, site.need(site.pod(entry.uid))) for entry in entries]
    needs = [need for _, need in found if isinstance(need, Need)]
    stuck = [(entry, wait) for entry, wait in found if isinstance(wait, Wait)]
    if len(needs) < gang.short or any(site.hold_of(entry.uid) for entry, _ in stuck):
        entry, wait = stuck[0]
        return Wait(wait.reason, f"PodGroup {gang.name} needs pod {entry.name}: {wait.message}")
    is_unstarted = not (gang.nodes or gang.count("nominated"))
    for resource, amount in gang.view.min_resources.items() if is_unstarted else ():
        free = site.floor.room.unused(resource)[site.floor.nodes.present].clip(0)
        if sum(free.tolist()) < amount:
            wanted = f"{format_amount(resource, amount)} {resource}"
            return Wait("BelowMinResources", f"PodGroup {gang.name} waits for {wanted} to be free")
    return Unit(needs, gang.short, gang.view, _first_choices(site, needs))


def _first_choices(site: Site, needs: list[Need]) -> dict[str, int]:
    """Where it was nominated, so that even a lost ledger sends it to the room made for it."""
    choices = {}
    for need in needs:
        nomination = need.demands.nomination
        node = need.pod.nominated_node or (nomination.node if nomination else "")
        if node in site.floor.slots.by_name:
            choices[need.pod.uid] = site.floor.slots.by_name[node]
    return choices


def _is_starving(site: Site, gang: Gang) -> bool:
    if gang.row.short_since_ms is None:
        gang.row.short_since_ms = site.now_ms
        site.save_gang(gang)
    due_ms = gang.row.short_since_ms + (0 if gang.nodes else to_ms(site.policy.reserve_after))
    site.voice.wake(RESERVE_TIMER + gang.key, due_ms if due_ms > site.now_ms else None)
    return due_ms <= site.now_ms and not site.read_only


def _tell_gang(site: Site, gang: Gang, wait: Wait) -> None:
    is_new = wait != gang.row.wait
    if is_new:
        gang.row.wait, gang.row.told_at_ms = wait, site.now_ms
        site.save_gang(gang)
        if gang.view:
            report_wait(site.voice, gang.view.ref, None, wait)
    untold = sorted(uid for uid in site.untold if gang.standings.get(uid) == "waiting")
    for uid in gang.members("waiting") if is_new and gang.view else untold:
        site.tell(uid, wait)


def _why_not(attempt: Attempt) -> str:
    return f" Preemption is held up by {attempt.obstacles}." if attempt.obstacles else ""
