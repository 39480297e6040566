"""Makes each finding in a Job's view a decision, and on our own Jobs a Warning Event."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from zlib import crc32

from podledger.deciders.frame.context import Context
from podledger.deciders.frame.decider import Decider
from podledger.deciders.frame.facts import Known
from podledger.deciders.frame.guard import Guard
from podledger.model.views import Finding, JobView

# The first fits nearly every Job, and the jobs decider gives the second its Event.
WITHOUT_EVENT = ("no-disruption-policy", "malformed-annotation")


@dataclass(slots=True)
class Reported:
    """Digests of a Job's present findings. One that is put right and comes back is new again."""

    decided: tuple[int, ...]
    noticed: tuple[int, ...]  # apart, because a read-only epoch decides without Events


class FindingsDecider(Decider):
    name = "findings"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._reported = context.store.table("findings.job", Reported)
        self._guard = Guard(self)

    def synced(self) -> None:
        self._guard.reset()
        for _, known in sorted(self.context.facts.jobs.rows.items()):
            self._guard.run(known.view, self._report, known)

    def changed(self, known: Known[Any], before: Any) -> None:
        view = known.view
        if view.kind == "Job" and (before is None or before.findings != view.findings):
            self._guard.run(view, self._report, known)

    def forget(self, known: Known[Any]) -> None:
        self._reported.drop(known.view.uid)
        self._guard.forget(known.view.uid)

    def _report(self, known: Known[JobView]) -> None:
        job = known.view
        old = self._reported.get(job.uid) or Reported((), ())
        is_open = job.managed and not (known.gone or job.deleted_at_ms or job.status.finished)
        may_notice = is_open and not self.context.terms.read_only
        findings = {_digest(finding): finding for finding in job.findings}
        noticed = []
        for digest, finding in findings.items():
            if digest not in old.decided:
                action = "warn" if finding.kind == "warning" else "advise"
                self.voice.decision(job.ref, action, finding.code, finding.text)
            if digest in old.noticed:
                noticed.append(digest)
            elif may_notice and finding.code not in WITHOUT_EVENT:
                self.voice.notice(job.ref, _event_reason(finding), finding.text, warning=True)
                noticed.append(digest)
        new = Reported(tuple(findings), tuple(noticed))
        if not findings:
            self._reported.drop(job.uid)
        elif new != old:
            self._reported.put(job.uid, new)


def _digest(finding: Finding) -> int:
    return crc32(finding.text.encode())


def _event_reason(finding: Finding) -> str:
    return "SpecWarning" if finding.kind == "warning" else "SpecAdvice"
