from tests.simulation.placement.checker import PLUGINS_LABEL
from tests.simulation.placement.cluster import REQUIRED, pod_term


def phase(stage, name, kind="GodelPodGroup"):
    stage.wait()
    return stage.find(kind, name)["status"].get("phase")


def test_the_phases_of_a_godel_group(stage):
    stage.group("g", 2)
    stage.work("first", notes={"pod-group-name": "g"})
    assert phase(stage, "g") == "Pending"
    stage.work("second", notes={"pod-group-name": "g"})
    assert phase(stage, "g") == "PreScheduling"
    stage.machine("a")
    assert phase(stage, "g") == "Scheduled"
    conditions = stage.find("GodelPodGroup", "g")["status"]["conditions"]
    assert [each["phase"] for each in conditions] == ["Pending", "PreScheduling", "Scheduled"]
    for name in ("first", "second"):
        stage.finish(name, "Failed")
    stage.work("replacement", notes={"pod-group-name": "g"})
    assert stage.nodes("replacement") == ["a"]


def test_the_phases_of_a_plugins_group_which_forms_again(stage):
    stage.machine("a")
    stage.group("g", 2, "PodGroup")
    seen = []
    for names, outcome in (("ab", "Failed"), ("cd", "Succeeded")):
        stage.work(names[0], labels={PLUGINS_LABEL: "g"})
        assert stage.nodes(names[0]) == [None]
        stage.work(names[1], labels={PLUGINS_LABEL: "g"})
        stage.wait(2)
        seen.append(phase(stage, "g", "PodGroup"))
        for name in names:
            stage.finish(name, outcome)
        seen.append(phase(stage, "g", "PodGroup"))
    assert seen == ["Running", "Failed", "Running", "Finished"]


def test_a_timeout_is_final_even_for_a_lost_ledger(stage):
    members = stage.gang("g", 2, group={"scheduleTimeoutSeconds": 20})
    stage.wait(21)
    assert phase(stage, "g") == "Timeout"
    stage.world.replace_ledger()
    stage.machine("a")
    stage.wait(20)
    assert stage.nodes(*members) == [None, None]
    assert stage.why("g0") == "PodGroup g was not placed within 20s, and now never will be"


def test_members_share_a_topology_domain_and_so_do_later_ones(stage):
    for name, rack in zip("abcd", "1123", strict=True):
        stage.machine(name, cpu=3 if rack == "1" else 4, rack=rack)
    members = stage.gang("g", 3, cpu=2, group={"topology": "rack"})
    assert "no one value of rack has room for them all" in stage.why("g0")
    stage.machine("e", cpu=2, rack="3")
    assert sorted(stage.nodes(*members)) == ["d", "d", "e"]
    stage.work("late", cpu=2, notes={"pod-group-name": "g"})
    assert "outside the PodGroup's topology domain" in stage.why("late")


def test_a_worker_may_need_to_be_near_a_member_that_comes_after_it(stage):
    stage.machine("a")
    stage.group("g", 2)
    near = {"podAffinity": {REQUIRED: [pod_term("chief")]}}
    stage.work("a-worker", cpu=2, affinity=near, notes={"pod-group-name": "g"})
    stage.work("chief", cpu=2, labels={"app": "chief"}, notes={"pod-group-name": "g"})
    assert stage.nodes("a-worker", "chief") == ["a", "a"]


def test_a_stream_of_small_pods_does_not_starve_a_gang(stage):
    for node in "ab":
        stage.machine(node, cpu=2)
    running = [f"x{number}" for number in range(4)]
    for name, node in zip(running, "aabb", strict=True):
        stage.work(name, at=node)
    members, placed_meanwhile = stage.gang("g", 2, cpu=2), 0
    for number in range(8):
        stage.wait(12)
        stage.work(f"s{number}")
        if running:
            stage.finish(running.pop(0))
        if stage.nodes(f"s{number}") != [None]:
            running.append(f"s{number}")
            placed_meanwhile += 1
    assert sorted(stage.nodes(*members)) == ["a", "b"]
    assert placed_meanwhile == 2  # in the 30 s before it reserves


def test_a_gang_reserves_nothing_that_a_service_will_never_give_up(stage):
    stage.machine("a", cpu=4)
    stage.work("web", cpu=1, at="a", restartPolicy="Always")
    stage.gang("g", 2, cpu=2)
    stage.wait(60)
    stage.work("small")
    assert stage.nodes("small") == ["a"]


def test_a_reservation_does_not_bind_a_higher_priority(stage):
    stage.machine("a", cpu=4)
    stage.work("x", at="a")
    stage.gang("g", 2, cpu=2)
    stage.wait(60)
    stage.work("equal")
    stage.work("urgent", rank="high")
    assert stage.nodes("equal", "urgent") == [None, "a"]
    assert "reserved for a gang" in stage.why("equal")


def test_min_resources_must_be_free(stage):
    stage.machine("a", cpu=4)
    stage.work("x", cpu=2, at="a")
    stage.group("g", 1, "PodGroup", minResources={"cpu": "3"})
    stage.work("p", labels={PLUGINS_LABEL: "g"})
    assert stage.why("p") == "PodGroup g waits for 3 cpu to be free"
    stage.finish("x")
    assert stage.nodes("p") == ["a"]


def test_a_gang_reserves_once_the_service_in_its_way_has_gone(stage):
    stage.machine("a", cpu=4)
    stage.work("web", at="a", restartPolicy="Always")
    stage.work("x", at="a")
    stage.gang("g", 1, cpu=4)
    stage.wait(60)
    stage.finish("web")
    stage.wait()
    stage.work("small")
    assert "reserved for a gang" in stage.why("small")


def test_a_gang_reserves_once_the_one_before_it_is_placed(stage):
    stage.machine("a", cpu=4)
    stage.work("x", cpu=2, at="a")
    stage.gang("g", 1, cpu=3)
    stage.wait(1)
    stage.gang("h", 1, cpu=4)
    stage.wait(60)
    stage.finish("x")
    assert stage.nodes("g0") == ["a"]
    stage.work("small")
    assert "reserved for a gang" in stage.why("small")


def test_a_late_member_may_leave_the_domain_once_the_others_have_ended(stage):
    stage.machine("a", cpu=1, rack="1")
    stage.gang("g", 1, group={"topology": "rack"})
    stage.wait(2)
    stage.machine("b", cpu=2, rack="2")
    stage.work("late", cpu=2, notes={"pod-group-name": "g"})
    assert stage.nodes("late") == [None]
    stage.finish("g0")
    assert stage.nodes("late") == ["b"]


def test_members_are_told_when_their_group_is_deleted(stage):
    stage.gang("g", 2)
    stage.wait()
    stage.world.server.delete(stage.find("GodelPodGroup", "g")["metadata"]["uid"])
    assert stage.why("g1") == "Waiting for PodGroup g, which does not exist"
    stage.machine("a")
    stage.group("g", 2)
    assert stage.nodes("g0", "g1") == ["a", "a"]


def test_the_one_domain_with_enough_nodes_is_found_among_many(stage):
    for number in range(70):
        stage.machine(f"n{number}", rack=str(number))
    stage.machine("twin", rack="0")
    members = stage.gang("g", 2, port=80, group={"topology": "rack"})
    assert sorted(stage.nodes(*members)) == ["n0", "twin"]


def test_groups_with_silly_fields(stage):
    stage.machine("a")
    keys = [{"topologyKey": f"k{number}"} for number in range(17)]
    stage.gang("negative", 1, least=-3)
    stage.gang("blank", 1, group={"affinity": {"podGroupAffinity": {"required": [{}]}}})
    stage.gang("many", 1, group={"affinity": {"podGroupAffinity": {"preferred": keys}}})
    assert stage.nodes("negative0", "blank0") == ["a", "a"]
    assert stage.why("many0") == "PodGroup many has more than 16 topology keys"
