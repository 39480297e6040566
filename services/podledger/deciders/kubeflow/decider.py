"""Reports a training job that has used up its restarts, and in `act` mode suspends it once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from podledger.deciders.frame.context import Context
from podledger.deciders.frame.decider import Decider
from podledger.deciders.frame.facts import Known
from podledger.deciders.frame.guard import Guard
from podledger.deciders.frame.retry import Retry, failed_again, not_before_ms, retry_after
from podledger.deciders.kubeflow.tally import Restarts, Tally, is_past_limit, is_replica
from podledger.model.commands import Command, SuspendTrainingJob
from podledger.model.events import Result
from podledger.model.views import PodView, TrainingJobView

REASON = "RestartLimitReached"


@dataclass(slots=True)
class Breach:
    """Only a job that has reached its limit has a row."""

    is_current: bool = False  # reported, and the job has not been under its limit since
    warned: bool = False
    suspended: bool = False  # the job's annotation says so too, and either one is enough
    in_flight: bool = False
    retry: Retry | None = None
    refusal: str | None = None  # the last that was reported


class KubeflowDecider(Decider):
    name = "kubeflow"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._breaches = context.store.table("kubeflow.job", Breach)
        self._guard = Guard(self, warns=lambda _: self._acts)
        self._tally = Tally()
        self._undecided: set[str] = set()

    @property
    def _acts(self) -> bool:
        terms = self.context.terms
        return terms.policy.kubeflow.mode == "act" and not terms.read_only

    def rebuild(self) -> None:
        self._tally = Tally()
        for known in self.context.facts.pods.rows.values():
            if not known.gone and is_replica(known.view):
                self._tally.count(known.view, 1)

    def synced(self) -> None:
        self._guard.reset()
        self.rebuild()
        for uid, breach in self._breaches.rows.items():
            breach.in_flight, breach.retry = False, None
            self._breaches.put(uid, breach)
        for table in self.context.facts.training_jobs.values():
            self._undecided.update(table.rows)

    def changed(self, known: Known[Any], before: Any) -> None:
        view = known.view
        if view.kind == "Pod":
            if before and is_replica(before):
                self._count(before, -1)
            if is_replica(view) and not known.gone:
                self._count(view, 1)
        elif view.kind in self.context.facts.training_jobs:
            self._undecided.add(view.uid)

    def resolved(self, command: Command, result: Result) -> None:
        if known := self._find(command.subject.uid):
            self._guard.run(known.view, self._take_result, known.view, result)
            self._undecided.add(known.view.uid)

    def timer_fired(self, key: str) -> None:
        self._undecided.add(key)

    def decide(self) -> None:
        if not self._undecided:
            return
        uids, self._undecided = sorted(self._undecided), set()
        terms = self.context.terms
        for known in map(self._find, uids if terms.policy.kubeflow.mode != "off" else ()):
            # A job from an earlier epoch is of a kind that can no longer be listed.
            if known and not known.gone and known.epoch == terms.epoch:
                self._guard.run(known.view, self._judge, known.view)

    def forget(self, known: Known[Any]) -> None:
        if known.view.kind in self.context.facts.training_jobs:
            self._breaches.drop(known.view.uid)
            self._guard.forget(known.view.uid)
            self.voice.wake(known.view.uid, None)

    def _count(self, pod: PodView, sign: int) -> None:
        assert pod.owner
        self._tally.count(pod, sign)
        self._undecided.add(pod.owner.uid)

    def _find(self, uid: str) -> Known[TrainingJobView] | None:
        tables = self.context.facts.training_jobs.values()
        return next((table.rows[uid] for table in tables if uid in table.rows), None)

    def _judge(self, job: TrainingJobView) -> None:
        restarts, breach = self._tally.of(job), self._breaches.get(job.uid)
        if breach and job.suspended_by_us and not breach.suspended:
            self._note_suspension(job, breach)
        if not is_past_limit(restarts.total, job.backoff_limit):
            if breach and breach.is_current:
                self._breaches.put(job.uid, breach)
                breach.is_current = breach.warned = False
        elif not (job.finished or job.suspend or job.deleted_at_ms):
            breach = breach or Breach(suspended=job.suspended_by_us)
            if not breach.is_current:
                self._report(job, breach, restarts)
            if self._acts:
                self._act(job, breach, _describe(job, restarts))

    def _report(self, job: TrainingJobView, breach: Breach, restarts: Restarts) -> None:
        self._breaches.put(job.uid, breach)
        breach.is_current = True
        again = "; it was suspended once and resumed, so it is left to run"
        self.voice.decision(
            job.ref,
            "exceed",
            REASON,
            _describe(job, restarts) + (again if breach.suspended else ""),
            restarts=restarts.total,
            pending_restarts=restarts.pending,
            limit=job.backoff_limit,
        )

    def _act(self, job: TrainingJobView, breach: Breach, why: str) -> None:
        if not breach.warned:
            self._breaches.put(job.uid, breach)
            breach.warned = True
            self.voice.notice(job.ref, REASON, why, warning=True)
        if breach.suspended or breach.in_flight:
            return
        if not_before_ms(breach.retry) > self.context.clock.now_ms:
            self.voice.wake(job.uid, not_before_ms(breach.retry))
            return
        self._breaches.put(job.uid, breach)
        breach.in_flight = True
        self.voice.command(job.ref, SuspendTrainingJob(version=job.version, why=why))

    def _take_result(self, job: TrainingJobView, result: Result) -> None:
        breach, now_ms = self._breaches.rows[job.uid], self.context.clock.now_ms
        self._breaches.put(job.uid, breach)
        breach.in_flight = False
        breach.retry = retry_after(result, breach.retry, now_ms)
        if result.outcome == "done" and not (job.suspend or job.suspended_by_us):
            breach.retry = failed_again(breach.retry, now_ms)
        elif result.outcome == "done" and not breach.suspended:
            self._note_suspension(job, breach)
        elif result.refusal == "Denied" and result.message != breach.refusal:
            breach.refusal = result.message
            message = f"podledger could not suspend this {job.kind}: {result.message}"
            self.voice.decision(job.ref, "suspend", "Refused", message)
            self.voice.notice(job.ref, "FailedSuspend", message, warning=True)

    def _note_suspension(self, job: TrainingJobView, breach: Breach) -> None:
        self._breaches.put(job.uid, breach)
        breach.suspended = True
        message = "Suspended at its restart limit. Set spec.runPolicy.suspend to false to resume it"
        self.voice.decision(job.ref, "suspend", REASON, message, limit=job.backoff_limit)


def _describe(job: TrainingJobView, restarts: Restarts) -> str:
    pending = f" ({restarts.pending} in Pending pods)" if restarts.pending else ""
    return (
        f"Restarts of its containers have reached {restarts.total}{pending}, "
        f"and runPolicy.backoffLimit is {job.backoff_limit}"
    )
