"""The settings that deciders read. They travel at the start of each epoch, so replay is exact."""

from __future__ import annotations

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from podledger.model.durations import Duration
from podledger.model.maintenance_policy import MaintenancePolicy
from podledger.model.section import Section as Section

# YAML reads a bare `off` as false.
Mode = Annotated[
    Literal["off", "report", "act"], BeforeValidator(lambda mode: "off" if mode is False else mode)
]


class BackoffPolicy(Section):
    base: Duration = timedelta(seconds=10)
    """The delay after a first failure. It doubles with each further one."""
    cap: Duration = timedelta(minutes=10)
    """The longest delay."""


class JobsPolicy(Section):
    backoff: BackoffPolicy = Field(default_factory=BackoffPolicy)
    forgive_disruptions: bool = False
    """A pod lost to eviction, preemption or node loss uses no retry and causes no delay."""


class KubeflowPolicy(Section):
    mode: Mode = "report"
    """For a training job that has used up its restarts: `report` records it, `act` suspends it."""


class Policy(Section):
    jobs: JobsPolicy = Field(default_factory=JobsPolicy)
    kubeflow: KubeflowPolicy = Field(default_factory=KubeflowPolicy)
    maintenance: MaintenancePolicy = Field(default_factory=MaintenancePolicy)
