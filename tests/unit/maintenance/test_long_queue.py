from collections import Counter

from podledger.deciders.maintenance.queue.admission import SWEEP_STEP
from podledger.model.policy import Policy
from tests.simulation.maintenance import cluster as c
from tests.simulation.maintenance.world import MaintenanceWorld
from tests.simulation.weather import Calm


def test_a_new_reason_reaches_a_long_queue_in_steps_and_across_restarts():
    world = MaintenanceWorld(Calm(), Policy(maintenance={"enabled": True}))
    world.cluster.config(maxParallelOperations=0)
    for number in range(SWEEP_STEP + 30):
        world.cluster.node(f"n{number}")
        world.cluster.request(f"r{number}", f"n{number}")
    world.connect()
    world.run_until(world.now_ms + 5000)

    def count_halted(after_ms):
        world.ledger.restart()
        world.run_until(world.now_ms + after_ms)
        messages = (c.condition_of(r, "Ready")["message"] for r in world.server.list(c.REQUEST))
        return Counter("halted" in message for message in messages)

    world.cluster.config({c.HALTED: "audit"})
    assert count_halted(500) == {True: SWEEP_STEP, False: 30}
    assert count_halted(1000) == {True: SWEEP_STEP + 30}
    world.cluster.config({c.HALTED: None})
    assert count_halted(2000) == {False: SWEEP_STEP + 30}
