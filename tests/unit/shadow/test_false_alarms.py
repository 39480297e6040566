"""A controller that does right is never accused, and one that we did not see is never praised."""

from collections import Counter
from datetime import timedelta

import pytest

from podledger.deciders.shadow import pods
from podledger.model.names import MANAGED_BY
from podledger.model.policy import BackoffPolicy, JobsPolicy, Policy
from podledger.model.views import Disruption
from podledger.viewer.listing import list_page, resource_named
from podledger.viewer.past import open_past
from podledger.viewer.questions import Scope
from podledger.viewer.store import History
from tests.simulation.scenario import Scenario
from tests.simulation.shadow import shadow
from tests.unit.shadow.stage import Stage


@pytest.fixture
def stage():
    return Stage()


def test_the_status_may_come_before_the_pods(stage):
    job = stage.job()
    job.start()
    job.complete()
    stage.at(15)
    job.exit(1, 0)
    assert stage.findings() == ["Agrees"]


def test_pods_may_come_before_the_spec_that_called_for_them(stage):
    job = stage.job(completions=3)
    job.start(3)
    stage.at(15)
    job.edit(parallelism=3)
    assert stage.findings() == []


def test_pods_may_go_before_the_spec_that_dismissed_them(stage):
    job = stage.job()
    job.start()
    job.remove(1)
    stage.at(15)
    job.edit(suspend=True)
    job.condition("Suspended", "JobSuspended", active=0)
    assert stage.findings() == []


def test_a_pod_may_be_on_its_way_when_the_job_is_suspended(stage):
    job = stage.job()
    job.edit(suspend=True)
    job.start()
    job.remove(1)
    job.condition("Suspended", "JobSuspended", active=0)
    assert stage.findings() == []


@pytest.mark.parametrize("limit", [0, 6])
def test_a_pod_may_be_on_its_way_when_another_fails(stage, limit):
    job = stage.job(completions=2, parallelism=2, backoff_limit=limit)
    job.create()
    job.exit(1, 1)
    job.create()
    if limit:
        job.status(active=1, failed=1)
        stage.at(10)
        job.create()
        job.status(active=2)
    else:
        job.delete(2)
        job.give_up(failed=2)
    assert stage.findings() == ([] if limit else ["Agrees"])


def test_the_controller_may_act_on_a_deadline_before_our_tick(stage):
    job = stage.job(deadline_ms=10_000, backoff_limit=0)
    job.start()
    stage.now_s = 10.01
    job.delete(1)
    job.exit(1, 143)
    job.give_up("DeadlineExceeded", failed=1)
    assert [each.reason for each in stage.said("jobs", "fail")] == ["DeadlineExceeded"]
    assert stage.findings() == ["Agrees"]


@pytest.mark.parametrize("per_index", [{}, {"indexed": True, "backoff_limit_per_index": 1}])
@pytest.mark.parametrize("base_s", [1, 300])
@pytest.mark.parametrize("by_annotation", [False, True])
def test_stock_is_judged_by_its_own_backoff(by_annotation, base_s, per_index):
    backoff = BackoffPolicy(base=timedelta(seconds=base_s))
    stage = Stage(None if by_annotation else Policy(jobs=JobsPolicy(backoff=backoff)))
    annotations = {"podledger.io/backoff-base": f"{base_s}s"} if by_annotation else {}
    job = stage.job(annotations=annotations, **per_index)
    job.start()
    job.exit(1, 1)
    job.count(1, active=0, failed=1)
    stage.at(10)
    job.start()
    job.exit(2, 0)
    job.complete(completed_indexes="0" if per_index else "")
    assert stage.findings() == ["Agrees"]


def test_a_disruption_that_only_we_forgive_ends_the_comparison(stage):
    job = stage.job(annotations={"podledger.io/forgive-disruptions": "true"}, backoff_limit=0)
    job.start()
    job.exit(1, 137, disruption=Disruption("EvictionByEvictionAPI", "", None))
    job.give_up(failed=1)
    assert stage.findings() == ["OwnPolicy"]


def test_nothing_is_said_without_a_status(stage):
    job = stage.job()
    job.create()
    job.create()
    job.exit(1, 0)
    stage.job("podless")
    assert stage.findings() == []


@pytest.mark.parametrize("pod_is_logged", [False, True])
def test_a_log_without_pod_outcomes_proves_nothing(stage, pod_is_logged):
    job = stage.job()
    if pod_is_logged:
        job.create(runs=False)
    job.status(active=1)
    job.complete()
    assert stage.findings() == ["NoPods"]


def test_a_resync_in_a_backoff_neither_alarms_nor_blinds():
    for replaced_at_s, expected in ((10, []), (4, ["PodEarly"])):
        stage = Stage()
        job = stage.job()
        job.start()
        job.exit(1, 1)
        job.count(1, active=0, failed=1)
        stage.at(3)
        stage.sync()
        stage.at(replaced_at_s)
        job.start()
        assert stage.findings() == expected


@pytest.mark.parametrize(("pod_is_gone", "expected"), [(False, "Agrees"), (True, "Gap")])
def test_a_job_that_went_on_while_we_were_away(stage, pod_is_gone, expected):
    job = stage.job()
    job.start()
    stage.watching = False
    job.exit(1, 1)
    job.count(1, failed=1)
    if pod_is_gone:
        stage.remove("job-1")
    stage.at(500)
    job.start()
    job.exit(2, 0, tracked=False)
    job.complete()
    stage.at(900)
    stage.sync()
    assert stage.findings() == [expected]


def test_a_pod_removed_while_we_were_away_is_not_taken_for_a_failure(stage):
    job = stage.job(backoff_limit=0)
    job.start()
    stage.watching = False
    job.edit(suspend=True)
    job.remove(1)
    job.condition("Suspended", "JobSuspended", active=0)
    stage.sync()
    assert stage.said("jobs", "fail") == []
    assert stage.findings() == ["Gap"]


@pytest.mark.parametrize(
    ("history", "expected"), [("whole", "Agrees"), ("partial", "SeenLate"), ("over", "SeenLate")]
)
def test_a_job_first_seen_late(history, expected):
    stage = Stage(watching=False)
    job = stage.job(completions=2)
    job.start()
    job.exit(1, 0)
    job.count(1, succeeded=1)
    job.start()
    if history == "partial":
        stage.remove("job-1")
    stage.at(100)
    if history != "over":
        stage.sync()
    job.exit(2, 0)
    job.complete(succeeded=2)
    if history == "over":
        stage.sync()
    assert stage.findings() == [expected]


def test_a_job_whose_pods_are_gone_is_shown_as_its_status_says(tmp_path):
    stage = Stage(watching=False)
    job = stage.job(completions=3, backoff_limit=1)
    job.start()
    job.status(succeeded=2, failed=1)
    stage.sync()
    job.exit(1, 1)
    job.give_up(failed=2)
    stated = stage.said("jobs", "note-status")
    assert [(each.reason, each.facts["failed"]) for each in stated] == [
        ("Running", 1),
        ("Failed", 2),
    ]
    assert stage.said("jobs", "fail", "complete") == []
    assert stage.said("jobs", "count")[-1].message == "0 succeeded, 1 failed"
    with History(tmp_path) as history:
        history.add("test", stage.decisions)
    with open_past(tmp_path, None, None) as past:
        [shown] = list_page(past, resource_named("jobs"), Scope(), None)["items"]
    assert (shown["state"], shown["reason"]) == ("Failed", "BackoffLimitExceeded")
    assert (shown["succeeded"], shown["failed"], shown["fromStatus"]) == (2, 2, True)


def test_an_error_for_one_job_stops_nothing_else(stage, monkeypatch):
    see_pod = pods.see_pod

    def raise_for_a(case, *rest):
        if case.uid == "a":
            raise KeyError
        see_pod(case, *rest)

    monkeypatch.setattr(pods, "see_pod", raise_for_a)
    for job in (stage.job("a"), stage.job("b")):
        job.start()
        job.exit(1, 0)
        job.complete()
    assert stage.findings() == ["InternalError", "Agrees"]
    assert len(stage.said("jobs", "complete")) == 2


def test_no_row_outlives_its_objects(stage):
    job = stage.job(indexed=True, backoff_limit_per_index=3)
    job.start()
    job.exit(1, 1)
    assert any(key.kind == "shadow.index" for key in stage.ledger.rows)
    stage.remove("job")
    stage.remove("job-1")
    stage.at(3600)
    stage.tick()
    assert [key for key in stage.ledger.rows if key.kind.startswith("shadow")] == []


def test_another_podledger_may_forgive_a_disruption(stage):
    annotations = {"podledger.io/forgive-disruptions": "true"}
    spec = {"managed_by": MANAGED_BY, "indexed": True, "backoff_limit_per_index": 1}
    job = stage.job(annotations=annotations, **spec)
    job.start()
    job.exit(1, 137, disruption=Disruption("EvictionByEvictionAPI", "", None))
    job.start()
    assert stage.findings() == []


def test_a_pod_that_comes_back_to_life_is_no_evidence(stage):
    job = stage.job()
    job.start()
    job.exit(1, 1)
    job.change(1, phase="Running")
    assert stage.findings() == ["Gap"]


def test_podledger_agrees_with_itself_in_simulation():
    said = Counter()
    for seed in range(40):
        scenario = Scenario(seed, calm=True)
        _, decisions = shadow(scenario.run().server)
        said.update(
            each.reason
            for each in decisions
            if each.decider == "shadow" and each.subject.name != "foreign"
        )
    # The simulation's quotas do keep pods from being created, and an edit can cross a pod's end.
    assert said.keys() <= {"Agrees", "Deleted", "TooFewPods", "Differs", "Gap"}
    assert said["Agrees"] > 10 * max(said["Differs"], said["Gap"])


def test_a_pod_may_come_and_go_before_its_job_is_heard_of(stage):
    stage.watching = False
    job = stage.job()
    stage.watching = True
    job.create()
    job.exit(1, 1)
    stage.remove("job-1")
    stage.at(10)
    stage.put(job.view)
    job.start()
    job.exit(2, 0)
    job.complete(failed=1)
    assert stage.findings() == []


def test_a_pod_may_fail_before_we_hear_that_the_limit_rose(stage):
    job = stage.job(backoff_limit=0)
    job.start()
    job.exit(1, 1)
    stage.at(3)
    job.edit(backoff_limit=1)
    stage.at(10)
    job.start()
    assert stage.findings() == ["Gap"]


def test_an_index_may_end_before_we_hear_that_the_job_grew(stage):
    job = stage.job(indexed=True)
    job.start(2)
    job.exit(2, 0)
    job.edit(completions=2, parallelism=2)
    job.count(2, active=1, succeeded=1, completed_indexes="1")
    assert stage.findings() == ["Gap"]


def test_a_counted_failure_may_come_after_we_hear_that_the_job_shrank(stage):
    job = stage.job(indexed=True, completions=2, parallelism=2)
    job.start(2)
    job.status(active=1, failed=1)
    job.edit(completions=1, parallelism=1)
    job.exit(2, 1)
    assert stage.findings() == ["Gap"]


def test_a_pod_may_be_deleted_before_we_hear_of_the_resume(stage):
    job = stage.job(suspend=True)
    job.create()
    job.delete(1)
    stage.at(3)
    job.edit(suspend=False)
    job.status(failed=1)
    assert stage.findings() == []
