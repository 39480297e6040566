"""SIMULATION_SEEDS=5000 runs more seeds. `python -m tests.simulation.maintenance.scenario SEED`
narrates one."""

import re

import pytest

from podledger.connector.actions import ACTIONS, nodes, requests
from podledger.deciders.maintenance import decider
from podledger.deciders.maintenance.occupancy import Occupancy
from podledger.deciders.maintenance.queue import gates, holds
from podledger.deciders.maintenance.work import drain, phases, writes
from podledger.model.maintenance_actions import Uncordon
from tests.simulation.checker import Violation
from tests.simulation.ledger import Ledger
from tests.simulation.maintenance.scenario import Scenario
from tests.simulation.seeds import AT_ONCE, SEEDS, naming, seeds_from


@pytest.mark.parametrize("first", range(0, SEEDS // 4, AT_ONCE))
def test_every_rule_holds_under_faults(first):
    for seed in seeds_from(first, SEEDS // 4):
        with naming(seed):
            Scenario(seed).run()


def _without(rules, *dropped):
    return tuple(rule for rule in rules if rule not in dropped)


def _nothing(*_):
    return None


def _uncordon_any(site, request):
    if (node := site.node_of(request)) and not request.row.uncordoned:
        return Uncordon(node=node.ref, mark=request.ref.uid, even_unmarked=True)
    return None


async def _leave_cordon(sender, uncordon):
    return await sender.read(uncordon.node)


async def _keep_taint(sender, taint):
    taint.present = True
    return await nodes.set_pending_taint(sender, taint)


async def _keep_finalizer(sender, edit):
    edit.finalizers = edit.finalizers or None
    return await requests.edit(sender, edit)


# By the rule that it breaks: a seed that shows it soon, then the fault.
FAULTY_DECIDERS = {
    "cluster's parallel": (2, gates, "GATES", _without(gates.GATES, gates._no_turn)),
    "cluster's unavailable": (0, gates, "GATES", _without(gates.GATES, gates._no_headroom)),
    "a pool's": (3, gates, "GATES", _without(gates.GATES, gates._pool_full)),
    "within a window": (3, gates, "GATES", _without(gates.GATES, gates._outside_window)),
    "the (rate|pause)": (0, gates, "next_start_ms", lambda site: 0),
    "parallel limit": (7, decider, "Admission", _nothing),  # it forgets starts at a sync
    "one request in progress": (0, holds, "HOLDS", _without(holds.HOLDS, holds._node_busy)),
    "no drain uncordoned|Ready means cordoned": (2, writes, "_keep_cordon", _nothing),
    "Ready means drained": (0, drain, "_is_done_with", lambda request, pod: True),
    "no protected pod": (5, Occupancy, "protected_on", _nothing),
    "none is left cordoned": (0, ACTIONS, "uncordon", _leave_cordon),
    "another's cordon stays": (1, writes, "_uncordon", _uncordon_any),
    "none is left tainted": (5, ACTIONS, "set_pending_taint", _keep_taint),
    "every request gets Ready": (0, ACTIONS, "edit_request", _keep_finalizer),
    "nothing is set aside": (0, phases, "assess_drain", None),
}


@pytest.mark.parametrize("rule", FAULTY_DECIDERS)
def test_the_checker_catches_a_faulty_decider(rule, monkeypatch):
    first, target, name, fault = FAULTY_DECIDERS[rule]
    (monkeypatch.setitem if target is ACTIONS else monkeypatch.setattr)(target, name, fault)
    assert any(re.search(rule, _rule_broken_by(seed)) for seed in range(first, first + 500))


def _rule_broken_by(seed):
    scenario = Scenario(seed)
    scenario.world.ledger = Ledger(twin=False)
    try:
        scenario.run()
    except Violation as error:
        return str(error).partition(":")[0]
    return ""
