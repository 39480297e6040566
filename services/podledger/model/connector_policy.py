"""What a connector may do to its cluster, whatever the bus says."""

from __future__ import annotations

from typing import Literal

from podledger.model.section import Section

ActingDecider = Literal["jobs", "kubeflow", "maintenance", "placement", "health"]


class ConnectorPolicy(Section):
    permit: tuple[ActingDecider, ...] | None = None
    """Carry out only these deciders' kinds of command, whatever the bus says. Unset: all."""

    def permits(self, decider: str) -> bool:
        return self.permit is None or decider in self.permit
