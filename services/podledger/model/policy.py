"""The settings that deciders read. They travel at the start of each epoch, so replay is exact."""

from __future__ import annotations

from pydantic import Field

from podledger.model.connector_policy import ConnectorPolicy
from podledger.model.health_policy import HealthPolicy
from podledger.model.jobs_policy import BackoffPolicy as BackoffPolicy
from podledger.model.jobs_policy import JobsPolicy as JobsPolicy
from podledger.model.maintenance_policy import MaintenancePolicy
from podledger.model.mode import Mode
from podledger.model.placement_policy import PlacementPolicy
from podledger.model.section import Section as Section


class KubeflowPolicy(Section):
    mode: Mode = "report"
    """For a training job that has used up its restarts: `report` records it, `act` suspends it."""


class Policy(Section):
    jobs: JobsPolicy = Field(default_factory=JobsPolicy)
    health: HealthPolicy = Field(default_factory=HealthPolicy)
    kubeflow: KubeflowPolicy = Field(default_factory=KubeflowPolicy)
    placement: PlacementPolicy = Field(default_factory=PlacementPolicy)
    maintenance: MaintenancePolicy = Field(default_factory=MaintenancePolicy)
    connector: ConnectorPolicy = Field(default_factory=ConnectorPolicy)

    @property
    def fits_pods(self) -> bool:
        """Whether anything asks where a pod would fit. Only then do views say what that takes."""
        return self.placement.enabled or (self.maintenance.enabled and self.maintenance.check_fit)
