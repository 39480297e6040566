"""What the health decider may ask of a cluster."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(slots=True, kw_only=True)
class SetSuspectTaint:
    type: Literal["set_suspect_taint"] = "set_suspect_taint"
    present: bool


HealthAction = SetSuspectTaint
