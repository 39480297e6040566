"""Which nodes become suspect, and above all which do not."""

from itertools import product

import pytest

from podledger.deciders.health import odds
from podledger.deciders.health.climate import USUAL_WEIGHTS
from podledger.model.health_names import CLEARED_AT, EXEMPT
from tests.unit.deciders.feed import container, stamp, status, thing
from tests.unit.health.yard import Yard

DAY = 86_400
SUSPECT = {"n0": "Reported"}


@pytest.mark.parametrize("seen", [odds.Elsewhere(), odds.Elsewhere(1, 3), odds.Elsewhere(0, 8)])
def test_on_a_healthy_node_a_vote_is_expected_to_be_at_most_one(seen):
    """The false-alarm rate rests on this."""
    weights = odds.posterior(USUAL_WEIGHTS, seen)
    for attempts, (place, share) in product((1, 2, 4), enumerate(odds.FAULT_SHARES)):
        expected = 0
        for outcomes in product((0, 1), repeat=attempts):
            failed, succeeded = sum(outcomes), attempts - sum(outcomes)
            pairs = zip(weights, odds.RATES, strict=True)
            chance = sum(weight * rate**failed * (1 - rate) ** succeeded for weight, rate in pairs)
            informed = seen._replace(succeeded=seen.succeeded + succeeded)
            ratio = odds.vote(USUAL_WEIGHTS, informed, failed, 0.0)[place]
            expected += chance * ratio * (1 - share) ** succeeded
        assert 0 < expected <= 1 + 1e-9


def test_a_node_that_fails_working_workloads_is_reported_and_left_alone():
    yard = Yard()
    yard.eat("n0", 2)
    assert yard.suspects == {}
    yard.eat("n0", 2)
    assert yard.suspects == SUSPECT and not yard.sent
    *votes, suspicion = yard.said
    assert {each.action for each in votes} == {"blame"} and len(votes) >= 3
    assert votes[0].message == "failed here once; 2 attempts succeeded elsewhere"
    assert suspicion.facts["score"] >= yard.policy.health.threshold


def test_evidence_is_revised_when_retries_work_elsewhere():
    yard = Yard()
    for _, number in product(range(2), range(5)):
        yard.end(f"Job/j{number}", "n0", 1)
    assert yard.suspects == {}
    for number in range(5):
        yard.end(f"Job/j{number}", f"n{number + 1}")
    assert yard.suspects == SUSPECT


def test_a_retry_that_keeps_running_elsewhere_counts_before_it_ends():
    yard = Yard()
    for number in range(6):
        yard.end(f"Job/j{number}", "n0", 1, ran=20)
        yard.start(f"Job/j{number}", f"n{number + 1}")
    yard.wait(60)
    assert yard.suspects == {}
    yard.wait(60)
    assert yard.suspects == SUSPECT


def test_several_faulty_nodes_do_not_hide_one_another():
    yard = Yard()
    for number in range(8):
        for node, exit_code in ((f"n{number % 3}", 1), (f"n{(number + 1) % 3}", 1)):
            yard.end(f"Job/j{number}", node, exit_code)
        for node in range(5, 11):
            yard.end(f"Job/j{number}", f"n{node}")
    assert set(yard.suspects) == {"n0", "n1", "n2"}


def one_workload(yard):
    for _ in range(20):
        yard.end("Job/only", "n0", 1)
        yard.end("Job/only", "n1")


def workloads_that_fail_everywhere(yard):
    for number, node in product(range(15), ("n0", "n0", "n1")):
        yard.end(f"Job/j{number}", node, 1)


def wide_jobs_that_fail_first_on_one_node(yard):
    for number, place in product(range(15), range(6)):
        yard.end(f"Job/j{number}", f"n{place}", 1, ran=100, after=3)


def copies_of_one_bug_on_an_idle_node(yard):
    for number in range(30):
        yard.end(f"Job/sweep-{number}", "n0", 1)


def an_outage_of_everything(yard):
    for exit_code in (0, 1, 0):
        for turn, number in product(range(5), range(8)):
            yard.end(f"Job/j{number}", f"n{(number + turn) % 6}", exit_code)


def a_busy_node_with_a_few_failures(yard):
    for number in range(6):
        yard.eat("n0", 1)
        for _ in range(10):
            yard.end(f"Job/fine-{number}", "n0")


def a_new_node_whose_good_pods_still_run(yard):
    for number in range(40):
        yard.start(f"Job/long-{number}", "n0")
    yard.wait(10)
    yard.eat("n0", 5)


def failures_that_are_far_apart(yard):
    for _ in range(4):
        yard.eat("n0", 2)
        yard.wait(8 * DAY)


def the_jobs_of_one_cron_job(yard):
    for number in range(8):
        spec = {"template": {"spec": {"containers": [], "restartPolicy": "Never"}}}
        yard.see(thing("Job", f"j{number}", owner="CronJob/hourly", spec=spec))
        yard.end(f"Job/j{number}", "n0", 1)
        yard.end(f"Job/j{number}", "n1")


@pytest.mark.parametrize(
    "story",
    [
        one_workload,
        workloads_that_fail_everywhere,
        wide_jobs_that_fail_first_on_one_node,
        copies_of_one_bug_on_an_idle_node,
        an_outage_of_everything,
        a_busy_node_with_a_few_failures,
        a_new_node_whose_good_pods_still_run,
        failures_that_are_far_apart,
        the_jobs_of_one_cron_job,
    ],
)
def test_nobody_is_blamed_for(story):
    yard = Yard()
    story(yard)
    assert yard.said == []


@pytest.mark.parametrize(
    "how",
    [
        {"reason": "OOMKilled"},
        {"reason": "Unknown"},
        {"reason": "ContainerStatusUnknown"},
        {"disruption": "EvictionByEvictionAPI"},
        {"disruption": "PreemptionByScheduler"},
    ],
)
def test_some_endings_are_no_evidence(how):
    yard = Yard()
    yard.eat("n0", 6, **how)
    assert yard.said == []


def test_kubelet_rejections_count_before_anything_has_run():
    yard = Yard()
    for number in range(4):
        rejected = yard.start(f"Job/j{number}", "n0")
        yard.see(rejected | {"status": {"phase": "Failed", "reason": "UnexpectedAdmissionError"}})
    assert yard.suspects == SUSPECT and set(yard.reasons("blame")) == {"Rejected"}


@pytest.mark.parametrize(("reason", "suspects"), [("Error", SUSPECT), ("Unknown", {})])
def test_crashes_in_place_count_unless_the_node_rebooted(reason, suspects):
    yard = Yard()
    for number in range(4):
        crashed = container(exit_code=1, at=yard.now, restarts=1, reason=reason)
        yard.see(yard.start(f"Job/j{number}", "n0") | {"status": status("Running", crashed)})
        yard.end(f"Job/j{number}", "n1")
    assert yard.suspects == suspects


def test_a_chosen_condition_counts_as_a_workload():
    yard = Yard(conditions=["GpuHealthy=False"])
    yard.eat("n0", 2)
    yard.eat("n1", 2)
    for node, value in (("n0", "False"), ("n1", "True")):
        conditions = [{"type": "GpuHealthy", "status": value}]
        yard.see(yard.nodes[node] | {"status": {"conditions": conditions}})
    assert yard.suspects == SUSPECT and yard.said[-1].message.endswith("GpuHealthy=False")


def test_pods_without_gpus_do_not_vouch_for_the_gpus():
    yard = Yard()
    for _ in range(5):
        yard.eat("n0", 1)
        for _ in range(10):
            yard.end("Job/cpu", "n0", gpus=0)
    assert yard.suspects == SUSPECT


@pytest.mark.parametrize(
    ("lead_s", "first", "suspects"),
    [(3, {}, SUSPECT), (0, {}, {}), (3, {"disruption": "EvictionByEvictionAPI"}, {})],
)
def test_a_gang_blames_only_a_clear_first_failure(lead_s, first, suspects):
    yard = Yard()
    for number in range(5):
        gang = f"PyTorchJob/g{number}"
        yard.end(gang, "n0", 1, ran=5, after=10, **first)
        for peer in range(1, 6):
            yard.end(gang, f"n{peer}", 1, ran=5 + lead_s, after=lead_s * (peer == 1))
        yard.wait(20)
        for member in range(6, 12):
            yard.end(gang, f"n{member}", after=0)
    assert yard.suspects == suspects


def test_a_node_that_meets_a_broken_push_first_is_not_left_suspect():
    yard = Yard()
    for number, node in product(range(4), range(1, 5)):
        yard.end(f"Job/j{number}", f"n{node}")
    for number, node in product(range(4), range(6)):
        yard.end(f"Job/j{number}", f"n{node}", 1, ran=100, after=3)
    assert yard.suspects == {}


def test_a_suspicion_lapses_when_its_workloads_turn_out_to_be_broken():
    yard = Yard()
    yard.eat("n0")
    for owner in sorted(
        {each["metadata"]["ownerReferences"][0]["name"] for each in yard.pods.values()}
    ):
        for node in ("n1", "n2", "n3"):
            yard.end(f"Job/{owner}", node, 1)
    assert yard.suspects == {} and yard.reasons("clear") == ["EvidenceGone"]


def test_nothing_is_kept_for_ever():
    yard = Yard()
    yard.eat("n0")
    yard.wait(8 * DAY)
    assert yard.reasons("clear") == ["EvidenceGone"]
    yard.wait(8 * DAY)
    assert {key.kind for key in yard.rows} == {"health.habits", "health.weather"}


def workloads_to_catch(yard, node):
    for _ in range(10):
        yard.end("Job/steady", node)
    for eaten in range(1, 12):
        yard.eat(node, 1)
        if node in yard.suspects:
            return eaten
    return None


def test_a_repair_clears_the_record_and_a_relapse_is_caught_sooner():
    def after_a_repair_of_n0(node):
        yard = Yard(threshold=2000)  # at the default, three workloads are enough for either
        yard.eat("n0")
        yard.see(yard.edit("n0", unschedulable=True))
        yard.see(yard.edit("n0", unschedulable=False))
        assert yard.reasons("clear") == ["Uncordoned"]
        return workloads_to_catch(yard, node)

    assert 3 <= after_a_repair_of_n0("n0") < after_a_repair_of_n0("n1")


def test_finished_maintenance_clears_a_suspicion():
    yard = Yard()
    yard.eat("n0")
    ready = {"conditions": [{"type": "Ready", "status": "True", "reason": "Ready"}]}
    for state, suspects in (({}, SUSPECT), (ready, {})):
        spec = {"nodeName": "n0", "requestorID": "ops"}
        request = thing("NodeMaintenance", f"fix-{len(state)}", spec=spec, status=state)
        yard.see(request)
        yard.gone(request)
        assert yard.suspects == suspects


@pytest.mark.parametrize(("name", "machine", "found"), [("n0", "new", False), ("n5", "n0", True)])
def test_the_record_follows_the_machine_and_not_the_name(name, machine, found):
    yard = Yard(nodes=4)
    yard.eat("n0", 2)
    yard.gone(yard.nodes["n0"])
    yard.see(yard.new_node(name, machine, uid="again"))
    yard.eat(name, 2)
    assert (name in yard.suspects) == found


def test_annotations_exempt_and_clear():
    yard = Yard()
    yard.see(yard.edit("n1", annotations={EXEMPT: "true", CLEARED_AT: "no time"}))
    yard.eat("n0")
    yard.eat("n1")
    assert yard.suspects == SUSPECT
    yard.see(yard.edit("n0", annotations={CLEARED_AT: stamp(yard.now)}))
    assert yard.suspects == {}


def test_what_happened_unwatched_is_found_at_its_own_time():
    yard = Yard()
    yard.eat("n0", 6)
    watched = yard.said[-1].facts
    yard.wait(3600)
    yard.resync(lose_ledger=True, read_only=True)
    assert yard.reasons("suspect") == ["TooManyFailures"] * 2 and yard.said[-1].facts == watched
