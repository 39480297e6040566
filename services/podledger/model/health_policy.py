"""The settings of the search for nodes that fail their pods."""

from __future__ import annotations

from podledger.model.mode import Mode
from podledger.model.section import Section


class HealthPolicy(Section):
    mode: Mode = "report"
    """For a node that fails its pods: `report` records it, `act` also takes it out of use."""
