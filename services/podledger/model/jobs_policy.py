"""The settings of managed Jobs."""

from __future__ import annotations

from datetime import timedelta

from pydantic import Field

from podledger.model.durations import Duration
from podledger.model.section import Section

MOST_REFUNDS = 100  # for one Job: each is named in an annotation


class BackoffPolicy(Section):
    base: Duration = timedelta(seconds=10)
    """The delay after a first failure. It doubles with each further one."""
    cap: Duration = timedelta(minutes=10)
    """The longest delay."""


class JobsPolicy(Section):
    backoff: BackoffPolicy = Field(default_factory=BackoffPolicy)
    forgive_disruptions: bool = False
    """A pod lost to eviction, preemption or node loss uses no retry and causes no delay."""
    avoid_failed_nodes: bool = False
    """A retry prefers other nodes than those where its index, or a NonIndexed Job, has failed."""
    max_refunds: int = Field(default=0, ge=0, le=MOST_REFUNDS)
    """How many retries burnt on suspect nodes one Job gets back. It needs `health.mode=act`."""


def parse_max_refunds(text: str) -> int:
    digits = text.strip()
    if not (
        digits.isascii() and digits.isdigit() and len(digits) < 10 and int(digits) <= MOST_REFUNDS
    ):
        raise ValueError(f"{text[:40]!r} is not a whole number from 0 to {MOST_REFUNDS}")
    return int(digits)
