"""Each way of going wrong is reported, and put down to a cause only on that cause's evidence."""

import pytest

from podledger.deciders.shadow.headline import headline
from podledger.model.views import FailureRule
from tests.unit.shadow.stage import Stage

OTHER = "example.com/controller"
FAIL_ON_137 = {
    "failure_rules": (FailureRule("FailJob", operator="In", exit_codes=(137,)),),
    "replaces_terminating": False,
}


@pytest.fixture
def stage():
    return Stage()


def fail_at(stage, seconds, job, number, failed):
    stage.at(seconds)
    job.exit(number, 1)
    job.count(number, active=0, failed=failed)


def succeed_at(stage, seconds, job, number):
    stage.at(seconds)
    job.start()
    job.exit(number, 0)
    job.complete()


@pytest.mark.parametrize(
    ("replaced_at_s", "expected"),
    [
        (6, ["PodEarly", "Differs"]),
        (13, ["PodEarly", "Differs"]),
        (15, ["Agrees"]),
        (34, ["Agrees"]),
        (36, ["TooFewPods", "Differs"]),
    ],
)
def test_a_replacement_is_due_when_the_backoff_ends(stage, replaced_at_s, expected):
    job = stage.job()
    job.start()
    fail_at(stage, 5, job, 1, failed=1)
    succeed_at(stage, replaced_at_s, job, 2)
    assert stage.findings() == expected


def test_a_difference_can_be_checked_by_a_person(stage):
    job = stage.job()
    job.start()
    fail_at(stage, 5, job, 1, failed=1)
    succeed_at(stage, 6, job, 2)
    [early] = stage.said("shadow", "differ")
    assert early.message == (
        "Pod job-2 was created at 2027-01-15T08:00:06Z, but the backoff of 10s after 1 failure "
        "ran until 2027-01-15T08:00:15Z"
    )
    assert early.facts == {
        "aspect": "timing",
        "ours": "2027-01-15T08:00:15Z",
        "theirs": "2027-01-15T08:00:06Z",
        "explained_by": None,
        "pod": "job-2",
    }


@pytest.mark.parametrize(("at_s", "expected"), [(20, ["PodEarly"]), (25, [])])
def test_an_index_has_its_own_backoff(stage, at_s, expected):
    job = stage.job(indexed=True, backoff_limit_per_index=3)
    job.create(0, index_failures=1)
    job.status(active=1)
    fail_at(stage, 5, job, 1, failed=1)
    stage.at(at_s)
    job.create(0, index_failures=2)
    job.status(active=1)
    assert stage.findings() == expected


def test_missing_pods_are_not_blamed_on_the_controller_alone(stage):
    stage.job().status()
    assert stage.findings() == ["TooFewPods"]
    assert "may have asked and been refused" in stage.decisions[-1].message


def test_many_extra_pods_are_one_difference(stage):
    stage.job().start(5)
    assert stage.findings() == ["TooManyPods"]


def test_a_short_lived_extra_pod(stage):
    job = stage.job()
    job.start(2)
    job.remove(2)
    job.status(active=1)
    assert stage.findings() == ["TooManyPods"]


def test_pods_that_outlive_a_suspension(stage):
    job = stage.job()
    job.start()
    job.edit(suspend=True)
    assert stage.findings() == ["TooManyPods"]


def test_a_pod_removed_for_no_reason(stage):
    job = stage.job()
    job.start()
    job.remove(1)
    job.start()
    assert stage.findings() == ["PodRemoved"]


@pytest.mark.parametrize(("index", "reason"), [(1, "DuplicateIndex"), (0, "PodAfterSuccess")])
def test_an_index_run_twice(stage, index, reason):
    job = stage.job(indexed=True, completions=3, parallelism=2)
    job.start(2)
    job.exit(1, 0)
    job.create(index)
    job.count(1, succeeded=1, completed_indexes="0")
    assert stage.findings() == [reason]


def test_a_pod_after_the_verdict(stage):
    job = stage.job(backoff_limit=0)
    job.start()
    job.exit(1, 1)
    job.create()
    job.exit(2, 1)
    job.give_up(failed=2)
    assert stage.findings() == ["PodAfterVerdict", "Differs"]


def test_a_pod_after_both_sides_finished(stage):
    job = stage.job()
    succeed_at(stage, 0, job, 1)
    stage.at(60)
    job.create()
    assert stage.findings() == ["Agrees", "PodAfterVerdict"]


@pytest.mark.parametrize(
    ("code", "end", "reason"),
    [
        (1, lambda job: job.complete(), "VerdictDiffers"),
        (1, lambda job: job.give_up("DeadlineExceeded", failed=1), "VerdictDiffers"),
        (1, lambda job: job.give_up(failed=2), "CountsDiffer"),
        (0, lambda job: job.complete(completed_indexes="1"), "IndexesDiffer"),
        (None, lambda job: job.complete(), "VerdictDiffers"),
    ],
)
def test_a_wrong_ending(stage, code, end, reason):
    job = stage.job(indexed=True, backoff_limit=0)
    job.start()
    if code is not None:
        job.exit(1, code)
    end(job)
    assert stage.findings() == [reason, "Differs"]


def test_a_late_verdict_is_one_difference(stage):
    job = stage.job()
    job.start()
    job.exit(1, 0)
    stage.at(100)
    job.complete()
    assert stage.findings() == ["VerdictLate", "Differs"]


def test_a_deadline_that_is_not_enforced(stage):
    stage.job(deadline_ms=600_000).start()
    stage.at(615)
    assert not stage.said("shadow", "differ")
    assert stage.findings() == ["VerdictLate"]


def test_a_verdict_that_never_becomes_final(stage):
    job = stage.job()
    job.start()
    job.exit(1, 0)
    job.condition("SuccessCriteriaMet", "CompletionsReached", active=0, succeeded=1)
    assert stage.findings() == ["NotFinished"]


@pytest.mark.parametrize(
    ("status", "reason"), [({"failed": 1}, "CountsDiffer"), ({"active": 0}, "ActiveDiffers")]
)
def test_a_wrong_status_while_running(stage, status, reason):
    job = stage.job()
    job.start()
    job.status(**status)
    assert stage.findings() == [reason]


def test_a_deleted_job_counts_only_if_it_differed(stage):
    stage.job("right").start()
    stage.job("wrong").start(2)
    stage.remove("right")
    stage.remove("wrong")
    assert stage.findings() == ["Deleted", "TooManyPods", "Differs"]


@pytest.mark.parametrize(
    ("ready", "active", "expected"),
    [
        (False, 0, ["ActiveDiffers:ActiveZeroInBackoff"]),
        (True, None, ["ActiveDiffers:ActiveZeroInBackoff"]),
        (True, 1, []),
    ],
)
def test_the_status_during_a_backoff(stage, ready, active, expected):
    job = stage.job(completions=2, parallelism=2)
    job.start(2)
    job.change(2, conditions={"Ready": str(ready)})
    stage.at(1)
    job.exit(1, 1)
    if active is not None:
        job.count(1, active=active, failed=1)
    stage.at(11)
    job.create()
    job.count(1, active=2, failed=1)
    assert stage.findings() == expected


@pytest.mark.parametrize(
    ("manager", "resumed_at_s", "expected"),
    [
        (None, 100, "VerdictDiffers:StaleDeadlineOnResume"),
        (None, 30, "VerdictDiffers"),
        (OTHER, 100, "VerdictDiffers"),
    ],
)
def test_the_deadline_on_resume(stage, manager, resumed_at_s, expected):
    job = stage.job(managed_by=manager, deadline_ms=60_000)
    job.start()
    job.edit(suspend=True)
    job.remove(1)
    job.condition("Suspended", "JobSuspended", active=0)
    stage.at(resumed_at_s)
    job.edit(suspend=False)
    job.give_up("DeadlineExceeded")
    assert stage.findings() == [expected, "Differs"]


@pytest.mark.parametrize(
    ("code", "expected"), [(137, "VerdictDiffers:FailJobOnOwnDeletion"), (143, "VerdictDiffers")]
)
def test_a_fail_job_rule_on_suspension(stage, code, expected):
    job = stage.job(**FAIL_ON_137)
    job.start()
    job.edit(suspend=True)
    job.remove(1)
    job.exit(1, code)
    job.give_up("PodFailurePolicy", "Container main for pod ns/job-1 failed with exit code 137")
    assert stage.findings() == [expected, "Differs"]


@pytest.mark.parametrize(
    ("names", "expected"), [("a", ["PodEarly"]), ("ab", ["PodEarly:BackoffForgotten"] * 2)]
)
def test_a_restart_shows_as_backoffs_that_end_together(stage, names, expected):
    jobs = [stage.job(name) for name in names]
    for job in jobs:
        job.start()
        fail_at(stage, 0, job, 1, failed=1)
    stage.at(6)
    for job in jobs:
        job.start()
    assert stage.findings() == expected


@pytest.mark.parametrize(("waited_s", "cause"), [(10, ":BackoffForgotten"), (14, "")])
def test_a_restart_shows_as_a_streak_begun_afresh(stage, waited_s, cause):
    job = stage.job()
    job.start()
    fail_at(stage, 0, job, 1, failed=1)
    stage.at(10)
    job.start()
    fail_at(stage, 100, job, 2, failed=2)
    stage.at(100 + waited_s)
    job.start()
    assert stage.findings() == [f"PodEarly{cause}"]


@pytest.mark.parametrize(
    ("manager", "gap_s", "cause"), [(None, 0.5, ":Batching"), (None, 1.5, ""), (OTHER, 0.5, "")]
)
def test_a_tie_within_one_batch_goes_to_the_success(stage, manager, gap_s, cause):
    job = stage.job(managed_by=manager, completions=5, parallelism=2)
    job.start(2)
    job.exit(1, 0)
    stage.at(gap_s)
    job.exit(2, 1)
    job.start(2)
    job.status(succeeded=1, failed=1)
    assert stage.findings() == [f"PodEarly{cause}"]


def test_a_batch_can_keep_a_backoff_that_we_cleared(stage):
    job = stage.job(completions=9, parallelism=4)
    job.start(4)
    stage.at(10)
    for number in (1, 2, 3):
        job.exit(number, 1)
    job.exit(4, 0, ago_s=2)
    job.status(active=0, succeeded=1, failed=3)
    stage.at(50)
    job.start(4)
    assert stage.findings() == ["TooFewPods:Batching"]


@pytest.mark.parametrize(("gap_s", "cause"), [(0.5, ":Batching"), (8, "")])
def test_a_success_just_after_the_verdict(stage, gap_s, cause):
    job = stage.job(completions=2, parallelism=2, backoff_limit=0)
    job.start(2)
    job.exit(1, 1)
    stage.at(gap_s)
    job.exit(2, 0)
    job.give_up(succeeded=1, failed=1)
    assert stage.findings() == [f"CountsDiffer{cause}", "Differs"]


@pytest.mark.parametrize(
    ("jobs", "differences", "text"),
    [
        (1, {}, "1 Job, no differences"),
        (2, {None: 1}, "2 Jobs, 1 difference"),
        (2, {"StaleDeadlineOnResume": 1}, "2 Jobs, 1 difference, a known stock defect"),
        (
            4120,
            {None: 1, "ActiveZeroInBackoff": 1, "FailJobOnOwnDeletion": 1},
            "4,120 Jobs, 3 differences, 2 of them known stock defects",
        ),
        (
            9,
            {"ActiveZeroInBackoff": 1, "Batching": 2},
            "9 Jobs, 3 differences, 1 of them a known stock defect, 2 from stock's batching",
        ),
    ],
)
def test_the_headline(jobs, differences, text):
    assert headline(jobs, differences) == text


@pytest.mark.parametrize(("gap_s", "cause"), [(0.5, ":Batching"), (8, "")])
def test_a_success_lost_to_a_suspension(stage, gap_s, cause):
    job = stage.job(completions=2)
    job.start()
    job.edit(suspend=True)
    stage.at(gap_s)
    job.exit(1, 0)
    job.remove(1)
    job.condition("Suspended", "JobSuspended", active=0)
    assert stage.findings() == [f"CountsDiffer{cause}"]


@pytest.mark.parametrize(("gap_s", "cause"), [(0.5, ":Batching"), (8, "")])
def test_a_deleted_pod_that_succeeds_at_once(stage, gap_s, cause):
    job = stage.job()
    job.start()
    job.delete(1)
    stage.at(gap_s)
    job.exit(1, 0)
    job.complete()
    assert stage.findings() == [f"VerdictDiffers{cause}", "Differs"]


def test_a_success_just_before_the_deadline(stage):
    job = stage.job(deadline_ms=10_000)
    job.start()
    stage.at(9.5)
    job.exit(1, 0)
    stage.at(10.5)
    job.give_up("DeadlineExceeded", succeeded=1)
    assert stage.findings() == ["VerdictDiffers:Batching", "Differs"]
