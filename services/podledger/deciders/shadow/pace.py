"""When the watched controller may create a pod again, and whether one came too soon."""

from __future__ import annotations

from podledger.deciders.jobs.roster import Pod
from podledger.deciders.shadow.case import BATCH_MS, Case
from podledger.deciders.shadow.headline import BACKOFF_FORGOTTEN, BATCHING
from podledger.deciders.shadow.rows import Difference, IndexWait
from podledger.deciders.shadow.suspicions import suspect
from podledger.model.durations import format_duration
from podledger.model.times import format_time
from podledger.model.views import PodView

SKEW_MS = 1000  # between the controller's clock and the API server's
MOST_DISTINCT_DELAYS = 6  # before the cap


def follow_backoff(case: Case) -> None:
    backoff = case.job.row.backoff
    if not case.job.per_index:
        ends_at_ms = backoff.failed_at_ms + case.delay_ms(backoff.failures) if backoff else 0
        case.row.pace.ends_at_ms = ends_at_ms


def note_success(case: Case, finished_at_ms: int) -> None:
    """Within one batch, stock orders outcomes by finish time. We take them as they come."""
    pace, now_ms = case.row.pace, case.clock.now_ms
    near = now_ms - pace.failure_seen_at_ms <= BATCH_MS
    pace.more = pace.burst if near and pace.burst_finished_at_ms > finished_at_ms else 0
    if now_ms - pace.success_seen_at_ms <= BATCH_MS:
        finished_at_ms = max(finished_at_ms, pace.success_finished_at_ms)
    pace.success_seen_at_ms, pace.success_finished_at_ms = now_ms, finished_at_ms
    pace.fewer, pace.unsure = 0, False
    follow_backoff(case)


def note_failure(case: Case, pod: Pod, finished_at_ms: int) -> None:
    pace, now_ms = case.row.pace, case.clock.now_ms
    if now_ms - pace.failure_seen_at_ms > BATCH_MS:
        pace.burst = pace.burst_finished_at_ms = 0
    pace.failure_seen_at_ms = now_ms
    pace.burst += 1
    pace.burst_finished_at_ms = max(pace.burst_finished_at_ms, finished_at_ms)
    near = now_ms - pace.success_seen_at_ms <= BATCH_MS
    pace.fewer += near and finished_at_ms <= pace.success_finished_at_ms
    follow_backoff(case)
    note_index_wait(case, pod)


def note_index_wait(case: Case, pod: Pod) -> None:
    if pod.row.awaits_replacement and pod.row.outcome != "forgiven":
        view, pace = pod.view, case.row.pace
        failures = view.index_failures + view.index_ignored_failures + 1
        ends_at_ms = (pod.row.finished_at_ms or 0) + case.delay_ms(failures)
        case.tables.index_waits.put(index_key(view), IndexWait(view.uid, failures, ends_at_ms))
        pace.ends_at_ms = max(pace.ends_at_ms, ends_at_ms)


def index_key(pod: PodView) -> str:
    return f"{pod.job_uid}/{pod.index}"


def batched_end_ms(case: Case) -> int:
    """The latest that stock's backoff can end, however the outcomes fell into its batches."""
    pace, backoff = case.row.pace, case.job.row.backoff
    failures = (backoff.failures if backoff else 0) + pace.more
    if case.job.per_index or not case.is_stock or not failures:
        return 0
    return pace.burst_finished_at_ms + case.delay_ms(failures)


def check_index_backoff(case: Case, pod: PodView) -> None:
    if wait := case.tables.index_waits.get(key := index_key(pod)):
        case.tables.index_waits.drop(key)
        if pod.created_at_ms + SKEW_MS < wait.ends_at_ms:
            suspect(case, _early(case, pod, wait.ends_at_ms, wait.failures))


def check_backoff(case: Case, pod: PodView) -> None:
    pace, backoff = case.row.pace, case.job.row.backoff
    if backoff is None or pace.unsure or pod.created_at_ms + SKEW_MS >= pace.ends_at_ms:
        return
    difference = _early(case, pod, pace.ends_at_ms, backoff.failures)
    waited_ms, gave_up = pod.created_at_ms - backoff.failed_at_ms, False
    if case.is_stock and pace.fewer and waited_ms + SKEW_MS >= _least_ms(case, backoff.failures):
        difference.explained_by = BATCHING
        difference.message += "; a success and a failure came within one batch"
    elif case.is_stock and case.clock.now_ms - pace.failure_seen_at_ms > BATCH_MS:
        gave_up = not _fits_shorter_streak(case, waited_ms, backoff.failures)
        if not gave_up:
            difference.explained_by = BACKOFF_FORGOTTEN
            difference.message += "; it waited just as long as fewer failures call for"
    suspect(case, difference, gave_up_waiting=gave_up)


def _least_ms(case: Case, failures: int) -> int:
    return case.delay_ms(max(0, failures - case.row.pace.fewer))


def _fits_shorter_streak(case: Case, waited_ms: int, failures: int) -> bool:
    streaks = range(1, min(failures, MOST_DISTINCT_DELAYS + 1))
    return any(0 <= waited_ms - case.delay_ms(streak) <= SKEW_MS for streak in streaks)


def _early(case: Case, pod: PodView, ends_at_ms: int, failures: int) -> Difference:
    ours, theirs = format_time(ends_at_ms), format_time(pod.created_at_ms)
    message = (
        f"Pod {pod.name} was created at {theirs}, but the backoff of "
        f"{format_duration(case.delay_ms(failures))} after {failures} "
        f"failure{'s' * (failures != 1)} ran until {ours}"
    )
    return Difference("PodEarly", "timing", ours, theirs, message, pod=pod.name)
