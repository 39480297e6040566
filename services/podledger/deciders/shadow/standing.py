"""Compares where a Job stands: its verdict, its counts and how many pods it has.

Either side may be the first to know, so these mean something only once the Job has been quiet.
"""

from __future__ import annotations

from collections.abc import Iterator

from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.rows import Verdict
from podledger.deciders.shadow.case import BATCH_MS, PATIENCE_MS, Case
from podledger.deciders.shadow.defects import behind_verdict
from podledger.deciders.shadow.headline import BATCHING
from podledger.deciders.shadow.rows import Difference
from podledger.model.indexes import IndexSet
from podledger.model.times import format_time

LONGEST_SHOWN = 200
RACE = "; a pod ended within one batch of the decision"


def stated_counts(job: Job) -> tuple[int, int]:
    status = job.status
    succeeded = status.succeeded + len(status.uncounted_succeeded)
    return succeeded, status.failed + len(status.uncounted_failed)


def lacking_pods(job: Job) -> int:
    if not job.spec.indexed:
        return job.room
    held = job.wanted - job.room + job.row.succeeded + len(job.row.failed_indexes)
    return min(job.room, (job.spec.completions or 0) - held)


def is_our_verdict(job: Job, theirs: Verdict) -> bool:
    """Before Kubernetes 1.31, Complete has no reason."""
    ours = job.row.verdict
    return ours is not None and ours.failed == theirs.failed and theirs.reason in (ours.reason, "")


def other_verdict(case: Case, theirs: Verdict) -> Difference | None:
    job, ours = case.job, case.job.row.verdict
    if is_our_verdict(job, theirs):
        return None
    message = (
        f"The controller ended the Job with {_name(theirs)} at {format_time(theirs.at_ms)}; by its "
        f"pods ({job.row.succeeded} succeeded, {job.row.failed} failed, {job.roster.active} "
        f"active) podledger {f'says {_name(ours)}' if ours else 'would have gone on'}"
    )
    difference = Difference("VerdictDiffers", "verdict", _name(ours), _name(theirs), message)
    if case.is_stock and (defect := behind_verdict(job, theirs)):
        difference.explained_by = defect[0]
        difference.message += f"; {defect[1]}"
    elif case.is_stock and ours and _deadline_overtook(job, ours, theirs):
        difference.explained_by = BATCHING
        difference.message += "; the deadline passed within one batch of that"
    else:
        _allow_for_races(case, difference, 1)
    return difference


def late_verdict(case: Case, ours: Verdict, theirs: Verdict | None) -> Difference | None:
    if (theirs.at_ms if theirs else case.clock.now_ms) - ours.at_ms < PATIENCE_MS:
        return None
    due, came = format_time(ours.at_ms), format_time(theirs.at_ms) if theirs else "not yet"
    said = f"said so at {came}" if theirs else f"had none by {format_time(case.clock.now_ms)}"
    message = f"podledger reached the verdict {_name(ours)} at {due}; the controller {said}"
    difference = Difference("VerdictLate", "timing", due, came, message)
    return difference if theirs else _allow_for_races(case, difference, 1)


def other_counts(case: Case) -> Difference | None:
    job, row = case.job, case.job.row
    succeeded, failed = stated_counts(job)
    if job.per_index and not job.status.finished:
        failed = max(failed, row.failed)  # an index's last failure is counted when it is replaced
    if gap := max(abs(succeeded - row.succeeded), abs(failed - row.failed)):
        ours = f"{row.succeeded} succeeded, {row.failed} failed"
        theirs = "{} succeeded, {} failed".format(*stated_counts(job))
        message = f"The status says {theirs}; the pods show {ours}"
        difference = Difference("CountsDiffer", "counts", ours, theirs, message)
        return _allow_for_races(case, difference, gap)
    return _other_indexes(case) if job.spec.indexed else None


def other_active(job: Job) -> Difference | None:
    if job.status.active == job.roster.active:
        return None
    ours, theirs = f"active: {job.roster.active}", f"active: {job.status.active}"
    message = f"The status says {theirs}; the pods show {job.roster.active}"
    return Difference("ActiveDiffers", "counts", ours, theirs, message)


def pods_left_running(case: Case) -> Difference | None:
    job = case.job
    active, wanted = job.roster.active, 0 if job.row.verdict else job.wanted
    if active <= wanted:
        return None
    message = (
        f"{_pods(active)} stayed active from {format_time(case.row.changed_at_ms)} to "
        f"{format_time(case.clock.now_ms)}, where the Job called for {wanted}"
    )
    return Difference("TooManyPods", "pods", _pods(wanted), _pods(active), message)


def pods_not_created(case: Case, lacking: int, due_at_ms: int) -> Difference:
    active = case.job.roster.active
    message = (
        f"podledger would have asked for {_pods(lacking)} more by {format_time(due_at_ms)}, and "
        f"none had appeared by {format_time(case.clock.now_ms)}. The controller may have asked and "
        "been refused, by a quota for one, which podledger cannot see: look for FailedCreate Events"
    )
    difference = Difference("TooFewPods", "pods", _pods(active + lacking), _pods(active), message)
    return _allow_for_races(case, difference, lacking)


def never_finished(case: Case, theirs: Verdict) -> Difference | None:
    if case.job.roster.active or case.job.roster.terminating:
        return None
    final = "Failed" if theirs.failed else "Complete"
    message = (
        f"Every pod had ended by {format_time(case.row.changed_at_ms)}, and at "
        f"{format_time(case.clock.now_ms)} the Job still lacked the condition {final}"
    )
    return Difference("NotFinished", "verdict", final, "not finished", message)


def _other_indexes(case: Case) -> Difference | None:
    for name, ours, text in _index_lists(case.job):
        theirs = IndexSet.parse(text)
        if ours != theirs:
            shown = [f"{name}: {str(each)[:LONGEST_SHOWN] or 'none'}" for each in (ours, theirs)]
            message = f"The status says {shown[1]}; the pods show {shown[0]}"
            difference = Difference("IndexesDiffer", "counts", shown[0], shown[1], message)
            return _allow_for_races(case, difference, abs(len(ours) - len(theirs)) or len(ours))
    return None


def _index_lists(job: Job) -> Iterator[tuple[str, IndexSet, str | None]]:
    yield "completedIndexes", job.row.completed_indexes, job.status.completed_indexes
    # Whether a pod that the verdict cut short fails its index is of no consequence.
    if not job.row.verdict or job.row.verdict.reason == "FailedIndexes":
        yield "failedIndexes", job.row.failed_indexes, job.status.failed_indexes


def _deadline_overtook(job: Job, ours: Verdict, theirs: Verdict) -> bool:
    at_ms = job.deadline_at_ms
    one_is_deadline = "DeadlineExceeded" in (ours.reason, theirs.reason)
    if at_ms is None or not one_is_deadline:
        return False
    return abs(ours.at_ms - at_ms) <= BATCH_MS and abs(theirs.at_ms - at_ms) <= BATCH_MS


def _allow_for_races(case: Case, difference: Difference, pods: int) -> Difference:
    if case.is_stock and pods <= case.row.races:
        difference.explained_by = BATCHING
        difference.message += RACE
    return difference


def _name(verdict: Verdict | None) -> str:
    if verdict is None:
        return "no verdict"
    outcome = "Failed" if verdict.failed else "Complete"
    return f"{outcome} ({verdict.reason[:LONGEST_SHOWN]})" if verdict.reason else outcome


def _pods(count: int) -> str:
    return f"{count} pod{'s' * (count != 1)}"
