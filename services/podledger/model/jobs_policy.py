"""The settings of managed Jobs."""

from __future__ import annotations

from datetime import timedelta

from pydantic import Field

from podledger.model.durations import Duration
from podledger.model.section import Section


class BackoffPolicy(Section):
    base: Duration = timedelta(seconds=10)
    """The delay after a first failure. It doubles with each further one."""
    cap: Duration = timedelta(minutes=10)
    """The longest delay."""


class JobsPolicy(Section):
    backoff: BackoffPolicy = Field(default_factory=BackoffPolicy)
    forgive_disruptions: bool = False
    """A pod lost to eviction, preemption or node loss uses no retry and causes no delay."""
