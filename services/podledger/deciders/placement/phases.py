"""The phase of each PodGroup that has pods of ours, and the writing of its status."""

from __future__ import annotations

from podledger.deciders.placement.gangs import SCHEDULED_PHASES, Gang
from podledger.deciders.placement.site import Site
from podledger.model.placement_actions import WriteGroupStatus
from podledger.model.placement_views import GroupStatus, PodGroupView

TIMEOUT_TIMER, WRITE_TIMER = "timeout/", "group/"


def settle(site: Site, gang: Gang) -> None:
    """Gödel's phases Scheduled and Timeout are final."""
    group, timeout_at_ms = gang.view, None
    if group and group.timeout_ms is not None and gang.ours and gang.row.final_phase is None:
        is_under_way = gang.nodes or gang.count("nominated", "void")
        has_run = gang.count("running", "succeeded", "failed")
        due_ms = group.created_at_ms + group.timeout_ms
        is_late = group.timeout_ms <= 0 or due_ms <= site.context.clock.ticked_ms
        if group.status.phase in SCHEDULED_PHASES:
            gang.row.final_phase = "Scheduled"
        elif group.status.phase == "Timeout" and not gang.nodes:
            gang.row.final_phase = "Timeout"
        elif has_run or gang.count("bound") >= group.min_member:
            gang.row.final_phase = "Scheduled"
        elif is_late and not is_under_way:
            gang.row.final_phase = "Timeout"
        elif not is_late:
            timeout_at_ms = due_ms
        if phase := gang.row.final_phase:
            site.save_gang(gang)
            site.stir(gang)
            site.voice.decision(group.ref, "conclude", phase, f"Its final phase is {phase}")
    site.voice.wake(TIMEOUT_TIMER + gang.key, timeout_at_ms)


def write_status(site: Site, gang: Gang) -> None:
    group = gang.view
    if group is None or not gang.ours or gang.row.errand.is_busy or site.read_only:
        return
    phase = (
        _godel_phase(gang, group) if group.kind == "GodelPodGroup" else _plugins_phase(gang, group)
    )
    status = GroupStatus(
        phase, gang.count("running"), gang.count("succeeded"), gang.count("failed")
    )
    if status != group.status:
        gang.row.errand.sent = True
        site.save_gang(gang)
        site.voice.command(group.ref, WriteGroupStatus(version=group.version, status=status))


def _godel_phase(gang: Gang, group: PodGroupView) -> str:
    if gang.row.final_phase == "Scheduled" and group.status.phase in SCHEDULED_PHASES:
        return group.status.phase
    is_whole = len(gang.standings) >= group.min_member
    return gang.row.final_phase or ("PreScheduling" if is_whole else "Pending")


def _plugins_phase(gang: Gang, group: PodGroupView) -> str:
    least = group.min_member
    if group.status.phase == "Finished" or gang.count("succeeded") >= least:
        return "Finished"
    if gang.count("running", "succeeded") >= least:
        return "Running"
    if gang.count("failed") and gang.count("failed", "running", "succeeded") >= least:
        return "Failed"
    return "Scheduling" if len(gang.standings) >= least else "Pending"
