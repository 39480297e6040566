"""Creates the pods that a Job lacks."""

from __future__ import annotations

from itertools import islice, repeat

from podledger.deciders.frame.retry import not_before_ms, retry_after
from podledger.deciders.jobs.job import MOST_OUTSTANDING, Job
from podledger.deciders.jobs.rows import Slot, TracedFailure
from podledger.model.commands import CreatePod
from podledger.model.events import Result
from podledger.model.pod_names import pod_name
from podledger.model.views import PodView


def create_pods(job: Job) -> int | None:
    """Returns when to look again, if only time stands in the way."""
    if job.closed or job.row.verdict:
        for slot in list(job.idle_slots.values()):
            job.drop_slot(slot)
        return None
    deadline_at_ms = job.deadline_at_ms
    if job.room <= 0 or job.adoptions or (deadline_at_ms and deadline_at_ms <= job.now_ms):
        return None
    start_at_ms = max(job.backoff_ends_at_ms, not_before_ms(job.row.create_retry))
    if start_at_ms > job.now_ms:
        return start_at_ms
    _repeat_unsure_creates(job)
    if (count := _allowance(job)) > 0:
        completions = job.spec.completions or 0
        indexes = job.board.startable(job.room, completions) if job.spec.indexed else repeat(None)
        for index in list(islice(indexes, count)):
            _send(job, _new_slot(job, index))
    return None


def pod_appeared(job: Job, pod: PodView) -> None:
    if pod.serial is None:
        return
    job.row.last_serial = max(job.row.last_serial, pod.serial)
    slot = job.slots.get(pod.serial)
    if slot and slot.name == pod.name:
        job.drop_slot(slot)


def create_resolved(job: Job, create: CreatePod, result: Result) -> None:
    row = job.row
    if result.outcome == "done":
        row.create_window = min(row.create_window + 1, MOST_OUTSTANDING)
        job.voice.notice(job.ref, "SuccessfulCreate", f"Created pod: {create.name}")
    if result.view is None:
        row.create_window = 1
        row.create_retry = retry_after(result, row.create_retry, job.now_ms)
    elif not_before_ms(row.create_retry) <= job.now_ms:
        row.create_retry = row.create_refusal = None
    if result.refusal in ("Denied", "NamespaceTerminating"):
        row.create_refusal = result.message
    if result.refusal == "Denied":
        job.voice.notice(job.ref, "FailedCreate", f"Error creating: {result.message}", warning=True)
    if slot := job.slots.get(create.serial):
        _settle_slot(job, slot, result)


def _settle_slot(job: Job, slot: Slot, result: Result) -> None:
    # Admission runs before the check of the name, so a refusal does not disprove an earlier create.
    if result.view is None and (slot.unsure or result.outcome != "refused"):
        slot.sent, slot.unsure = False, True
        job.save_slot(slot)
    else:
        job.drop_slot(slot)


def _allowance(job: Job) -> int:
    return min(job.room, job.row.create_window - job.creating, job.spare_commands)


def _repeat_unsure_creates(job: Job) -> None:
    """They go first, so that their places are never given to other pods."""
    for _, slot in sorted(job.idle_slots.items()):
        index = slot.index
        if index is not None and (
            index in job.board.blocked or index >= (job.spec.completions or 0)
        ):
            job.drop_slot(slot)
        elif _allowance(job) > 0:
            _send(job, slot)


def _new_slot(job: Job, index: int | None) -> Slot:
    job.row.last_serial += 1
    serial, ref = job.row.last_serial, job.ref
    return Slot(ref.uid, serial, pod_name(ref.name, ref.uid, index, serial), index)


def _take_failure(job: Job, index: int | None) -> TracedFailure | None:
    """The traced failure that a create at this index answers. Each is given out once."""
    if job.per_index and index is not None:
        failed = job.last_failure_at(index)
        if failed is None or (trace := failed.row.trace) is None:
            return None
        failed.row.trace = None
        job.tables.pods.put(failed.view.uid, failed.row)
        return TracedFailure(trace, failed.row.finished_at_ms or 0, index)
    waiting = job.row.unreplaced
    for place, failure in enumerate(waiting):
        if failure.index == index or not job.spec.indexed:
            job.row.unreplaced = waiting[:place] + waiting[place + 1 :]
            return failure
    return None


def _send(job: Job, slot: Slot) -> None:
    """A replacement belongs to its failure's trace, whichever event or timer lets it go."""
    context, failure = job.context, _take_failure(job, slot.index)
    events_trace = context.trace
    context.trace = failure.trace if failure else events_trace
    try:
        _create(job, slot, {"failed_at_ms": failure.failed_at_ms} if failure else {})
    finally:
        context.trace = events_trace


def _create(job: Job, slot: Slot, facts: dict[str, int]) -> None:
    create = CreatePod(name=slot.name, serial=slot.serial, index=slot.index)
    if job.policy.avoids_failed_nodes:
        create.avoid_nodes = job.trails.nodes_to_avoid(job.ref.uid, slot.index)
    avoiding = f", preferably not on {', '.join(create.avoid_nodes)}" if create.avoid_nodes else ""
    if job.per_index and slot.index is not None:
        create.index_failures = 0
        if failed := job.last_failure_at(slot.index):
            view, outcome = failed.view, failed.row.outcome
            create.index_failures = view.index_failures + (outcome == "failed")
            create.index_ignored_failures = view.index_ignored_failures + (outcome == "ignored")
    job.voice.decision(
        job.ref,
        "create",
        "OutcomeUnknown" if slot.unsure else "PodWanted",
        f"Create pod {slot.name}{avoiding}",
        pod=slot.name,
        index=slot.index,
        wanted=job.wanted,
        active=job.roster.active,
        **facts,
    )
    slot.sent = True
    job.save_slot(slot)
    job.voice.command(job.ref, create)
