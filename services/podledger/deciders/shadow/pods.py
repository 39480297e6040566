"""Judges each pod's creation and removal. One watch carries all pods, so their order is sure."""

from __future__ import annotations

from podledger.deciders.frame.facts import Known
from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.observe.verdicts import stored_verdict
from podledger.deciders.jobs.roster import Pod
from podledger.deciders.shadow import pace
from podledger.deciders.shadow.case import BATCH_MS, PATIENCE_MS, Case
from podledger.deciders.shadow.headline import BATCHING
from podledger.deciders.shadow.rows import Difference
from podledger.deciders.shadow.suspicions import suspect
from podledger.model.times import format_time
from podledger.model.views import PodView

CROSSED = "Gap", "its spec changed as a pod ended, and podledger cannot tell which came first"
OWN_POLICY = "OwnPolicy", "podledger was told to forgive a disruption, which this controller counts"


def see_pod(case: Case, known: Known[PodView], before: PodView | None) -> None:
    pod = case.job.roster.pods.get(known.view.uid)
    if pod is None:
        case.stir()
        return
    if not case.row.saw_running and pod.view.phase == "Running":
        case.row.saw_running = True
        case.save()
    if before is None:
        _see_new(case, pod)
    elif not pod.active:
        if before.finished and not before.tracked:
            return
        _see_ending(case, pod, before)
    elif pod.row.finished_at_ms is not None:
        case.leave_out("Gap", f"pod {pod.view.name} had ended, and was then reported active again")
    elif not case.job.roster.restarts and pod.view.tracked:
        return  # being placed or getting ready changes nothing that is compared
    if case.row.stage == "open":
        case.stir()


def see_pod_after_comparing(case: Case, pod: PodView) -> None:
    theirs = stored_verdict(case.job.status)
    is_member = pod.uid in case.job.roster.pods
    if theirs and is_member and pod.created_at_ms > theirs.at_ms + pace.SKEW_MS:
        case.report(_after_verdict(pod, theirs.reason, theirs.at_ms))
        case.save()


def expect_pods(case: Case, count: int) -> None:
    """A controller that may create so many now cannot know what will happen before they arrive."""
    row = case.row
    if count > row.on_their_way and row.pace.ends_at_ms <= case.clock.now_ms + pace.SKEW_MS:
        row.on_their_way = count


def _see_new(case: Case, pod: Pod) -> None:
    job, row, view = case.job, case.row, pod.view
    if not pod.active:
        case.leave_out("Gap", f"pod {view.name} had already ended when it was first seen")
        return
    expected = row.on_their_way > 0
    row.on_their_way -= expected
    if view.created_at_ms + pace.SKEW_MS < row.watched_since_ms:
        return
    if verdict := job.row.verdict:
        if not expected and not _raced_the_deadline(job, view):
            suspect(case, _after_verdict(view, verdict.reason, verdict.at_ms))
    elif unwanted := _misplaced(job, pod) or _surplus(job, view, expected):
        if row.races and case.is_stock and unwanted.reason == "PodAfterSuccess":
            unwanted.explained_by = BATCHING
        suspect(case, unwanted)
    elif job.per_index:
        pace.check_index_backoff(case, view)
    elif not expected:
        pace.check_backoff(case, view)


def _see_ending(case: Case, pod: Pod, before: PodView) -> None:
    job, outcome, finished_at_ms = case.job, pod.row.outcome, pod.row.finished_at_ms
    if before.finished:
        return
    if outcome == "forgiven" and not job.view.managed:
        case.leave_out(*OWN_POLICY)
        return
    shed = not job.has_place_for(pod) and not pod.row.doomed and pod.view.phase == "Failed"
    if shed and case.clock.now_ms - case.row.spec_changed_at_ms < PATIENCE_MS:
        case.leave_out(*CROSSED)
        return
    case.row.races += _is_race(case, pod)
    if job.row.verdict or (before.deleted_at_ms is not None and job.spec.replaces_terminating):
        return
    if outcome == "succeeded" and finished_at_ms is not None:
        if job.spec.completions is None and job.row.succeeded == 1:
            expect_pods(case, job.spec.parallelism - job.roster.active - 1)
        pace.note_success(case, finished_at_ms)
        expect_pods(case, job.room)
    elif outcome and finished_at_ms is not None:
        expect_pods(case, job.room - 1)
        pace.note_failure(case, pod, finished_at_ms)
    elif pod.row.doomed and before.deleted_at_ms is None and not pod.view.finished:
        _check_removal(case, pod.view)


def _is_race(case: Case, pod: Pod) -> bool:
    """Whether it ended so near a decision that stock may have taken the two in either order."""
    view, verdict, now_ms = pod.view, case.job.row.verdict, case.clock.now_ms
    if not view.finished:
        return False
    if verdict:
        return view.deleted_at_ms is None and now_ms - verdict.at_ms <= BATCH_MS
    if view.deleted_at_ms is None:
        # Stock, shedding pods for a new spec, lets this one go uncounted if it looked just before.
        respecified = now_ms - case.row.spec_changed_at_ms <= BATCH_MS
        return respecified and case.job.roster.active >= case.job.wanted
    # A deleted pod is a failure at once, unless it has succeeded by the time that stock looks.
    deleted_just_now = now_ms - (view.deleted_at_ms or 0) <= BATCH_MS + pace.SKEW_MS
    return view.phase == "Succeeded" and pod.row.outcome == "failed" and deleted_just_now


def _raced_the_deadline(job: Job, pod: PodView) -> bool:
    return job.deadline_at_ms is not None and abs(pod.created_at_ms - job.deadline_at_ms) < BATCH_MS


def _after_verdict(pod: PodView, verdict: str, at_ms: int) -> Difference:
    what = f"after the Job had ended with {verdict} at {format_time(at_ms)}"
    return _created(pod, "PodAfterVerdict", what)


def _misplaced(job: Job, pod: Pod) -> Difference | None:
    view, index = pod.view, pod.view.index
    if not job.spec.indexed:
        return None
    if index is None or not job.has_place_for(pod):
        return _created(view, "TooManyPods", "without an index below completions")
    if job.is_decided(index):
        end = "succeeded" if index in job.row.completed_indexes else "failed for good"
        return _created(view, "PodAfterSuccess", f"for index {index}, which had already {end}")
    for twin in job.roster.by_index[index].values():
        if twin is not pod and (twin.active or (twin.live and not job.spec.replaces_terminating)):
            what = f"for index {index}, which pod {twin.view.name} still held"
            return _created(view, "DuplicateIndex", what)
    return None


def _surplus(job: Job, pod: PodView, expected: bool) -> Difference | None:
    if job.spec.completions is None and job.row.succeeded:
        what = "after a pod of this work queue had succeeded"
        return None if expected else _created(pod, "TooManyPods", what)
    if job.room < 0:
        what = f"which made {job.wanted - job.room} pods where the Job called for {job.wanted}"
        return _created(pod, "TooManyPods", what)
    return None


def _created(pod: PodView, reason: str, what: str) -> Difference:
    message = f"Pod {pod.name} was created at {format_time(pod.created_at_ms)}, {what}"
    return Difference(reason, "pods", "no new pod", f"pod {pod.name}", message, pod=pod.name)


def _check_removal(case: Case, pod: PodView) -> None:
    job, index = case.job, pod.index
    if len(job.roster.spared) >= job.wanted or stored_verdict(job.status):
        return
    if job.spec.indexed and (
        index is None or index >= (job.spec.completions or 0) or index in job.board.blocked
    ):
        return
    message = (
        f"Pod {pod.name} lost its finalizer and was deleted, as a controller removes a surplus "
        f"pod, though the Job called for {job.wanted} and that left {len(job.roster.spared)}"
    )
    suspect(case, Difference("PodRemoved", "pods", "kept", "removed", message, pod=pod.name))
