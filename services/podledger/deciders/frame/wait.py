"""Why an object is not getting on, and the decision that says so."""

from __future__ import annotations

from dataclasses import dataclass

from podledger.deciders.frame.context import Voice
from podledger.model.views import Ref


@dataclass(slots=True)
class Wait:
    reason: str
    message: str
    until_ms: int | None = None


def report_wait(voice: Voice, subject: Ref, old: Wait | None, new: Wait | None) -> None:
    """Call this when the wait has changed."""
    if new:
        voice.decision(subject, "wait", new.reason, new.message, until_ms=new.until_ms)
    elif old:
        voice.decision(subject, "proceed", old.reason, "The wait is over")
