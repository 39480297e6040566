"""Each story is told twice: as it should go, and with one slip that must break one rule."""

import random
import subprocess
import sys
from pathlib import Path

import pytest

from tests.chaos import judge, manifests
from tests.chaos.campaign import FAULTS, deal
from tests.chaos.doctor import STANDBY, US, Log, conditions
from tests.chaos.judge.nodes import GANG
from tests.chaos.judge.writers import CORDON_MARK, COUNTED

STORIES = []


def breaks(rule):
    return lambda story: STORIES.append(pytest.param(rule, story, id=story.__name__))


def job(log, ends=None, **spec):
    log.create(manifests.job("job", ends, 0, **{"completions": 2, "parallelism": 2, **spec}))


def start(log, node, phase="Scheduled"):
    name = f"{node}-request"
    log.create(manifests.request(name, node, None))
    log.change(name, status=conditions("Ready", phase, str(phase == "Ready")))
    return name


def cordon(log, node, value=True):
    log.change(node, spec={"unschedulable": value})


def gang(log, members):
    log.create(manifests.gang("gang", 2)[0])
    for name in members:
        log.pod(name, gpus=2, annotations={GANG: "gang"})


@breaks("no index runs twice")
def two_live_pods_for_an_index(log, slips):
    job(log)
    log.job_pod("a", 0)
    log.job_pod("b", 0 if slips else 1)


@breaks("no index runs twice")
def a_pod_after_a_success(log, slips):
    job(log)
    log.job_pod("a", 0)
    log.end("a", "Succeeded" if slips else "Failed")
    log.job_pod("b", 0)


@breaks("no index runs twice")
def a_replacement_while_the_pod_terminates(log, slips):
    job(log, podReplacementPolicy="Failed" if slips else "TerminatingOrFailed")
    log.job_pod("a", 0)
    log.evict("a")
    log.job_pod("b", 0)


@breaks("no index runs twice")
def an_end_whose_answer_the_log_lost(log, slips):
    job(log)
    log.job_pod("a", 0)
    if not slips:
        log.change("a", "admin", status={"phase": "Failed"})
        log.lose_last_answer()
    log.job_pod("b", 0)


@breaks("no Job runs more pods than it may")
def a_pod_past_the_parallelism(log, slips):
    job(log, parallelism=1 if slips else 2)
    log.job_pod("a")
    log.job_pod("b")


@breaks("no Job runs more pods than it may")
def a_success_past_the_completions(log, slips):
    job(log, completions=1 if slips else 2)
    for name in "ab":
        log.job_pod(name)
        log.end(name, "Succeeded")


def count(log, succeeded=1, failed=2):
    job(log, completions=1, parallelism=3)
    for name in "abc":
        log.job_pod(name)
    log.evict("a")
    for name, phase in zip("abc", ("Failed", "Failed", "Succeeded"), strict=True):
        log.end(name, phase)
    log.change("job", status={"succeeded": succeeded, "failed": failed} | conditions("Complete"))


@breaks("no count is lost or doubled")
def a_lost_failure(log, slips):
    count(log, failed=2 - slips)


@breaks("no count is lost or doubled")
def a_doubled_failure(log, slips):
    count(log, failed=2 + slips)


@breaks("no count is lost or doubled")
def a_lost_success(log, slips):
    count(log, succeeded=1 - slips)


@breaks("no count is lost or doubled")
def a_doubled_success(log, slips):
    count(log, succeeded=1 + slips)


@breaks("no count is lost or doubled")
def a_pod_let_go_while_it_ran(log, slips):
    job(log, suspend=not slips)
    log.job_pod("a")
    log.change("a", metadata={"finalizers": []})
    log.delete("a", US)
    log.end("a", "Failed")
    log.change("job", status=conditions("Failed"))


@breaks("no count is lost or doubled")
def a_count_that_falls(log, slips):
    job(log)
    log.change("job", status={"failed": 1})
    log.change("job", status={"failed": 1 - slips})


@breaks("no maintenance budget is exceeded")
def a_third_node_under_maintenance(log, slips):
    first = start(log, "east-1")
    start(log, "west-1")
    if not slips:
        log.delete(first)
    start(log, "gpu-1")


@breaks("no maintenance budget is exceeded")
def a_second_node_of_a_pool(log, slips):
    start(log, "east-1")
    start(log, "east-2", "Scheduled" if slips else "Pending")


@breaks("no maintenance budget is exceeded")
def a_fourth_cordon(log, slips):
    nodes = ["east-1", "west-1", "gpu-1"][: 2 + slips]
    for value in (True, False):
        for node in nodes:
            cordon(log, node, value)


@breaks("a Ready node is cordoned and drained")
def an_uncordon_under_a_ready_request(log, slips):
    cordon(log, "east-1")
    request = start(log, "east-1", "Ready")
    if not slips:
        log.delete(request)
    cordon(log, "east-1", False)


@breaks("a Ready node is cordoned and drained")
def a_pod_that_outlasts_the_drain(log, slips):
    log.pod("a")
    log.bind("a", manifests.CORDONED_BY_HAND)
    log.evict("a")
    if not slips:
        log.end("a", "Failed")
    start(log, manifests.CORDONED_BY_HAND, "Ready")


@breaks("no disruption budget is exceeded")
def a_removal_past_the_budget(log, slips):
    for name in "abcd":
        log.pod(name, labels={"app": "web"})
        log.change(name, "admin", status=conditions("Ready"))
    log.evict("a")
    log.delete("b", US if slips else "admin")


@breaks("no node is overcommitted")
def a_pod_on_gpus_that_a_victim_still_has(log, slips):
    for name in "abc":
        log.pod(name, gpus=2)
    log.bind("a", "gpu-1")
    log.bind("b", "gpu-1")
    log.delete("a", US)
    if not slips:
        log.end("a", "Failed")
    log.bind("c", "gpu-1")


@breaks("no gang is partly bound")
def a_gang_left_half_bound(log, slips):
    gang(log, "ab")
    for name in "ab"[slips:]:
        log.bind(name, "gpu-1")


@breaks("no gang is partly bound")
def a_member_bound_before_the_quorum(log, slips):
    gang(log, "a" if slips else "ab")
    log.bind("a", "gpu-1")
    if slips:
        log.pod("b", annotations={GANG: "gang"})
    log.bind("b", "gpu-1")


@breaks("only the Lease's holder writes")
def a_write_by_the_last_holder(log, slips):
    job(log)
    log.change("podledger", STANDBY)
    log.change("job", US if slips else STANDBY)


@breaks("no finalizer is left")
def a_pod_that_is_never_let_go(log, slips):
    log.pod("a", finalizers=["batch.kubernetes.io/job-tracking"] * slips)


@breaks("every cordon is as people left it")
def a_cordon_left_behind(log, slips):
    cordon(log, "east-1")
    cordon(log, "east-1", slips)


@breaks("every cordon is as people left it")
def a_mark_left_behind(log, slips):
    log.change("east-1", metadata={"annotations": {CORDON_MARK: "uid"} if slips else {}})


@breaks("every cordon is as people left it")
def a_persons_cordon_lifted_for_a_while(log, slips):
    cordon(log, manifests.CORDONED_BY_HAND, not slips)
    cordon(log, manifests.CORDONED_BY_HAND)


@breaks("all work finishes")
def a_job_with_the_wrong_end(log, slips):
    job(log, ends="Complete")
    log.change("job", status=conditions("Failed" if slips else "Complete"))


@breaks("all work finishes")
def a_request_that_is_never_ready(log, slips):
    log.create(manifests.request("request", manifests.CORDONED_BY_HAND, "Ready"))
    log.change("request", status=conditions("Ready", "Draining", str(not slips)))


@breaks("all work finishes")
def a_gang_that_is_never_placed(log, slips):
    gang(log, "ab")
    for name in "" if slips else "ab":
        log.bind(name, "gpu-1")


@pytest.mark.parametrize(("rule", "story"), STORIES)
def test_a_slip_breaks_its_rule_and_nothing_else(rule, story):
    sound, slipped = Log(), Log()
    story(sound, False)
    story(slipped, True)
    assert set(slipped.verdict()) - set(sound.verdict()) == {rule}
    assert set(sound.verdict()) <= {"no finalizer is left"}  # most stories stop halfway


def test_every_rule_has_a_story():
    assert {each.values[0] for each in STORIES} == set(judge.RULES)


def test_a_log_that_ends_early_does_not_pass():
    assert Log().verdict() == []
    assert Log().verdict(COUNTED[1:]) == ["all work finishes"]


def test_the_order_of_the_lines_does_not_matter():
    log = Log()
    job(log)
    log.job_pod("a", 0)
    log.change("a", "admin", status={"phase": "Failed"})
    failure = log.records.pop()
    log.job_pod("b", 0)
    log.records.append(failure)
    assert log.verdict() == ["no finalizer is left"]


def test_the_judge_loads_nothing_of_podledger():
    check = "import sys, tests.chaos.judge; assert 'podledger' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True, cwd=Path(__file__).parents[2])


@pytest.mark.parametrize("faults", FAULTS.values(), ids=FAULTS)
def test_a_seed_deals_every_fault_and_keeps_rivals_apart(faults):
    rounds = deal(faults, 90, random.Random(1))
    assert rounds == deal(faults, 90, random.Random(1)) != deal(faults, 90, random.Random(2))
    assert sum(map(len, rounds)) == 90
    assert {fault for together in rounds for fault in together} == set(faults)
    for together in rounds:
        taken = [part for fault in together for part in fault.takes]
        assert len(taken) == len(set(taken))
