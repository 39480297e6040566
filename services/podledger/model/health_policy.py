"""The settings of the search for nodes that fail their pods."""

from __future__ import annotations

import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from podledger.model.maintenance_policy import Limit, Span
from podledger.model.mode import Mode
from podledger.model.section import Section

MOST_CONDITIONS = 16
_CONDITION = re.compile(r"[A-Za-z0-9][-A-Za-z0-9_./]{0,315}(=(True|False|Unknown))?")


def _check_condition(text: str) -> str:
    if not _CONDITION.fullmatch(text):
        raise ValueError(
            f"{text[:80]!r} is not a node condition such as KernelDeadlock or GpuHealthy=False"
        )
    return text


class HealthPolicy(Section):
    mode: Mode = "report"
    """For a node that fails its pods: `report` records it, `act` also takes it out of use."""
    threshold: int = Field(400, ge=10, le=10**12)
    """The score at which a node is suspect. Doubling it about halves the false alarms."""
    min_workloads: int = Field(3, ge=2, le=16)
    """How many different workloads must have failed on a node before it can be suspect."""
    memory: Span = timedelta(days=7)
    """How long a failure counts against a node."""
    conditions: tuple[Annotated[str, AfterValidator(_check_condition)], ...] = Field(
        (), max_length=MOST_CONDITIONS
    )
    """Node conditions that each count as one workload's failure: `Type`, or `Type=False`."""
    max_suspect: Limit = "5%"
    """The most nodes tainted at once, in the cluster and in each maintenance pool; at least 1."""
    drain: bool = False
    """The request for a suspect node drains it as well as cordoning it."""
