"""The taint and the request: put there once, and never left behind."""

from types import SimpleNamespace

import pytest

from podledger.model import names
from podledger.model.health_names import CLEARED_AT, EXEMPT, SUSPECT_TAINT, SUSPECTED_AT
from podledger.telemetry.health import add_health_gauges
from tests.unit.deciders.feed import stamp
from tests.unit.health.yard import Yard

OTHER_TAINT = {"key": "example.com/keep", "effect": "NoSchedule"}
TAINT, FILE = "set_suspect_taint", "file_repair"


def acting(nodes=12, pools=(), enabled=True, **health):
    yard = Yard(nodes, {"enabled": enabled, "pools": pools}, mode="act", **health)
    yard.see(yard.edit("n0", taints=[OTHER_TAINT]))
    yard.eat("n0")
    return yard


def assert_back_at_work(yard):
    yard.obey()
    assert not yard.tainted and not yard.requests
    assert yard.nodes["n0"]["spec"]["taints"] == [OTHER_TAINT]
    assert SUSPECTED_AT not in yard.nodes["n0"]["metadata"]["annotations"]
    assert not [key for key in yard.rows if key.kind == "health.errand"]


def test_the_taint_comes_first_and_then_one_request():
    yard = acting()
    assert yard.obey() == [TAINT, FILE]
    [request] = yard.requests.values()
    assert request["spec"] == {
        "requestorID": "health.podledger.io",
        "nodeName": "n0",
        "cordon": True,
    }
    assert request["metadata"]["annotations"][names.NEVER_COLLECT] == "true"
    yard.eat("n0")
    yard.wait(30 * 86_400)
    yard.resync()
    assert yard.obey() == [] and yard.suspects == {"n0": "Tainted"}


def test_without_maintenance_there_is_only_the_taint():
    yard = acting(enabled=False)
    assert yard.obey() == [TAINT]
    yard.resync(lose_ledger=True)
    assert yard.obey() == [] and yard.suspects == {"n0": "Tainted"}


def test_more_harm_ranks_higher():
    yard = acting(max_suspect=2)
    yard.eat("n1", 6, gpus=8, ran=3600)
    yard.obey()
    little, much = (
        int(each["metadata"]["annotations"][names.URGENCY]) for each in yard.requests.values()
    )
    assert 0 < little < much


def remove_the_taint(yard):
    return lambda: yard.see(yard.nodes["n0"]), yard.edit("n0", taints=[OTHER_TAINT])


def delete_the_request(yard):
    _, request = yard.requests.popitem()
    return lambda: yard.gone(request), None


def exempt_the_node(yard):
    return lambda: yard.see(yard.nodes["n0"]), yard.edit("n0", annotations={EXEMPT: "true"})


@pytest.mark.parametrize("when", ["watched", "unwatched", "with the ledger lost"])
@pytest.mark.parametrize("deed", [remove_the_taint, delete_the_request, exempt_the_node])
def test_a_person_clears_the_suspicion_for_good(deed, when):
    yard = acting()
    yard.obey()
    yard.wait(60)
    show, _ = deed(yard)
    show() if when == "watched" else yard.resync(lose_ledger=when != "unwatched")
    assert_back_at_work(yard)
    assert CLEARED_AT in yard.nodes["n0"]["metadata"]["annotations"]
    yard.resync(lose_ledger=True)  # the failed pods are all still there
    assert yard.obey() == [] and yard.suspects == {}


@pytest.mark.parametrize("lose_ledger", [False, True])
@pytest.mark.parametrize("clock_ahead_s", [0, 5])
def test_the_annotation_clears_a_taint(clock_ahead_s, lose_ledger):
    yard = acting()
    yard.obey()
    yard.resync(lose_ledger=lose_ledger)
    yard.wait(60)
    yard.see(yard.edit("n0", annotations={CLEARED_AT: stamp(yard.now + clock_ahead_s)}))
    yard.wait(clock_ahead_s)
    assert_back_at_work(yard)
    assert yard.reasons("clear") == ["ClearedByAnnotation"]


def test_taking_a_taint_off_keeps_a_persons_annotation():
    yard = acting()
    yard.obey()
    yard.wait(60)
    yard.edit("n0", annotations={CLEARED_AT: stamp(yard.now)})
    for _ in range(2):
        yard.resync(lose_ledger=True)
        assert_back_at_work(yard)


@pytest.mark.parametrize("edit", [{"nodeName": "n1"}, {"requestorID": "ops"}])
def test_a_request_that_was_edited_still_clears_the_suspicion(edit):
    yard = acting()
    yard.obey()
    [request] = yard.requests.values()
    request["spec"] |= edit
    yard.see(request)
    yard.obey()
    if yard.requests:
        yard.gone(yard.requests.popitem()[1])
    assert_back_at_work(yard)
    assert yard.reasons("clear") == ["RequestDeleted"]


@pytest.mark.parametrize("lose_ledger", [False, True])
def test_a_new_machine_is_not_tainted_for_the_pods_of_the_old(lose_ledger):
    yard = Yard(mode="act")
    watched, yard.see = yard.see, lambda *_, **__: None
    yard.eat("n0", 6)
    yard.see = watched
    yard.wait(60)
    yard.nodes["n0"] = yard.new_node("n0", "new", uid="new", creationTimestamp=stamp(yard.now))
    yard.resync(lose_ledger=lose_ledger)
    assert yard.obey() == [] and yard.suspects == {}


def test_harm_done_while_a_node_is_held_counts():
    yard = acting()
    yard.eat("n1", 6, ran=3600)
    yard.eat("n2", 16)
    yard.obey()
    yard.gone(yard.requests.popitem()[1])
    yard.obey()
    assert yard.suspects == {"n1": "Held", "n2": "Tainted"}


def test_a_lost_ledger_recognises_what_it_left():
    yard = acting()
    yard.obey()
    yard.resync(lose_ledger=True)
    assert yard.obey() == [] and yard.suspects == {"n0": "Tainted"}
    yard.gone(yard.requests.popitem()[1])
    assert_back_at_work(yard)


@pytest.mark.parametrize("lose_ledger", [False, True])
@pytest.mark.parametrize("mode", ["report", "off"])
def test_another_mode_cleans_up(mode, lose_ledger):
    yard = acting()
    yard.obey()
    yard.resync(mode=mode, lose_ledger=lose_ledger)
    assert_back_at_work(yard)
    assert yard.suspects == ({"n0": "Reported"} if mode == "report" else {})
    assert bool(yard.rows) == (mode == "report")
    yard.resync(mode="act")
    assert yard.obey() == ([TAINT, FILE] if mode == "report" else [])


def test_read_only_writes_nothing():
    yard = acting()
    yard.obey()
    yard.resync(mode="off", read_only=True)
    assert not yard.sent


@pytest.mark.parametrize("did_land", [False, True])
@pytest.mark.parametrize("step", [TAINT, FILE])
def test_a_write_of_unknown_outcome_is_repeated_and_is_no_removal(step, did_land):
    yard = acting()
    [command] = yard.take_sent("command")
    if step == FILE:
        yard.answer(command, "done", yard.carry_out(command))
        [command] = yard.take_sent("command")
    yard.see(yard.edit("n0", annotations={"podledger.io/other": "news"}))
    if did_land:
        yard.carry_out(command)
    yard.answer(command, "unknown")
    assert yard.obey() == []
    yard.wait(1)
    assert yard.obey()[0] == step
    assert (yard.tainted, yard.requested, yard.reasons("clear")) == ({"n0"}, ["n0"], [])


def test_a_repeat_does_not_put_back_a_taint_that_was_removed_unseen():
    yard = acting()
    [command] = yard.take_sent("command")
    yard.carry_out(command)
    yard.edit("n0", taints=[OTHER_TAINT])
    yard.answer(command, "unknown")
    yard.wait(1)
    assert_back_at_work(yard)
    assert yard.reasons("clear") == ["TaintRemoved"]


@pytest.mark.parametrize("step", [TAINT, FILE])
def test_a_write_that_lands_after_the_suspicion_is_undone(step):
    yard = acting()
    [late] = yard.take_sent("command")
    if step == FILE:
        yard.answer(late, "done", yard.carry_out(late))
        [late] = yard.take_sent("command")
    yard.answer(late, "unknown")
    yard.see(yard.edit("n0", annotations={EXEMPT: "true"}))
    yard.wait(5)
    assert_back_at_work(yard)
    yard.see(yard.carry_out(late))
    assert_back_at_work(yard)


def test_a_deleted_node_loses_its_request():
    yard = acting()
    yard.obey()
    yard.gone(yard.nodes.pop("n0"))
    assert yard.obey() == ["delete_request"] and yard.reasons("clear") == ["NodeDeleted"]


def test_a_refusal_is_told_once_and_tried_again_ever_more_slowly():
    yard, tries = acting(), 0
    for _ in range(30):
        for command in yard.take_sent("command"):
            yard.answer(command, "refused", refusal="Denied", message="forbidden")
            tries += 1
        yard.wait(1)
    assert tries == 5 and yard.reasons("retry") == ["Denied"]


def test_past_the_cap_a_node_waits_until_a_taint_has_really_gone():
    yard = acting()
    yard.eat("n1", 6)
    yard.obey()
    assert yard.suspects == {"n0": "Tainted", "n1": "Held"} and yard.requested == ["n0"]
    assert "SuspectCapReached" in [each.reason for each in yard.take_sent("notice")]
    yard.gone(yard.requests.popitem()[1])
    assert yard.suspects == {"n1": "Held"}
    yard.obey()
    assert yard.tainted == {"n1"} and yard.requested == ["n1"]


def test_the_gauges_say_when_the_cap_holds_a_node_back():
    yard, gauges = acting(), {}
    meters = SimpleNamespace(add_gauge=lambda name, _, __, read: gauges.update({name: read}))
    add_health_gauges(meters, lambda: [("east", yard.engine.context)])
    assert list(gauges["health_capped"]()) == [(0, {"cluster": "east"})]
    yard.eat("n1", 6)
    assert list(gauges["health_capped"]()) == [(1, {"cluster": "east"})]
    by_state = {labels["state"]: count for count, labels in gauges["suspect_nodes"]()}
    assert by_state == {"reported": 0, "tainted": 1, "held": 1}


def test_each_pool_has_a_cap_of_its_own():
    racks = [{"name": "racks", "by_label": "rack", "max_parallel": 1}]
    yard = acting(pools=racks, max_suspect="25%")
    yard.eat("n1", 6)
    yard.eat("n4", 6)
    yard.obey()
    assert yard.tainted == {"n0", "n4"}
    [held] = [each.message for each in yard.said if each.action == "hold"]
    assert held.endswith("allows 1 tainted in pool racks (r0)")


def test_a_taint_that_no_suspicion_explains_is_removed():
    yard = Yard()
    yard.see(yard.edit("n0", taints=[OTHER_TAINT, {"key": SUSPECT_TAINT, "effect": "NoSchedule"}]))
    assert_back_at_work(yard)
