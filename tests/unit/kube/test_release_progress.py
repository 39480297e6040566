import pytest

from podledger.model.names import TRACKING_FINALIZER
from podledger.release.progress import Progress
from podledger.release.replacement import replacement_text
from podledger.release.survey import Pod
from podledger.testing import builders


def succeeded(uid, index="", is_tracked=True):
    finalizers = (TRACKING_FINALIZER,) * is_tracked
    return Pod("ns", uid, uid, "1", "Succeeded", index, finalizers, True, "job", True)


@pytest.mark.parametrize(
    ("recorded", "since", "indexes", "count"),
    [
        ("", [], "", 0),
        ("0-2,5,7-8", ["3", "5", "6", "x", "10"], "0-3,5-8", 8),
        ("1,8-20,30", [], "1,8-9", 3),
    ],
)
def test_indexes_that_ended_since_the_last_status_are_added(recorded, since, indexes, count):
    spec = {"completionMode": "Indexed", "completions": 10}
    job = {"spec": spec, "status": {"completedIndexes": recorded}}
    progress = Progress.of(job, [succeeded(index, index) for index in since])
    assert (progress.completed_indexes, progress.succeeded) == (indexes, count)


def test_a_pod_counts_once_at_every_stage_of_being_counted():
    status = {"succeeded": 5, "uncountedTerminatedPods": {"succeeded": ["listed", "freed"]}}
    pods = [succeeded("new"), succeeded("listed")]
    pods += [succeeded(uid, is_tracked=False) for uid in ("freed", "counted")]
    assert Progress.of({"spec": {}, "status": status}, pods).succeeded == 8


@pytest.mark.parametrize(
    ("scheduler", "warns"), [("podledger", True), ("default-scheduler", False)]
)
def test_a_replacement_says_that_its_scheduler_may_be_leaving_too(scheduler, warns):
    job = builders.job("nightly")
    job["metadata"]["namespace"] = "etl"
    job["spec"]["template"]["spec"]["schedulerName"] = scheduler
    text = replacement_text(job, Progress.of(job, []), ["kubectl"])
    assert ("remove schedulerName below" in text) == warns
