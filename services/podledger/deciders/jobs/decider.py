"""Routes events to Jobs, and keeps an error in one Job from stopping the others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from podledger.deciders.frame.context import Context
from podledger.deciders.frame.decider import Decider
from podledger.deciders.frame.facts import Known
from podledger.deciders.frame.guard import Guard
from podledger.deciders.frame.label_index import Groups
from podledger.deciders.health.decider import HealthDecider
from podledger.deciders.jobs import steps
from podledger.deciders.jobs.act.custody import Custody
from podledger.deciders.jobs.intake import take_in
from podledger.deciders.jobs.job import Job, is_closed
from podledger.deciders.jobs.observe.refunds import review_refunds
from podledger.deciders.jobs.roster import Pod
from podledger.deciders.jobs.rows import JobRow, PodRow, Slot, Tables
from podledger.deciders.jobs.trails import Trails
from podledger.model.commands import Command
from podledger.model.events import Result
from podledger.model.views import JobView, PodView


class JobsDecider(Decider):
    name = "jobs"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.tables = Tables(context.store)
        health = self.earlier(HealthDecider)
        health.when_blamed(self._note_suspect)
        self._trails = Trails(context.store, health.blames)
        self._has_new_suspect = False
        self._guard = Guard(self, warns=lambda view: view.managed)
        self.is_set_aside = self._guard.has_set_aside
        self.jobs: dict[str, Job] = {}  # those neither gone nor set aside
        self._owned = Groups()  # pod UIDs by the UID of their Job
        self._custody: Custody | None = None
        self._undecided: set[str] = set()

    def rebuild(self) -> None:
        slots = self._start_afresh()
        for uid, known in self.context.facts.jobs.rows.items():
            row = self.tables.jobs.get(uid)
            if row and not known.gone and not self.is_set_aside(uid):
                job = self.jobs[uid] = self._new_job(known.view, row)
                job.recount(self._stored_pods(job))
                for slot in slots[uid]:
                    job.hold_slot(slot)

    def synced(self) -> None:
        facts, tables = self.context.facts, self.tables
        for key in list(tables.errands.rows):
            tables.errands.drop(key)
        self._guard.reset()
        slots = self._start_afresh()
        for uid, known in sorted(facts.jobs.rows.items()):
            if not known.gone:
                self._open(known.view, slots.pop(uid, []))
            elif known.gone_at_ms == self.context.clock.now_ms:
                self._report_deletion(known.view)
        self._drop_rows_without_a_place(slots)
        if self._custody:
            for uid in sorted(facts.pods.rows):
                self._custody.review(uid)

    def changed(self, known: Known[Any], before: Any) -> None:
        if known.view.kind == "Pod":
            self._pod_changed(known, before)
        elif known.view.kind == "Job":
            self._job_changed(known, before)

    def resolved(self, command: Command, result: Result) -> None:
        if self._custody and command.action.type in ("change_pod", "read_job"):
            self._custody.resolved(command, result)
        self._step(command.subject.uid, steps.resolve, command, result)

    def timer_fired(self, key: str) -> None:
        self._undecided.add(key)

    def decide(self) -> None:
        custody = self._custody
        if self._has_new_suspect:
            self._has_new_suspect = False
            for uid in sorted(self._trails.jobs()):
                self._step(uid, review_refunds)
        # A Job that is set aside while deciding hands its adoptions on, so there may be more.
        while self._undecided or (custody and custody.concerned):
            uids, self._undecided = self._undecided, set()
            if custody:
                uids |= custody.concerned
                custody.concerned.clear()
            for uid in sorted(uids):
                self._step(uid, steps.decide, custody.adoptions[uid] if custody else 0)
            self._undecided.clear()
        if custody:
            custody.run_errands()
            custody.concerned.clear()  # sending changes no Job's adoptions

    def needs(self, known: Known[Any]) -> bool:
        pod = self._member(known.view)
        return pod is not None and (pod.debt.owed is not None or pod.row.awaits_replacement)

    def forget(self, known: Known[Any]) -> None:
        view = known.view
        if view.kind == "Job":
            self.tables.jobs.drop(view.uid)
            self._trails.drop_all(view.uid)
            self._guard.forget(view.uid)
        elif view.kind == "Pod":
            if pod := self._member(view):
                self.jobs[pod.row.job_uid].dismiss(pod)
            self.tables.pods.drop(view.uid)
            self._owned.discard(view.job_uid, view.uid)

    def pods_known(self, job_uid: str) -> int:
        """How many name this Job as their owner, with those lately gone."""
        return len(self._owned[job_uid])

    def _note_suspect(self, _node: str) -> None:
        self._has_new_suspect = True

    def _new_job(self, view: JobView, row: JobRow) -> Job:
        return Job(self.context, self.tables, self._trails, self.voice, view, row)

    def _start_afresh(self) -> defaultdict[str, list[Slot]]:
        """Empties the memory, and returns the stored slots by Job."""
        context = self.context
        self.jobs, self._owned, self._custody = {}, Groups(), None
        self._trails.rebuild()
        for uid, known in context.facts.pods.rows.items():
            if job_uid := known.view.job_uid:
                self._owned.add(job_uid, uid)
        if not context.terms.read_only:
            self._custody = Custody(context, self.tables, self.voice, self._owned, self._guard)
        slots = defaultdict(list)
        for slot in self.tables.slots.rows.values():
            slots[slot.job_uid].append(slot)
        return slots

    def _stored_pods(self, job: Job) -> Iterable[Pod]:
        job_uid = job.ref.uid
        for uid in self._owned[job_uid]:
            known, row = self.context.facts.pods.rows[uid], self.tables.pods.get(uid)
            if row and row.job_uid == job_uid:
                yield Pod(known, row)
            elif job.acting and not known.gone and job.spec.selector.matches(known.view.labels):
                yield Pod(known, PodRow(job_uid))

    def _member(self, view: Any) -> Pod | None:
        job = self.jobs.get(view.job_uid or "") if view.kind == "Pod" else None
        return job.roster.pods.get(view.uid) if job else None

    def _open(self, view: JobView, slots: list[Slot]) -> None:
        row = self.tables.jobs.get(view.uid) or JobRow()
        self.tables.jobs.put(view.uid, row)
        self.jobs[view.uid] = self._new_job(view, row)
        pods = (self.context.facts.pods.rows[uid] for uid in sorted(self._owned[view.uid]))
        members = [known for known in pods if view.spec.selector.matches(known.view.labels)]
        self._step(view.uid, take_in, members, slots)

    def _drop_rows_without_a_place(self, unclaimed: dict[str, list[Slot]]) -> None:
        for uid, row in list(self.tables.pods.rows.items()):
            job = self.jobs.get(row.job_uid)
            if not ((job and uid in job.roster.pods) or self.is_set_aside(row.job_uid)):
                self.tables.pods.drop(uid)
        for slots in unclaimed.values():
            for slot in slots:
                self.tables.slots.drop(slot.key)

    def _job_changed(self, known: Known[JobView], before: JobView | None) -> None:
        view = known.view
        if known.gone:
            self._close(view)
        elif before is None:
            self._open(view, [])
        else:
            self._step(view.uid, steps.see_job, view)
        if self._custody and (known.gone or not before or is_closed(before) != is_closed(view)):
            self._custody.job_changed(known)

    def _close(self, view: JobView) -> None:
        uid = view.uid
        self._report_deletion(view)
        for pod_uid in self._owned[uid]:
            self.tables.pods.drop(pod_uid)
        if job := self.jobs.pop(uid, None):
            self.tables.jobs.put(uid, job.row)
            for slot in job.slots.values():
                self.tables.slots.drop(slot.key)
        self.voice.wake(uid, None)

    def _report_deletion(self, view: JobView) -> None:
        self.voice.decision(view.ref, "note-deletion", "Gone", "The Job is gone")

    def _pod_changed(self, known: Known[PodView], before: PodView | None) -> None:
        uid, job_uid = known.view.uid, known.view.job_uid
        if before and (old_uid := before.job_uid) and old_uid != job_uid:
            self._owned.discard(old_uid, uid)
            self._step(old_uid, steps.lose_pod, uid)
            self.tables.pods.drop(uid)
        if job_uid:
            self._owned.add(job_uid, uid)
            self._step(job_uid, steps.see_pod, known, before)
        if self._custody:
            self._custody.pod_changed(known, is_member=self._member(known.view) is not None)

    def _step(self, uid: str, step: Callable[..., None], *arguments: Any) -> None:
        job = self.jobs.get(uid)
        if job is None:
            return
        self._undecided.add(uid)
        if not self._guard.run(job.view, step, job, *arguments):
            self._put_away(job)

    def _put_away(self, job: Job) -> None:
        """Its pods and slots stay as they are until the next epoch, which tries it again."""
        uid = job.ref.uid
        del self.jobs[uid]
        self.tables.jobs.put(uid, job.row)
        for pod_uid in self._owned[uid]:
            if row := self.tables.pods.get(pod_uid):
                self.tables.pods.put(pod_uid, row)
        for slot in job.slots.values():
            self.tables.slots.put(slot.key, slot)
        self.voice.wake(uid, None)
        if self._custody:
            self._custody.job_changed(self.context.facts.jobs.rows[uid])
