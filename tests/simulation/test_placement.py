"""SIMULATION_SEEDS=5000 runs more seeds. `python -m tests.simulation.placement.scenario SEED`
narrates one."""

import pytest

from podledger.deciders.placement import evictions, turns, victims, waking
from podledger.deciders.placement.binder import Binder
from podledger.deciders.placement.decider import PlacementDecider
from podledger.deciders.placement.fitting import plans
from podledger.deciders.placement.fitting.room import Room
from tests.simulation.checker import Violation
from tests.simulation.placement.checker import Checker
from tests.simulation.placement.churn import Churn
from tests.simulation.placement.cluster import PlacementWorld
from tests.simulation.placement.scenario import Scenario
from tests.simulation.seeds import AT_ONCE, SEEDS, naming, seeds_from
from tests.simulation.weather import Calm


@pytest.mark.parametrize("first", range(0, SEEDS // 8, AT_ONCE))
def test_every_rule_holds_under_faults(first):
    for seed in seeds_from(first, SEEDS // 8):
        with naming(seed):
            Scenario(seed).run()


@pytest.mark.parametrize("seed", range(SEEDS // 40))
def test_no_change_leaves_a_pod_waiting_that_could_go(seed):
    Churn(seed).run()


def test_churn_catches_a_pod_that_is_not_woken(monkeypatch):
    monkeypatch.setattr(waking, "could_use", lambda *_: False)
    with pytest.raises(Violation, match="a pod is woken"):
        for seed in range(10):
            Churn(seed).run()


def _forget_holds(decider, *, is_placing, real=PlacementDecider._carry_over):
    real(decider, is_placing=False)


def _give_up_in_doubt(binder, uid, action, result, real=Binder.resolve):
    real(binder, uid, action, result)
    if result.outcome == "unknown" and binder._site.hold_of(uid):
        binder._site.set_hold(uid, None)


def _any_member_will_do(site, gang, real=turns._unit_of):
    unit = real(site, gang)
    if not isinstance(unit, turns.Wait):
        unit.quorum = 1
    return unit


def _all_opt_in(site, pod, priority):
    return 0 if pod.node and pod.demands.priority < priority else None


def _binding_in_doubt(world, cluster):
    """It lands after 5 s, and nothing else that podledger sends about the pod arrives."""
    world.weather.fates += [("bind_pod", "late"), ("bind_pod", "lost")]
    world.weather.fates += [("mark_unschedulable", "lost")] * 9
    cluster.work("first", cpu=2)
    world.run_until(world.now_ms + 100)
    world.disconnect()
    cluster.work("urgent", cpu=2, rank="high")
    world.connect()


def _one_port(world, cluster):
    for name in "pq":
        cluster.work(name, port=80)


def _gang_too_large(world, cluster):
    cluster.group("g", 3)
    for name in "pqr":
        cluster.work(name, notes={"pod-group-name": "g"})


def _room_comes_free(world, cluster):
    cluster.work("x", cpu=2, at="a")
    cluster.work("p")
    world.after(1000, lambda: cluster.finish("x"))


def _one_opts_in(world, cluster):
    cluster.budget("db", 1)
    cluster.work("db", at="a", rank="mid", notes={"can-be-preempted": "true"}, labels={"app": "db"})
    cluster.work("safe", at="a", rank="low")
    cluster.work("p", rank="high")


# The rule that it breaks, a scene that shows it on one node of 2 CPUs, then the fault.
FAULTY_DECIDERS = {
    "holds end with an epoch": (
        "overcommitted", _binding_in_doubt, PlacementDecider, "_carry_over", _forget_holds
    ),
    "doubt ends a hold": ("overcommitted", _binding_in_doubt, Binder, "resolve", _give_up_in_doubt),
    "ports are ignored": ("overcommitted", _one_port, Room, "_clashes", lambda room, port: []),
    "gangs are split": ("partly bound", _gang_too_large, turns, "_unit_of", _any_member_will_do),
    "freed room is no news": ("that fits", _room_comes_free, waking, "could_use", lambda *_: False),
    "anyone is a victim": ("opted in", _one_opts_in, victims, "protected_until_ms", _all_opt_in),
    "budgets are ignored": ("budget", _one_opts_in, evictions, "budgets_of", lambda site, pod: []),
    "planning fails": ("set aside", _one_port, plans, "arrange", None),
}  # fmt: skip


@pytest.mark.parametrize("name", FAULTY_DECIDERS)
def test_the_checker_catches_a_faulty_decider(name, monkeypatch):
    rule, scene, target, attribute, fault = FAULTY_DECIDERS[name]
    _play(scene)
    monkeypatch.setattr(target, attribute, fault)
    with pytest.raises(Violation, match=f"^[^:]*{rule}"):
        _play(scene)


def _play(scene):
    world = PlacementWorld(Calm(), placement={"reserve_after": "2d"})
    checker = Checker(world)
    world.cluster.machine("a", cpu=2)
    world.connect()
    scene(world, world.cluster)
    world.run_until(world.now_ms + 60_000)
    checker.check_at_rest(gangs_had_room=True)
