"""SIMULATION_SEEDS=5000 runs more seeds. `python -m tests.simulation.placement.scenario SEED`
narrates one."""

import re

import pytest

from podledger.deciders.placement import evictions, turns, victims, waking
from podledger.deciders.placement.binder import Binder
from podledger.deciders.placement.decider import PlacementDecider
from podledger.deciders.placement.fitting import plans
from podledger.deciders.placement.fitting.room import Room
from tests.simulation.checker import Violation
from tests.simulation.ledger import Ledger
from tests.simulation.placement.scenario import Scenario
from tests.simulation.seeds import AT_ONCE, SEEDS, naming, seeds_from


@pytest.mark.parametrize("first", range(0, SEEDS // 4, AT_ONCE))
def test_every_rule_holds_under_faults(first):
    for seed in seeds_from(first, SEEDS // 4):
        with naming(seed):
            Scenario(seed).run()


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


# The rule that it breaks, a seed that shows it soon, then the fault.
FAULTY_DECIDERS = {
    "holds end with an epoch": ("overcommitted", 0, PlacementDecider, "_carry_over", _forget_holds),
    "doubt ends a hold": ("overcommitted", 0, Binder, "resolve", _give_up_in_doubt),
    "ports are ignored": ("overcommitted", 0, Room, "_clashes", lambda room, port: []),
    "gangs are split": ("partly bound", 0, turns, "_unit_of", _any_member_will_do),
    "freed room is no news": ("waits that fits", 0, waking, "could_use", lambda *_: False),
    "anyone is a victim": ("opted in", 0, victims, "protected_until_ms", _all_opt_in),
    "budgets are ignored": ("budget", 0, evictions, "budgets_of", lambda site, pod: []),
    "planning fails": ("set aside", 0, plans, "arrange", None),
}


@pytest.mark.parametrize("name", FAULTY_DECIDERS)
def test_the_checker_catches_a_faulty_decider(name, monkeypatch):
    rule, first, target, attribute, fault = FAULTY_DECIDERS[name]
    monkeypatch.setattr(target, attribute, fault)
    assert any(re.search(rule, _rule_broken_by(seed)) for seed in range(first, first + 500))


def _rule_broken_by(seed):
    scenario = Scenario(seed)
    scenario.world.ledger = Ledger(twin=False)
    try:
        scenario.run()
    except Violation as error:
        return str(error).partition(":")[0]
    return ""
