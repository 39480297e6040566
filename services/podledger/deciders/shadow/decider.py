"""Routes events to the Jobs that podledger only watches. It issues no command."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from podledger.deciders.frame.context import Context
from podledger.deciders.frame.decider import Decider
from podledger.deciders.frame.facts import Known
from podledger.deciders.frame.guard import Guard
from podledger.deciders.jobs.decider import JobsDecider
from podledger.deciders.shadow import following, pods, review
from podledger.deciders.shadow.case import Case, announce_comparison
from podledger.deciders.shadow.pace import index_key
from podledger.deciders.shadow.rows import CaseRow, Tables
from podledger.model.views import JobView

Task = tuple[Any, ...]  # a case, a step and its arguments


class ShadowDecider(Decider):
    name = "shadow"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._jobs = self.earlier(JobsDecider)
        self._tables = Tables(context.store)
        self._guard = Guard(self)
        self._cases: dict[str, Case] = {}
        self._tasks: list[Task] = []  # for later in this event, when the jobs decider has decided

    def rebuild(self) -> None:
        self._cases = {
            uid: Case(job, row, self._tables, self.voice)
            for uid, job in self._jobs.jobs.items()
            if (row := self._tables.cases.get(uid))
        }

    def synced(self) -> None:
        self._guard.reset()
        for key in list(self._tables.index_waits.rows):
            self._tables.index_waits.drop(key)
        self._cases = {}
        for uid, known in sorted(self.context.facts.jobs.rows.items()):
            if known.gone:
                self._count_if_it_differed(known.view)
            else:
                self._open(uid)

    def changed(self, known: Known[Any], before: Any) -> None:
        view = known.view
        if view.kind == "Job":
            self._job_changed(known, before)
        elif view.kind == "Pod" and view.owner and (case := self._cases.get(view.owner.uid)):
            job = case.job
            if self._jobs.is_set_aside(case.uid):
                return
            if case.row.stage == "open":
                self._guard.run(job.view, pods.see_pod, case, known, before)
                if job.status.conditions and job.status.finished:
                    self._tasks.append((case, review.conclude_if_agreed))
            elif case.row.stage == "compared" and before is None:
                self._guard.run(job.view, pods.see_pod_after_comparing, case, view)

    def timer_fired(self, key: str) -> None:
        if case := self._cases.get(key):
            self._tasks.append((case, review.review))

    def decide(self) -> None:
        if self._tasks:
            tasks, self._tasks = self._tasks, []
            for task in tasks:
                self._step(*task)

    def forget(self, known: Known[Any]) -> None:
        view = known.view
        if view.kind == "Job":
            self._tables.cases.drop(view.uid)
            self._guard.forget(view.uid)
        elif view.kind == "Pod" and view.index is not None and self._tables.index_waits.rows:
            wait = self._tables.index_waits.get(index_key(view))
            if wait and wait.pod_uid == view.uid:
                self._tables.index_waits.drop(index_key(view))

    def _job_changed(self, known: Known[JobView], before: JobView | None) -> None:
        uid = known.view.uid
        if before is None:
            self._open(uid)
        elif case := self._cases.get(uid):
            if known.gone or known.view.deleted_at_ms is not None:
                self._step(case, following.see_deletion)
            else:
                self._step(case, following.see_job, before)
                if known.view.status.finished:
                    self._tasks.append((case, review.conclude_if_plain))
            if known.gone:
                del self._cases[uid]

    def _open(self, uid: str) -> None:
        job, old = self._jobs.jobs.get(uid), self._tables.cases.get(uid)
        if job is None:
            return
        if job.acting:
            self._count_if_it_differed(job.view)
            self._tables.cases.drop(uid)
            return
        row = old or CaseRow(self.context.clock.now_ms)
        case = self._cases[uid] = Case(job, row, self._tables, self.voice)
        if old is None:
            case.save()
        if job.closed:
            self._tasks.append((case, following.see_deletion))
        elif old:
            self._tasks.append((case, following.resume))
        else:
            self._tasks.append((case, following.begin, self._jobs.pods_known(uid)))

    def _count_if_it_differed(self, view: JobView) -> None:
        """For a Job that has left our sight between two epochs."""
        row = self._tables.cases.get(view.uid)
        if row and row.stage == "open":
            row.stage = "left-out"
            self._tables.cases.put(view.uid, row)
            if row.reported:
                announce_comparison(self.voice, view.ref, row)

    def _step(self, case: Case, step: Callable[..., None], *arguments: Any) -> None:
        if case.row.stage == "open" and not self._jobs.is_set_aside(case.uid):
            self._guard.run(case.job.view, step, case, *arguments)
