"""Decisions are for people: what was decided about an object, and why."""

from __future__ import annotations

from dataclasses import dataclass

from podledger.model.views import Ref

Fact = str | int | float | bool | None


@dataclass(slots=True, kw_only=True)
class Decision:
    at_ms: int
    decider: str
    subject: Ref
    action: str  # a verb, such as wait, create or fail
    reason: str  # a code, such as BackoffLimitExceeded
    message: str
    facts: dict[str, Fact]
    epoch: str  # with `event`, the event that caused it
    event: int
    trace: str | None = None
