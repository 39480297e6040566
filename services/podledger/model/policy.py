"""The settings that deciders read. They travel at the start of each epoch, so replay is exact."""

from __future__ import annotations

from datetime import timedelta

from pydantic import BaseModel, ConfigDict, Field

from podledger.model.durations import Duration


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class BackoffPolicy(Section):
    base: Duration = timedelta(seconds=10)
    """The delay after a first failure. It doubles with each further one."""
    cap: Duration = timedelta(minutes=10)
    """The longest delay."""


class JobsPolicy(Section):
    backoff: BackoffPolicy = Field(default_factory=BackoffPolicy)
    forgive_disruptions: bool = False
    """A pod lost to eviction, preemption or node loss uses no retry and causes no delay."""


class Policy(Section):
    jobs: JobsPolicy = Field(default_factory=JobsPolicy)
