"""What each kind of event does to one Job: observe first, then act if it is ours to."""

from __future__ import annotations

from podledger.deciders.frame.facts import Known
from podledger.deciders.jobs.act import chores, creation, removal, status_writes
from podledger.deciders.jobs.intake import admit
from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.observe.outcomes import observe_pod, undo_verdict
from podledger.deciders.jobs.observe.progress import report_progress
from podledger.deciders.jobs.observe.spec import observe_job
from podledger.deciders.jobs.observe.verdicts import observe_deletion, reach_verdict, stored_verdict
from podledger.deciders.jobs.observe.waiting import explain_wait
from podledger.model.commands import Command
from podledger.model.events import Result
from podledger.model.views import JobView, PodView


def see_job(job: Job, view: JobView) -> None:
    before = job.view
    observe_job(job, view)
    if not job.acting:
        return
    status_writes.absorb_status(job)
    status_writes.announce_conditions(job, before.status)
    if view.generation != before.generation:
        job.row.create_retry = None  # the change may be the cure
        _reconsider_verdict(job)
    if view.spec.completions != before.spec.completions:
        for _, pod in sorted(job.roster.spared.items()):
            removal.remove_if_misplaced(job, pod)


def _reconsider_verdict(job: Job) -> None:
    """An edit that the API server took before our verdict, such as a later deadline, must count."""
    if job.row.verdict is None or job.closed or stored_verdict(job.status):
        return
    undo_verdict(job)
    status_writes.total_up(job)
    reach_verdict(job)
    if job.row.verdict is None:
        for _, pod in sorted(job.roster.spared.items()):
            removal.remove_if_misplaced(job, pod)


def see_pod(job: Job, known: Known[PodView], before: PodView | None) -> None:
    view = known.view
    creation.pod_appeared(job, view)
    if not job.spec.selector.matches(view.labels):
        lose_pod(job, view.uid)
        return
    if pod := job.roster.pods.get(view.uid):
        if not job.acting and pod.active and view.deleted_at_ms is not None:
            observe_deletion(job, view.deleted_at_ms)
        pod.update(known)
    elif known.gone:
        return
    else:
        pod, before = admit(job, known), None
    observe_pod(job, pod, before)
    if job.acting and job.spec.indexed:
        for each in [pod] if view.index is None else job.roster.at_index(view.index):
            removal.remove_if_misplaced(job, each)


def lose_pod(job: Job, uid: str) -> None:
    if pod := job.roster.pods.get(uid):
        job.dismiss(pod)


def resolve(job: Job, command: Command, result: Result) -> None:
    action = command.action
    if action.type == "create_pod":
        creation.create_resolved(job, action, result)
    elif action.type == "change_pod":
        chores.chore_resolved(job, action, result)
    elif action.type == "write_job_status":
        status_writes.status_resolved(job, action, result)


def decide(job: Job, adoptions: int) -> None:
    job.adoptions = adoptions
    if job.per_index:
        job.board.advance(job.now_ms)
    if job.acting:
        status_writes.total_up(job)
    reach_verdict(job)
    report_progress(job)
    wakes = []
    if job.acting:
        removal.remove_surplus(job)
        wakes += [creation.create_pods(job), chores.do_chores(job)]
    explain_wait(job)
    if job.acting:
        wakes.append(status_writes.write_status(job))
    if job.row.wait:
        wakes.append(job.row.wait.until_ms)
    deadline_at_ms = job.deadline_at_ms
    if deadline_at_ms and not job.row.verdict and deadline_at_ms > job.context.clock.ticked_ms:
        wakes.append(deadline_at_ms)
    job.voice.wake(job.ref.uid, min(filter(None, wakes), default=None))
    job.tables.jobs.put(job.ref.uid, job.row)
