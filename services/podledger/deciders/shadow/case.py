"""One watched Job in memory, and what can be said about it."""

from __future__ import annotations

from podledger.deciders.frame.context import Voice
from podledger.deciders.jobs.job import Job
from podledger.deciders.jobs.job_policy import policy_for
from podledger.deciders.shadow.rows import CaseRow, Difference, Tables
from podledger.model.policy import JobsPolicy
from podledger.model.views import Ref

STOCK_MANAGERS = (None, "kubernetes.io/job-controller")
STOCK_POLICY = policy_for({}, JobsPolicy())

BATCH_MS = 2500  # stock gathers changes for a second, and its watches lag too
GLANCE_MS = 5000  # of quiet before looking for a known defect: half the shortest backoff
PATIENCE_MS = 20_000  # for a slow controller, or a watch that lags the other


def announce_comparison(voice: Voice, job: Ref, row: CaseRow) -> None:
    count = len(row.reported)
    reason, message = "Agrees", "The controller did as podledger would have done"
    if count:
        reason = "Differs"
        message = f"The controller differed from podledger in {count} way{'s' * (count != 1)}"
    voice.decision(
        job, "compare", reason, message, differences=count, watched_since_ms=row.watched_since_ms
    )


class Case:
    def __init__(self, job: Job, row: CaseRow, tables: Tables, voice: Voice) -> None:
        self.job, self.row, self.tables, self._voice = job, row, tables, voice
        self.uid, self.clock = job.ref.uid, job.context.clock
        self.is_stock = job.spec.managed_by in STOCK_MANAGERS

    @property
    def has_status(self) -> bool:
        status = self.job.status
        return bool(status.started_at_ms or status.conditions or status.active)

    def delay_ms(self, failures: int) -> int:
        """Only another podledger heeds our settings and annotations."""
        return (self.job.policy if self.job.view.managed else STOCK_POLICY).delay_ms(failures)

    def save(self) -> None:
        self.tables.cases.put(self.uid, self.row)

    def stir(self) -> None:
        """Something happened: look again when things have settled."""
        row, now_ms = self.row, self.clock.now_ms
        row.changed_at_ms = now_ms
        self.tables.cases.put(self.uid, row)
        at_ms = now_ms + (GLANCE_MS if row.pace.ends_at_ms > now_ms else PATIENCE_MS)
        if row.review_at_ms is None or at_ms < row.review_at_ms:
            self.review_at(at_ms)

    def review_at(self, at_ms: int | None) -> None:
        # Whole seconds, so that many Jobs share one tick.
        self.row.review_at_ms = None if at_ms is None else at_ms + -at_ms % 1000
        self._voice.wake(self.uid, self.row.review_at_ms)

    def report(self, difference: Difference) -> None:
        """Once for each reason and cause: 500 pods that came early are one difference."""
        key = difference.reason, difference.explained_by
        if key in self.row.reported:
            return
        self.row.reported.append(key)
        self._voice.decision(
            self.job.ref,
            "differ",
            difference.reason,
            difference.message,
            aspect=difference.aspect,
            ours=difference.ours,
            theirs=difference.theirs,
            explained_by=difference.explained_by,
            pod=difference.pod,
        )

    def conclude(self) -> None:
        announce_comparison(self._voice, self.job.ref, self.row)
        self._close()
        self.row.stage = "compared"

    def leave_out(self, reason: str, why: str) -> None:
        """The evidence ends here. A Job that has already differed still counts."""
        if self.row.reported:
            self.conclude()
        elif self.has_status:
            self._voice.decision(self.job.ref, "leave-out", reason, f"Not compared: {why}")
        self._close()
        self.row.stage = "left-out"

    def _close(self) -> None:
        self.row.suspicions = []
        self.review_at(None)
        self.save()
