"""The modelled world with the objects of node maintenance."""

from tests.simulation.acting import ActingWorld
from tests.simulation.maintenance import api, cluster


class MaintenanceWorld(ActingWorld):
    def __init__(self, weather, policy=None):
        super().__init__(cluster.KINDS, api.serve, weather, policy)
        self.cluster = cluster.Cluster(self.server)
