"""What the report says when the log says too little, and what requests do to objects."""

import pytest

from podledger.errors import BadInput
from podledger.history.ordering.patches import patched
from podledger.history.replay import Options, replay
from tests.unit.history import logs
from tests.unit.history.logs import RIGHT, audit, blanked, production_audit, watch

UNKNOWN = dict.fromkeys(RIGHT, ("Unknown", None, None, None))


def strip_bodies(events, wanted=lambda event: True):
    for event in filter(wanted, events):
        event["level"] = "Metadata"
        event.pop("requestObject", None)
        event.pop("responseObject", None)
    return events


def of_job(name, events):
    return [each for each in events if each["object"]["metadata"]["name"].startswith(name)]


def test_a_log_without_bodies_knows_only_names(replayed):
    report = replayed(strip_bodies(audit()))
    assert logs.results(report) == UNKNOWN
    assert (report["coverage"]["used"], report["coverage"]["withoutBodies"]) == (0, 601)


@pytest.mark.parametrize("kind", ["Job", "Pod"])
def test_jobs_or_pods_alone_decide_nothing(replayed, kind):
    events = [event for event in watch() if event["object"]["kind"] == kind]
    assert logs.results(replayed(events)) == UNKNOWN


@pytest.mark.parametrize("is_left_out", [True, False])
def test_a_log_without_the_kubelet_decides_nothing(replayed, is_left_out):
    events = logs.without_responses(blanked(audit()), lambda event: event["verb"] != "create")
    strip_bodies(events, logs.is_kubelets)
    events = [each for each in events if not (is_left_out and logs.is_kubelets(each))]
    report = replayed(events)
    assert {job["outcome"] for job in report["jobs"]} == {"Unknown"}
    assert 0 not in [job[count] for job in report["jobs"] for count in ("succeeded", "failed")]
    assert report["coverage"]["podsWithoutOutcome"] >= 55


def test_a_later_response_makes_up_for_a_truncated_entry(replayed):
    def is_truncated(event):
        return logs.is_kubelets(event) and event["objectRef"]["name"].startswith("flaky")

    assert logs.results(replayed(strip_bodies(audit(), is_truncated))) == RIGHT


def test_a_log_that_ends_early_shows_what_was_running(replayed):
    events = [each for each in blanked(audit()) if each["stageTimestamp"] < "2026-12-25T10:44:35"]
    jobs = logs.by_name(replayed(events))
    assert {job["outcome"] for job in jobs.values()} == {"Running", "Complete", "Failed"}
    waiting = jobs["always-broken"]
    assert (waiting["outcome"], waiting["failed"]) == ("Running", 2)
    assert waiting["replacements"][-1]["createdAt"] is None


def test_a_job_whose_pods_stop_coming_is_not_said_to_run(replayed):
    events = [each for each in blanked(watch()) if "qftt6" not in str(each)]
    assert logs.results(replayed(events))["etl/always-broken"] == ("Unknown", None, None, 3)


def test_a_deadline_runs_from_a_resumption_that_bears_no_time(replayed):
    job, *rest = of_job("clean-run", blanked(watch()))
    pods = [each for each in rest if each["object"]["kind"] == "Pod"]
    raw = job["object"]
    raw["metadata"]["creationTimestamp"] = "2026-12-25T09:00:00Z"
    raw["spec"]["activeDeadlineSeconds"] = 60
    raw["metadata"]["generation"] = 2
    earlier = raw["metadata"] | {"generation": 1, "resourceVersion": "1"}
    suspended = raw | {"metadata": earlier, "spec": raw["spec"] | {"suspend": True}}
    assert replayed([suspended, raw, *pods])["jobs"][0]["outcome"] == "Complete"


@pytest.mark.parametrize("spoil", ["refuse", "dry run"])
def test_a_request_that_changed_nothing_is_not_followed(replayed, spoil):
    events = production_audit()
    eviction = next(each for each in events if "Eviction" in str(each.get("requestObject")))
    again = eviction | {
        "objectRef": eviction["objectRef"] | {"namespace": "etl", "name": "clean-run-5dfwr"},
        "requestReceivedTimestamp": "2026-12-25T10:44:01Z",
    }
    assert logs.results(replayed([*events, again])) != RIGHT
    again |= (
        {"responseStatus": {"code": 429}}
        if spoil == "refuse"
        else {"requestURI": again["requestURI"] + "?dryRun=All"}
    )
    assert logs.results(replayed([*events, again])) == RIGHT


def test_who_evicted_a_pod_and_from_which_node(replayed):
    events = production_audit()
    for event in events:
        is_eviction = event["objectRef"].get("subresource") == "eviction"
        event["user"] = {"username": "ada@example.com" if is_eviction else logs.KUBELET}
    job = logs.by_name(replayed(logs.gke(events)))["spot-evicted"]
    first = job["firstFailure"]
    assert (first["node"], first["disruptedBy"]) == ("node-a", "ada@example.com")
    assert job["attempts"]["disrupted"] == 2


def test_a_binding_logged_ahead_of_its_pod_still_counts(replayed):
    events = production_audit()
    for event in events:
        if event["objectRef"].get("subresource") == "binding":
            event["requestReceivedTimestamp"] = event["stageTimestamp"][:19] + "Z"
    assert replayed(events)["jobs"] == replayed(production_audit())["jobs"]


def test_other_owners_need_only_their_pods(replayed):
    pods = [each for each in of_job("two-workers", watch()) if each["object"]["kind"] == "Pod"]
    for raw in logs.objects_in(pods):
        raw["metadata"]["ownerReferences"][0] |= {"apiVersion": "x.io/v1", "kind": "Workflow"}
        raw["spec"]["containers"][0]["resources"] = {"limits": {"nvidia.com/gpu": "8"}}
    report = replayed(pods)
    [workload] = report["workloads"]
    assert (workload["kind"], workload["name"], report["jobs"]) == ("Workflow", "two-workers", [])
    assert (workload["attempts"]["succeeded"], workload["attempts"]["failed"]) == (3, 2)
    assert workload["gpuHours"] > 0


def test_another_groups_job_is_not_ours(replayed):
    events = watch()
    for raw in logs.objects_in(events):
        raw["apiVersion"] = raw["apiVersion"].replace("batch/", "batch.volcano.sh/")
    assert logs.results(replayed(events)) == UNKNOWN


def test_clusters_are_kept_apart_named_and_picked(replayed):
    east, west = logs.eks_subscription(production_audit()), logs.gke(production_audit())

    def clusters(*contents, **options):
        return [job["cluster"] for job in replayed(*contents, **options)["jobs"]]

    assert clusters(west, east) == ["east"] * 14 + ["west"] * 14
    assert clusters(west, east, cluster="west") == ["west"] * 14
    assert clusters(east, cluster="prod") == ["prod"] * 14
    with pytest.raises(BadInput, match="pick one of those in the logs: east, west"):
        clusters(west, east, cluster="prod")


READY, BOUND = {"type": "Ready", "status": "True", "reason": "R"}, {"type": "PodScheduled"}


@pytest.mark.parametrize(
    ("before", "patch", "after"),
    [
        (
            {"conditions": [READY, BOUND]},
            {
                "$setElementOrder/conditions": [{"type": "PodScheduled"}, {"type": "Ready"}],
                "conditions": [{"type": "Ready", "status": "False", "reason": None}],
            },
            {"conditions": [BOUND, {"type": "Ready", "status": "False"}]},
        ),
        (
            {"conditions": [READY, BOUND]},
            {"conditions": [{"type": "Ready", "$patch": "delete"}]},
            {"conditions": [BOUND]},
        ),
        (
            {"conditions": [READY]},
            {"conditions": [BOUND, {"$patch": "replace"}]},
            {"conditions": [BOUND]},
        ),
        (
            {"containerStatuses": [{"name": "a", "state": {"running": {}}}]},
            {"containerStatuses": [{"name": "a", "state": {"terminated": {}}}]},
            {"containerStatuses": [{"name": "a", "state": {"terminated": {}}}]},
        ),
        ({"f": ["a", "b"]}, {"$deleteFromPrimitiveList/f": ["a"]}, {"f": ["b"]}),
        ({"f": ["a"]}, {"$setElementOrder/f": ["a", "b"], "f": ["b"]}, {"f": ["a", "b"]}),
        ({"f": ["a"], "g": 1}, {"f": [], "g": None}, {"f": []}),
        ({"m": {"a": 1}}, {"m": {"$patch": "replace", "b": 2}}, {"m": {"b": 2}}),
        ({"f": ["a", "b"]}, [{"op": "remove", "path": "/f/0"}], {"f": ["b"]}),
        ({"f": ["a"]}, [{"op": "add", "path": "/f/-", "value": "b"}], {"f": ["a", "b"]}),
        ({"m": {"a/b": 1}}, [{"op": "move", "from": "/m/a~1b", "path": "/c"}], {"m": {}, "c": 1}),
    ],
)
def test_patches(before, patch, after):
    assert patched(before, patch, strategic=True) == after


def test_a_deadline_is_not_believed_if_the_job_goes_on(replayed):
    events = blanked(watch())
    for raw in logs.objects_in(events):
        if raw["metadata"]["name"] == "flaky-import":
            raw["spec"]["activeDeadlineSeconds"] = 25
    assert logs.results(replayed(events))["etl/flaky-import"][0] == "Unknown"


def test_responses_to_the_controller_make_up_for_a_missing_kubelet(replayed):
    report = replayed([each for each in blanked(audit()) if not logs.is_kubelets(each)])
    found, expected = logs.by_name(report), logs.by_name(replayed(audit()))
    for name in ("always-broken", "spot-evicted"):
        assert found[name]["replacements"] == expected[name]["replacements"]
    assert logs.results(report)["ml/per-index"] == RIGHT["ml/per-index"]


def test_a_nodes_patches_need_no_node(tmp_path):
    def patch(second, **condition):
        status = {"conditions": [{"type": "Ready", **condition}]}
        return {
            "verb": "patch",
            "objectRef": {"resource": "nodes", "subresource": "status", "name": "gpu-7"},
            "requestObject": {"status": status},
            "stageTimestamp": f"2026-12-25T10:00:0{second}Z",
        }

    events = [patch(0, lastHeartbeatTime="2026-12-25T10:00:00Z"), patch(5, status="False")]
    with replay(logs.save(tmp_path, events), Options(with_decisions=True)) as report:
        decisions = list(report.spool.decisions("default"))
    [change] = [each for each in decisions if each.action == "node-condition"]
    assert (change.subject.name, change.facts["status"]) == ("gpu-7", "False")


def test_a_watch_of_pods_that_stops_before_that_of_jobs(replayed):
    def is_kept(event):
        raw = event["object"]
        return raw["kind"] == "Job" or int(raw["metadata"]["resourceVersion"]) <= 770

    events = list(filter(is_kept, watch()))
    jobs = logs.by_name(replayed(events))
    assert jobs["deadline"]["outcome"] == jobs["flaky-import"]["outcome"] == "Unknown"
    assert "its own status says Complete" in jobs["flaky-import"]["message"]


def test_a_pod_that_its_controller_removed_is_not_the_first_failure(replayed):
    jobs = logs.by_name(replayed(watch()))
    crash, deletion = (jobs[name]["firstFailure"] for name in ("crashloop", "deleted-by-user"))
    assert (crash["at"], crash["exitCode"]) == ("2026-12-25T10:44:12Z", 1)
    assert "restarted in place" in crash["message"]
    assert "was deleted" in deletion["message"]


def test_of_failures_in_one_second_the_disruption_is_first(replayed):
    def failed(name, version, conditions):
        owner = {"kind": "PyTorchJob", "name": "run", "uid": "run", "controller": True}
        metadata = {"name": name, "uid": name, "namespace": "ml", "resourceVersion": version}
        ended = {"terminated": {"exitCode": 1, "finishedAt": "2026-03-01T02:14:00Z"}}
        containers = [{"name": "main", "state": ended}]
        return {
            "kind": "Pod",
            "metadata": metadata | {"ownerReferences": [owner | {"apiVersion": "kubeflow.org/v1"}]},
            "spec": {"restartPolicy": "Never", "containers": [{"name": "main"}]},
            "status": {
                "phase": "Failed",
                "conditions": conditions,
                "containerStatuses": containers,
            },
        }

    evicted = [{"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}]
    pods = [failed("a", "1", []), failed("b", "2", evicted), failed("c", "3", [])]
    first = replayed(pods)["workloads"][0]["firstFailure"]
    assert (first["pod"], first["ties"]) == ("b", 2)
