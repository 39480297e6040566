"""The settings of placement."""

from __future__ import annotations

from datetime import timedelta

from pydantic import Field

from podledger.model.durations import Duration
from podledger.model.section import Section


class PlacementPolicy(Section):
    enabled: bool = False
    """Place the pods that name this scheduler."""
    scheduler_name: str = Field("podledger", pattern=r"^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$")
    """The `spec.schedulerName` that podledger answers to."""
    reserve_after: Duration = timedelta(seconds=30)
    """Once a whole gang has waited this long, room that comes free is kept for it."""
