import pytest

from tests.simulation.maintenance.cluster import condition_of
from tests.simulation.server import Refused

DB = {"app": "db"}


def test_the_fewest_victims_of_the_lowest_priority_go(stage):
    for node in "abc":
        stage.machine(node, cpu=2)
    stage.victim("mid", "a", cpu=2, rank="mid")
    stage.victim("one", "b")
    stage.victim("two", "b")
    stage.victim("alone", "c", cpu=2)
    stage.work("p", cpu=2, rank="high")
    assert stage.nodes("mid", "one", "two", "alone") == ["a", "b", "b", "gone"]
    marked = condition_of(stage.find("Pod", "alone"), "DisruptionTarget")
    assert marked["reason"] == "PreemptionByScheduler"
    assert stage.find("Pod", "p")["status"]["nominatedNodeName"] == "c"
    stage.wait(3)
    assert stage.nodes("p") == ["c"]


def test_nobody_goes_unless_the_whole_gang_will_fit(stage):
    for node in "ab":
        stage.machine(node, cpu=1)
    stage.victim("x", "a")
    stage.work("safe", at="b")
    members = stage.gang("g", 2, rank="high")
    stage.wait(5)
    assert stage.nodes("x", *members) == ["a", None, None]
    stage.finish("safe")
    stage.wait(5)
    assert stage.nodes("x") == ["gone"]
    assert sorted(stage.nodes(*members)) == ["a", "b"]


def test_a_budget_counts_the_victims_of_all_nodes_and_all_preemptors(stage):
    stage.budget("db", 1)
    for node in "ab":
        stage.machine(node, cpu=1)
        stage.victim(f"db-{node}", node, labels=DB)
    stage.gang("g", 2, rank="top")
    assert stage.why("g0").endswith("Preemption is held up by PodDisruptionBudgets.")
    stage.work("p", rank="high")
    stage.work("q", rank="high")
    stage.wait(5)
    assert stage.nodes("db-a", "db-b").count("gone") == 1
    assert [kind for kind, _ in stage.sent].count("preempt_pod") == 1


def test_when_the_server_refuses_one_victim_the_others_stay(stage):
    def refuse(verb, obj):
        if obj["metadata"]["name"] == "db":
            raise Refused("Denied", "not now")

    stage.budget("db", 1)
    stage.machine("a", cpu=2)
    stage.victim("db", "a", labels=DB)
    stage.victim("x", "a")
    stage.world.server.admission.append(refuse)
    stage.work("p", cpu=2, rank="high")
    stage.wait(5)
    assert stage.nodes("db", "x", "p") == ["a", "a", None]
    stage.world.server.admission.clear()
    stage.budget("db", 1)
    stage.wait(25)
    assert stage.nodes("db", "x", "p") == ["gone", "gone", "a"]


def test_a_lost_ledger_costs_no_second_victim(stage):
    stage.world.shutdown_ms = lambda: 60_000
    for node in "ab":
        stage.machine(node, cpu=1)
        stage.victim(f"x-{node}", node)
    stage.work("lesser", rank="low")
    stage.work("p", rank="high")
    stage.wait(1)
    stage.world.replace_ledger()
    stage.wait(70)
    assert stage.nodes("x-a", "x-b").count("gone") == 1
    assert stage.nodes("p") != [None] == stage.nodes("lesser")


def test_a_preemptor_takes_room_that_comes_free_sooner(stage):
    stage.world.shutdown_ms = lambda: 60_000
    stage.machine("a", cpu=1)
    stage.victim("x", "a")
    stage.work("p", rank="high")
    stage.wait(1)
    stage.machine("b")
    assert stage.nodes("p") == ["b"]


def test_two_preemptors_share_one_large_victim(stage):
    stage.machine("a", cpu=4)
    stage.victim("large", "a", cpu=3)
    stage.victim("small", "a", rank="mid")
    stage.work("p", cpu=2, rank="high")
    stage.work("q", rank="high")
    stage.wait(5)
    assert stage.nodes("large", "small", "p", "q") == ["gone", "a", "a", "a"]


def test_a_nomination_cannot_name_a_pod_that_has_not_opted_in(stage):
    stage.machine("a", cpu=1)
    uid = stage.work("safe", at="a", rank="low")["metadata"]["uid"]
    nomination = f'{{"node": "a", "victims": [{{"uid": "{uid}"}}]}}'
    stage.work("p", rank="high", notes={"nominated-node": nomination})
    assert stage.nodes("safe", "p") == ["a", None]


def test_a_protection_time_that_cannot_be_read_protects(stage):
    stage.machine("a", cpu=1)
    stage.victim("x", "a", notes={"protection-duration-from-preemption": "1h"})
    stage.work("p", rank="high")
    assert stage.nodes("x", "p") == ["a", None]


def test_a_victim_is_taken_when_its_protection_ends(stage):
    stage.machine("a", cpu=1)
    stage.victim("x", "a", notes={"protection-duration-from-preemption": "90"})
    stage.work("p", rank="high")
    stage.wait(29)
    assert stage.why("p").endswith("Preemption is held up by protection times.")
    stage.wait(4)
    assert stage.nodes("x", "p") == ["gone", "a"]


def test_a_gang_spares_a_victim_that_a_later_one_makes_needless(stage):
    stage.machine("a", cpu=1)
    stage.machine("b", cpu=2)
    stage.victim("small", "a")
    stage.victim("large", "b", cpu=2, rank="mid")
    members = stage.gang("g", 2, rank="high")
    stage.wait(5)
    assert stage.nodes("small", "large", *members) == ["a", "gone", "b", "b"]


def test_the_victim_of_a_preemptor_that_went_between_epochs_is_open_to_the_next(stage):
    stage.machine("a", cpu=1)
    stage.victim("x", "a")
    stage.world.weather.fates.append(("preempt_pod", "lost"))
    first = stage.work("p", rank="high")
    stage.wait()
    stage.world.disconnect()
    stage.world.server.delete(first["metadata"]["uid"], grace_s=0)
    stage.work("q", rank="high")
    stage.world.connect()
    stage.wait(5)
    assert stage.nodes("x", "q") == ["gone", "a"]


@pytest.mark.parametrize("kind", ["PodDisruptionBudget", "PriorityClass"])
def test_nobody_goes_while_what_protects_pods_cannot_be_listed(stage, kind):
    stage.world.disconnect()
    stage.world.forbidden.add(kind)
    stage.machine("a", cpu=1)
    stage.victim("x", "a")
    stage.work("p", rank="high")
    stage.world.connect()
    assert stage.nodes("x", "p") == ["a", None]
    assert stage.why("p").endswith(f"held up by the failure to list {kind}.")
