"""What the health decider may ask of a cluster. The subject of each is the node."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(slots=True, kw_only=True)
class SetSuspectTaint:
    """Never puts back a taint of the same time that someone has removed."""

    type: Literal["set_suspect_taint"] = "set_suspect_taint"
    present: bool
    at_ms: int | None  # when the node became suspect, or when it was cleared, if it was


@dataclass(slots=True, kw_only=True)
class FileRepair:
    """Creates a NodeMaintenance, if the node still has the taint."""

    type: Literal["file_repair"] = "file_repair"
    namespace: str
    name: str
    urgency: int
    drain: bool


HealthAction = SetSuspectTaint | FileRepair
