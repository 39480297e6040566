"""Refunds on the health decider's own evidence. The rules are in transcripts/bad_nodes.txt."""

import pytest

from podledger.model.policy import Policy
from tests.simulation.suspects import add_node
from tests.transcripts.steps import Script


@pytest.mark.parametrize(("mode", "is_refunded"), [("act", True), ("report", False)])
def test_only_a_node_that_is_acted_on_earns_refunds(mode, is_refunded):
    script, decisions = Script(), []
    script.world.listeners.append(lambda what, *news: what == "decision" and decisions.extend(news))
    jobs = {"max_refunds": 3, "backoff": {"base": "0"}}
    script.world.policy = Policy(jobs=jobs, health={"mode": mode})
    for node in ("node-a", "node-b"):
        add_node(script.server, node)
    script.run("restart")
    script.run("job victim")
    script.run("place node-b; victim#1 fails")
    for number in range(12):
        script.run(f"place node-a; job w{number}")
        script.run(f"place node-b; w{number}#1 fails")
        script.run(f"w{number}#2 succeeds")

    assert any((each.decider, each.action) == ("health", "suspect") for each in decisions)
    refunded = {each.subject.name for each in decisions if each.action == "refund"}
    # The victim failed before the node was suspect, and the last Job after.
    assert refunded >= {"victim", "w11"} if is_refunded else not refunded
