"""Puts a Job's findings in its view, for the watcher and for importers."""

from __future__ import annotations

from dataclasses import replace
from zlib import crc32

from podledger.lint.findings import WrongType, lint_job
from podledger.model import names
from podledger.model.convert.metadata import Json
from podledger.model.durations import to_ms
from podledger.model.policy import Policy
from podledger.model.views import Finding, JobView, View

MOST_FINDINGS_A_KIND = 10
MOST_CHARACTERS = 512


def with_findings(view: JobView, raw: Json, before: View | None, policy: Policy) -> JobView:
    """`before` is this function's last answer for the Job, under the same policy, or None.

    The Job is linted again only if its spec or our annotations have changed since.
    """
    key = _lint_key(view, raw["metadata"])
    if before and before.kind == "Job" and before.lint_key == key and before.spec == view.spec:
        return replace(view, findings=before.findings, lint_key=key)
    return replace(view, findings=_findings(raw, policy), lint_key=key)


def _lint_key(view: JobView, metadata: Json) -> int:
    ours = sorted(
        (key, value)
        for key, value in (metadata.get("annotations") or {}).items()
        if str(key).startswith("podledger.io/") and key not in (names.NEXT_ATTEMPT, names.REFUNDS)
    )
    return crc32(ascii((view.generation, ours)).encode())


def _findings(raw: Json, policy: Policy) -> tuple[Finding, ...]:
    try:
        found = lint_job(
            raw,
            base_ms=to_ms(policy.jobs.backoff.base),
            cap_ms=to_ms(policy.jobs.backoff.cap),
            forgives_disruptions=policy.jobs.forgive_disruptions,
        )
    except WrongType:
        return ()  # no API server holds such a Job, and a log's copy still has a story to tell
    findings: list[Finding] = []
    for kind in ("warning", "advice"):
        texts = {each.text[:MOST_CHARACTERS]: each for each in found if each.kind == kind}
        kept = list(texts.items())[:MOST_FINDINGS_A_KIND]
        findings += [Finding(each.kind, each.code, text) for text, each in kept]
    return tuple(findings)
