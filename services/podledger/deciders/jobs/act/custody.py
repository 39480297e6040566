"""Pods that are in no Job's roster but need us: to adopt, disown or release them.

It rests on the facts alone, so that it still cleans up after a Job that was set aside.
"""

from __future__ import annotations

from collections import Counter

from sortedcontainers import SortedList

from podledger.deciders.frame.context import Context, Voice
from podledger.deciders.frame.facts import Known
from podledger.deciders.frame.guard import Guard
from podledger.deciders.frame.label_index import Groups, LabelIndex, SelectorIndex
from podledger.deciders.frame.retry import failed_again, not_before_ms, retry_after
from podledger.deciders.jobs.job import MOST_OUTSTANDING, is_closed
from podledger.deciders.jobs.rows import Errand, Tables
from podledger.model.commands import ChangePod, Command, ReadJob
from podledger.model.events import Result
from podledger.model.views import JobView, PodView, Ref

TIMER = "custody"
REASONS = {"adopt": "SelectorMatches", "disown": "SelectorDiffers", "release": "NoJobCountsIt"}


class Custody:
    def __init__(
        self, context: Context, tables: Tables, voice: Voice, owned: Groups, guard: Guard
    ) -> None:
        self._context, self._tables, self._voice, self._owned = context, tables, voice, owned
        self._is_set_aside = guard.has_set_aside
        self._ownerless, self._adopters = LabelIndex(), SelectorIndex()
        self._queue: SortedList[tuple[int, str]] = SortedList()  # by when each may be tried
        self._in_flight = 0
        self.adoptions: Counter[str] = Counter()  # by Job UID
        self.concerned: set[str] = set()  # Jobs whose adoptions changed; the caller empties it
        for job in context.facts.jobs.rows.values():
            self._index_job(job)
        for pod in context.facts.pods.rows.values():
            self._index_pod(pod)
        for key, errand in tables.errands.rows.items():
            self._count(key, errand, 1)
        self.concerned.clear()

    def pod_changed(self, known: Known[PodView], *, is_member: bool) -> None:
        """`is_member` says that it is in its Job's roster."""
        self._index_pod(known)
        if not is_member or known.view.uid in self._tables.errands.rows:
            self.review(known.view.uid)

    def job_changed(self, known: Known[JobView]) -> None:
        """Call this when a Job appears, closes, goes or is set aside."""
        view = known.view
        self._index_job(known)
        loose = self._ownerless.matching(view.namespace, view.spec.selector) if view.managed else ()
        for uid in sorted({*loose, *self._owned[view.uid]}):
            self.review(uid)
        self._replace(view.uid, None)

    def review(self, uid: str) -> None:
        old, new = (
            self._tables.errands.get(uid),
            self._errand_for(self._context.facts.pods.rows[uid]),
        )
        if old and new and (old.need, old.subject) == (new.need, new.subject):
            return
        if new and new.need == "read":
            if old and old.owner_is_gone:
                return
            self._replace(new.subject.uid, self._tables.errands.get(new.subject.uid) or new)
            new = None
        self._replace(uid, new)

    def run_errands(self) -> None:
        wake_at_ms = None
        while self._queue and self._in_flight < MOST_OUTSTANDING:
            at_ms, key = self._queue[0]
            if at_ms > self._context.clock.now_ms:
                wake_at_ms = at_ms
                break
            self._send(key, self._tables.errands.rows[key])
        self._voice.wake(TIMER, wake_at_ms)

    def resolved(self, command: Command, result: Result) -> None:
        action, now_ms = command.action, self._context.clock.now_ms
        key = action.pod.uid if action.type == "change_pod" else command.subject.uid
        errand = self._tables.errands.get(key)
        if errand is None or not errand.sent:
            return
        if errand.need == "read" and result.refusal == "NotFound":
            self._release_pods_of(errand.subject)
            return
        retry = retry_after(result, errand.retry, now_ms)
        if result.outcome == "done":
            retry = failed_again(errand.retry, now_ms)  # had it worked, the errand would be gone
        self._replace(key, Errand(errand.need, errand.subject, errand.owner_is_gone, retry=retry))

    def _errand_for(self, known: Known[PodView]) -> Errand | None:
        pod = known.view
        if known.gone:
            return None
        if pod.owner and (job_uid := pod.job_uid):
            return self._errand_for_owned(pod, Ref("Job", pod.namespace, pod.owner.name, job_uid))
        if pod.owner is None and pod.deleted_at_ms is None and (adopter := self._adopter(pod)):
            return Errand("adopt", adopter.ref)
        return Errand("release", pod.ref) if pod.tracked and pod.serial is not None else None

    def _errand_for_owned(self, pod: PodView, owner: Ref) -> Errand | None:
        job = self._context.facts.jobs.get(owner.uid)
        if job is None:
            return Errand("read", owner) if pod.tracked and pod.serial is not None else None
        if not job.view.managed:
            return None
        set_aside, matches = (
            self._is_set_aside(owner.uid),
            job.view.spec.selector.matches(pod.labels),
        )
        if job.gone or (is_closed(job.view) and (set_aside or not matches)):
            return Errand("release", owner) if pod.tracked else None
        return None if matches or set_aside else Errand("disown", owner)

    def _adopter(self, pod: PodView) -> JobView | None:
        jobs = self._context.facts.jobs.rows
        views = [jobs[uid].view for uid in self._adopters.matching(pod.namespace, pod.labels)]
        return min(views, key=lambda job: (job.created_at_ms, job.uid), default=None)

    def _release_pods_of(self, job: Ref) -> None:
        self._replace(job.uid, None)
        for uid in sorted(self._owned[job.uid]):
            errand = self._errand_for(self._context.facts.pods.rows[uid])
            if errand and errand.need == "read":
                self._replace(uid, Errand("release", job, owner_is_gone=True))

    def _send(self, key: str, errand: Errand) -> None:
        need, subject = errand.need, errand.subject
        if need == "read":
            self._voice.command(subject, ReadJob())
        else:
            pod = self._context.facts.pods.rows[key].view
            self._voice.command(subject, ChangePod(change=need, pod=pod.ref, version=pod.version))
            if errand.retry is None:
                message = f"{need.capitalize()} pod {pod.name}"
                self._voice.decision(subject, need, REASONS[need], message, pod=pod.name)
        self._replace(key, Errand(need, subject, errand.owner_is_gone, True, errand.retry))

    def _replace(self, key: str, new: Errand | None) -> None:
        if old := self._tables.errands.get(key):
            self._count(key, old, -1)
            self._tables.errands.drop(key)
        if new:
            self._count(key, new, 1)
            self._tables.errands.put(key, new)

    def _count(self, key: str, errand: Errand, sign: int) -> None:
        if errand.sent:
            self._in_flight += sign
        else:
            entry = (not_before_ms(errand.retry), key)
            (self._queue.add if sign > 0 else self._queue.remove)(entry)
        if errand.need == "adopt":
            job_uid = errand.subject.uid
            self.concerned.add(job_uid)
            self.adoptions[job_uid] += sign
            if not self.adoptions[job_uid]:
                del self.adoptions[job_uid]

    def _index_job(self, known: Known[JobView]) -> None:
        job = known.view
        self._adopters.discard(job.uid)
        if job.managed and not (known.gone or is_closed(job) or self._is_set_aside(job.uid)):
            self._adopters.add(job.uid, job.namespace, job.spec.selector)

    def _index_pod(self, known: Known[PodView]) -> None:
        pod = known.view
        self._ownerless.discard(pod.uid)
        if pod.owner is None and not known.gone:
            self._ownerless.add(pod.uid, pod.namespace, pod.labels)
