"""`maintenance.check_fit`, for pods of kube-scheduler's."""

import pytest

from tests.simulation.maintenance.cluster import REQUEST, condition_of, phase_of

FOREIGN = {"schedulerName": "default-scheduler"}


@pytest.fixture
def stage(stage_with):
    stage = stage_with(
        placement={"enabled": False}, maintenance={"enabled": True, "check_fit": True}
    )
    stage.world.server.listeners.remove(stage.checker._changed)  # these evictions are a drain's
    return stage


def drain(stage, node):
    stage.request(node, node, drainSpec={"force": True})


def standing(stage, node):
    stage.wait(5)
    request = stage.find(REQUEST, node)
    return phase_of(request), condition_of(request, "Ready")["message"]


def test_a_node_waits_without_a_slot_until_its_pods_fit(stage):
    for node, cpu in (("a", 4), ("b", 3), ("idle", 1)):
        stage.machine(node, cpu=cpu)
    stage.work("large", cpu=3, at="a", **FOREIGN)
    stage.work("other", at="b", **FOREIGN)
    drain(stage, "a")
    phase, message = standing(stage, "a")
    assert phase == "Pending"
    assert "/large would not fit on the remaining nodes" in message
    assert message.endswith("Nearest miss: node b lacks 1 cpu.")
    drain(stage, "idle")
    assert standing(stage, "idle")[0] == "Ready"
    stage.world.server.delete(stage.find(REQUEST, "idle")["metadata"]["uid"])
    stage.finish("other")
    assert standing(stage, "a")[0] == "Ready"


def test_two_drains_cannot_count_on_the_same_room(stage):
    stage.world.shutdown_ms = lambda: 60_000
    stage.config(maxParallelOperations=2)
    for node in "abc":
        stage.machine(node, cpu=2)
    for node in "ab":
        stage.work(f"on-{node}", cpu=2, at=node, **FOREIGN)
        drain(stage, node)
    assert [standing(stage, node)[0] for node in "ab"] == ["Draining", "Pending"]


def test_a_member_must_fit_in_its_gangs_domain(stage):
    for node, rack in zip("abc", "112", strict=True):
        stage.machine(node, cpu=1, rack=rack)
    stage.group("g", 2, topology="rack")
    for node in "ab":
        stage.work(f"g-{node}", at=node, notes={"pod-group-name": "g"}, **FOREIGN)
    drain(stage, "a")
    assert "outside the PodGroup's topology domain" in standing(stage, "a")[1]
    stage.machine("d", rack="1")
    assert standing(stage, "a")[0] == "Ready"


def test_a_pod_that_it_cannot_judge_holds_the_node(stage):
    stage.machine("a")
    stage.machine("b")
    stage.work("p", at="a", resourceClaims=[{"name": "gpu"}], **FOREIGN)
    drain(stage, "a")
    assert "cannot tell where pod" in standing(stage, "a")[1]


def test_a_node_is_not_handed_over_while_a_binding_may_land_on_it(stage_with):
    stage = stage_with(maintenance={"enabled": True})
    stage.world.server.listeners.remove(stage.checker._changed)
    stage.machine("a")
    stage.world.weather.fates += [("bind_pod", "late"), *[("mark_unschedulable", "lost")] * 9]
    stage.work("p")
    stage.wait()
    drain(stage, "a")
    stage.wait(3)
    assert phase_of(stage.find(REQUEST, "a")) == "Draining"
    stage.wait(10)
    assert (standing(stage, "a")[0], stage.nodes("p")) == ("Ready", ["gone"])


def test_a_node_waits_while_what_a_look_needs_cannot_be_listed(stage):
    stage.world.disconnect()
    stage.world.forbidden.add("PersistentVolume")
    stage.machine("a")
    stage.machine("b")
    stage.work("p", at="a", **FOREIGN)
    drain(stage, "a")
    stage.world.connect()
    assert standing(stage, "a")[1].endswith("it cannot list PersistentVolume")
    stage.world.disconnect()
    stage.world.forbidden.clear()
    stage.world.connect()
    assert standing(stage, "a")[0] == "Ready"


def test_an_error_in_one_look_holds_only_that_node(stage, monkeypatch):
    monkeypatch.setattr("podledger.deciders.placement.evacuation.misfit", None)
    stage.world.listeners.remove(stage.checker._heard)  # which allows nothing to be set aside
    for node in "ab":
        stage.machine(node)
    stage.work("p", at="a", **FOREIGN)
    for node in "ab":
        drain(stage, node)
    stage.wait(5)
    assert [phase_of(stage.find(REQUEST, node)) == "Ready" for node in "ab"] == [False, True]
    assert stage.nodes("p") == ["a"]
