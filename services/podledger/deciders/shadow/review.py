"""When to compare: as soon as both sides have finished, and after a quiet spell."""

from __future__ import annotations

from podledger.deciders.jobs.observe.verdicts import stored_verdict
from podledger.deciders.jobs.rows import Verdict
from podledger.deciders.shadow import pace, standing
from podledger.deciders.shadow.case import BATCH_MS, GLANCE_MS, PATIENCE_MS, Case
from podledger.deciders.shadow.defects import status_in_backoff
from podledger.deciders.shadow.headline import BATCHING, STOCK_DEFECTS
from podledger.deciders.shadow.rows import Difference
from podledger.deciders.shadow.suspicions import confirm


def conclude_if_agreed(case: Case) -> None:
    job = case.job
    theirs = stored_verdict(job.status) if not job.roster.active and job.status.finished else None
    if theirs and standing.is_our_verdict(job, theirs) and not standing.other_counts(case):
        _conclude(case, theirs)


def conclude_if_plain(case: Case) -> None:
    """There is nothing to wait for if both sides agree, or a known defect has left its marks."""
    theirs = stored_verdict(case.job.status) if case.job.status.finished else None
    difference = standing.other_verdict(case, theirs) if theirs else None
    if theirs and difference and difference.explained_by in STOCK_DEFECTS:
        _conclude(case, theirs)
    else:
        conclude_if_agreed(case)


def review(case: Case) -> None:
    row, now_ms = case.row, case.clock.now_ms
    confirm(case, now_ms - PATIENCE_MS)
    wakes = [row.suspicions[0].at_ms + PATIENCE_MS] if row.suspicions else []
    if case.has_status:
        if now_ms >= row.changed_at_ms + GLANCE_MS:
            _glance(case)
        if now_ms >= row.changed_at_ms + PATIENCE_MS:
            wakes += _examine(case)
        else:
            wakes.append(row.changed_at_ms + PATIENCE_MS)
        if row.pace.ends_at_ms > row.changed_at_ms + GLANCE_MS:
            wakes.append(row.changed_at_ms + GLANCE_MS)
    if row.stage == "open":
        case.review_at(min((at_ms for at_ms in wakes if at_ms > now_ms), default=None))
    case.save()


def _waits_out_backoff(case: Case, margin_ms: int) -> bool:
    job, ends_at_ms = case.job, max(case.row.pace.ends_at_ms, pace.batched_end_ms(case))
    waiting = case.row.pace.unsure or case.clock.now_ms < ends_at_ms + margin_ms
    return waiting and standing.lacking_pods(job) > 0


def _glance(case: Case) -> None:
    job = case.job
    if not case.is_stock or job.row.verdict or stored_verdict(job.status) or not job.roster.active:
        return
    if case.clock.now_ms < case.row.pace.ends_at_ms and standing.lacking_pods(job) > 0:
        _report(case, status_in_backoff(job, case.row.pace.ends_at_ms))


def _examine(case: Case) -> list[int]:
    """Returns the times at which silence alone would be a difference."""
    job, ours, theirs = case.job, case.job.row.verdict, stored_verdict(case.job.status)
    case.row.on_their_way = 0
    if _is_blind(case, theirs):
        case.leave_out(
            "NoPods", "its status tells of pods, or their ends, that podledger never saw"
        )
    elif theirs and job.status.finished:
        _conclude(case, theirs)
    elif theirs:
        if not _report(case, standing.other_verdict(case, theirs)):
            _report(case, standing.pods_left_running(case) or standing.never_finished(case, theirs))
    elif ours:
        _report(case, standing.late_verdict(case, ours, None))
        return [ours.at_ms + PATIENCE_MS]
    else:
        return _examine_running(case)
    return []


def _examine_running(case: Case) -> list[int]:
    job = case.job
    # The status of a stock Job may freeze for as long as a backoff lasts.
    if not (case.is_stock and job.roster.active and _waits_out_backoff(case, PATIENCE_MS)):
        _report(case, standing.other_counts(case) or standing.other_active(job))
    _report(case, standing.pods_left_running(case))
    wakes = _examine_shortage(case)
    return wakes if job.deadline_at_ms is None else [*wakes, job.deadline_at_ms + PATIENCE_MS]


def _examine_shortage(case: Case) -> list[int]:
    row, now_ms, lacking = case.row, case.clock.now_ms, standing.lacking_pods(case.job)
    if lacking <= 0 or row.pace.unsure:
        return []
    due_at_ms, batched_ms = max(row.pace.ends_at_ms, row.changed_at_ms), pace.batched_end_ms(case)
    if now_ms < due_at_ms + PATIENCE_MS:
        return [due_at_ms + PATIENCE_MS]
    difference = standing.pods_not_created(case, lacking, due_at_ms)
    if batched_ms <= due_at_ms or now_ms >= batched_ms + PATIENCE_MS:
        case.report(difference)
    elif now_ms < batched_ms + BATCH_MS:
        difference.explained_by = BATCHING
        difference.message = (
            f"{difference.message.partition('. ')[0]}; outcomes that came within one batch can "
            "give stock a longer backoff"
        )
        case.report(difference)
    return [batched_ms + PATIENCE_MS]


def _is_blind(case: Case, theirs: Verdict | None) -> bool:
    job = case.job
    if case.row.saw_running or job.row.succeeded or job.row.failed:
        return False
    unseen_ends = any(standing.stated_counts(job))
    return unseen_ends or (not theirs and job.status.active > job.roster.active)


def _conclude(case: Case, theirs: Verdict) -> None:
    confirm(case, case.clock.now_ms)
    ours = case.job.row.verdict
    # After different verdicts, different counts are no news.
    if not _report(case, standing.other_verdict(case, theirs)) and ours:
        _report(case, standing.late_verdict(case, ours, theirs))
        _report(case, standing.other_counts(case))
        _report(case, standing.pods_left_running(case))
    case.conclude()


def _report(case: Case, difference: Difference | None) -> bool:
    if difference:
        case.report(difference)
    return difference is not None
