import pytest

from podledger.deciders.placement import binder
from tests.simulation.server import Refused


def test_a_binding_of_unknown_outcome_keeps_its_room_across_an_epoch(stage):
    stage.machine("a", cpu=1)
    stage.world.weather.fates += [("bind_pod", "late"), *[("bind_pod", "lost")] * 9]
    stage.work("first")
    stage.wait()
    stage.world.disconnect()
    stage.work("urgent", rank="high")
    stage.world.connect()
    assert stage.nodes("first", "urgent") == [None, None]
    stage.wait(6)
    assert stage.nodes("first", "urgent") == ["a", None]


def test_a_binding_on_its_way_is_made_void_before_its_room_is_given_up(stage):
    node = stage.machine("a")
    stage.world.weather.fates.append(("bind_pod", "late"))
    stage.work("p")
    stage.wait()
    stage.cordon(node)
    stage.wait(10)
    assert stage.nodes("p") == [None]
    assert "were unschedulable" in stage.why("p")


def test_room_that_another_scheduler_took_meanwhile_is_not_used(stage):
    stage.machine("a", cpu=1)
    stage.world.weather.fates.append(("bind_pod", "unsent"))
    stage.work("p")
    stage.wait()
    stage.work("foreign", at="a", schedulerName="default-scheduler")
    stage.machine("b")
    stage.wait(5)
    assert stage.nodes("p") == ["b"]


@pytest.mark.parametrize("keeps_ledger", [True, False])
def test_a_gang_cut_off_in_the_middle_of_binding_is_finished_first(stage, keeps_ledger):
    stage.machine("a", cpu=3)
    stage.world.weather.fates += [("bind_pod", "answered"), *[("bind_pod", "lost")] * 2]
    members = stage.gang("g", 3)
    assert stage.nodes(*members).count("a") == 1
    stage.world.disconnect()
    stage.work("urgent", cpu=2, rank="high")
    if not keeps_ledger:
        stage.world.replace_ledger()
    stage.world.connect()
    assert stage.nodes(*members, "urgent") == ["a", "a", "a", None]


def test_a_gang_whose_bindings_never_left_stays_all_or_nothing(stage):
    node = stage.machine("a", cpu=1)
    stage.machine("b", cpu=1)
    stage.world.weather.fates += [("bind_pod", "unsent")] * 2
    members = stage.gang("g", 2)
    stage.wait()
    stage.cordon(node)
    stage.wait(10)
    assert stage.nodes(*members) == [None, None]


def test_a_refused_binding_is_explained_and_tried_again(stage):
    def refuse(verb, obj):
        if "nodeName" in obj.get("spec", {}):
            raise Refused("Denied", "a webhook says no")

    stage.machine("a")
    stage.world.server.admission.append(refuse)
    stage.work("p")
    stage.wait(2)
    assert stage.why("p") == "Binding it to node a was refused: a webhook says no"
    stage.world.server.admission.clear()
    stage.wait(5)
    assert stage.nodes("p") == ["a"]


def test_refused_bindings_do_not_hold_up_other_pods(stage, monkeypatch):
    def refuse(verb, obj):
        if "nodeName" in obj.get("spec", {}) and obj["metadata"]["name"] == "barred":
            raise Refused("Denied", "a webhook says no")

    monkeypatch.setattr(binder, "MOST_BUSY", 1)
    stage.machine("a")
    stage.world.server.admission.append(refuse)
    stage.work("barred")
    stage.wait(2)
    stage.work("p")
    assert stage.nodes("barred", "p") == [None, "a"]


def test_a_pod_that_asks_for_more_than_64_bits_can_hold_only_fills_its_node(stage):
    stage.machine("a")
    containers = [{"name": f"c{n}", "resources": {"requests": {"cpu": "1E"}}} for n in range(2100)]
    stage.put("Pod", "vast", spec={"nodeName": "a", "containers": containers})
    stage.work("p")
    assert "Insufficient cpu" in stage.why("p")
