"""The modelled ledger compares a restarted engine's output with that of one that ran on."""

import pytest

from tests.simulation import scenario as jobs
from tests.simulation.maintenance import scenario as maintenance
from tests.simulation.placement import scenario as placement
from tests.simulation.seeds import AT_ONCE, SEEDS, naming, seeds_from


@pytest.mark.parametrize(
    "simulator", [jobs, maintenance, placement], ids=["jobs", "maintenance", "placement"]
)
@pytest.mark.parametrize("first", range(0, SEEDS // 25, AT_ONCE))
def test_a_restart_after_every_event_changes_no_byte(simulator, first):
    for seed in seeds_from(first, SEEDS // 25):
        scenario = simulator.Scenario(seed)
        scenario.world.weather.crashes = lambda: True
        scenario.world.weather.batch_size = lambda waiting: 1
        with naming(seed):
            scenario.run()
