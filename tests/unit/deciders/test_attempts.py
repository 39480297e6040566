import pytest

from podledger.deciders.attempts import ending
from podledger.model import names
from podledger.model.convert import view_of
from tests.unit.deciders.feed import Feed, brief, container, ms, pod, stamp, status, thing

RUNNING = status("Running")
KILLED = container(exit_code=137, at=50)
EVICTING = status("Running", disruption="EvictionByEvictionAPI")


@pytest.fixture
def feed():
    return Feed("attempts")


def live(feed, node="a"):
    return feed.engine.deciders["attempts"].live_on(node)


def test_the_life_of_an_attempt(feed):
    [start] = feed.see(pod(node=None, gpus=8))
    [place] = feed.see(pod(gpus=8), at=5)
    assert feed.see(pod(gpus=8, status=RUNNING), at=10) == []
    [running] = live(feed)
    failed = pod(gpus=8, status=status("Failed", container(exit_code=137, at=1810, reason="OOM")))
    [end] = feed.see(failed, at=1812)

    assert (start.subject.kind, start.subject.name, start.facts["node"]) == ("Workflow", "w", None)
    assert (place.action, place.facts["node"]) == ("place", "a")
    assert (running.owner, running.started_at_ms, running.gpus) == (start.subject, ms(10), 8)
    assert end.message == "Pod p failed on a: container main exited with code 137 (OOM)"
    assert end.facts == place.facts | {
        "started_at_ms": ms(10),
        "finished_at_ms": ms(1810),
        "container": "main",
        "exit_code": 137,
        "exit_reason": "OOM",
        "restarts": 0,
        "disruption": None,
        "disruption_message": None,
        "disrupted_by": None,
        "gpu_hours": 4.0,
    }
    assert live(feed) == []
    assert feed.gone(failed) + feed.tick(2000) + feed.rows == []


@pytest.mark.parametrize(
    ("owner", "policy", "subject"),
    [
        ("ReplicaSet/web", "Always", None),
        ("ReplicaSet/web", None, None),
        (None, "Always", None),
        (None, "Never", "Pod"),
        ("Job/j", None, "Job"),
        ("TFJob/t", "Always", "TFJob"),
    ],
)
def test_only_pods_that_are_meant_to_finish_are_attempts(feed, owner, policy, subject):
    said = feed.see(pod(owner=owner, policy=policy))
    assert [each.subject.kind for each in said] == ([subject] if subject else [])
    assert len(live(feed)) == len(said)


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"annotations": {names.COMPLETION_INDEX: "0"}}, (0, None, None)),
        ({"labels": {names.REPLICA_TYPE: "worker", names.REPLICA_INDEX: "3"}}, (3, "worker", None)),
        ({"labels": {names.REPLICA_INDEX: "three"}}, (None, None, None)),
        (
            {
                "labels": {
                    names.JOBSET_NAME: "s",
                    names.JOBSET_ROLE: "r",
                    names.JOBSET_JOB_INDEX: "2",
                }
            },
            (2, "r", "JobSet"),
        ),
    ],
)
def test_ranks(feed, metadata, expected):
    [start] = feed.see(pod(**metadata))
    assert tuple(start.facts[key] for key in ("index", "role", "parent_kind")) == expected


def test_a_cron_job_is_named_even_if_its_job_is_seen_after_the_pod(feed):
    feed.see(pod(owner="Job/j"))
    feed.see(thing("Job", "j", owner="CronJob/nightly"))
    [end] = feed.see(pod(owner="Job/j", status=status("Succeeded")))
    assert (end.facts["parent_kind"], end.facts["parent_name"]) == ("CronJob", "nightly")


def test_an_orphan_stays_with_its_owner_until_it_is_adopted(feed):
    feed.see(pod())
    assert feed.see(pod(owner=None)) == []
    assert live(feed)[0].owner.name == "w"
    assert brief(feed.see(pod(owner="Job/j"))) == ["start Adopted"]
    assert feed.gone(pod(owner=None))[0].subject.name == "j"


@pytest.mark.parametrize(
    ("last", "deleted_at", "reason", "by"),
    [
        (status("Succeeded", container(exit_code=0, at=50)), 40, "Succeeded", None),
        (status("Failed", KILLED), 60, "Failed", None),
        (status("Failed", KILLED), 40, "Deleted", None),
        (status("Failed", KILLED, reason="Evicted"), None, "Failed", None),
        (status("Failed", KILLED, reason="NodeShutdown"), None, "Disrupted", "kubelet"),
        (RUNNING, None, "Deleted", None),
        (EVICTING, 40, "Disrupted", "eviction API"),
        (status("Failed", disruption="DeletionByTaintManager"), 40, "Disrupted", "taint manager"),
        (status("Failed", disruption="TerminationByKubelet"), None, "Disrupted", "kubelet"),
        (status("Failed", disruption="SomethingNew"), None, "Disrupted", None),
        (
            status("Failed", disruption="PreemptionByScheduler", message="volcano: preempting to"),
            40,
            "Disrupted",
            "volcano",
        ),
    ],
)
def test_outcomes(feed, last, deleted_at, reason, by):
    feed.see(pod(status=RUNNING))
    [end] = feed.gone(pod(status=last, deletionTimestamp=deleted_at and stamp(deleted_at)), at=70)
    assert (end.reason, end.facts["disrupted_by"]) == (reason, by)


def test_the_first_container_to_fail_is_blamed_and_the_last_to_stop_gives_the_time(feed):
    ended = [container(exit_code=143, at=30), container("loader", exit_code=2, at=20)]
    end = feed.see(pod(status=status("Failed", *ended)), at=99)[-1]
    assert (end.facts["container"], end.facts["finished_at_ms"]) == ("loader", ms(30))


def test_a_lost_pod_did_not_end_when_its_init_container_did(feed):
    feed.see(pod(status=RUNNING))
    lost = status("Failed", init=[container("setup", exit_code=0, at=11)], reason="NodeLost")
    [end] = feed.see(pod(status=lost), at=500)
    assert (end.facts["finished_at_ms"], end.facts["exit_code"]) == (ms(500), None)


def test_whoever_first_marks_a_pod_disrupted_it(feed):
    feed.see(pod(status=RUNNING), actor="system:node:a")
    evicted = pod(status=EVICTING, deletionTimestamp=stamp(40))
    feed.see(evicted, actor="alice")
    assert live(feed) == []
    feed.sync(evicted)
    [end] = feed.gone(evicted, actor="system:serviceaccount:kube-system:pod-garbage-collector")
    assert end.message == "Pod p was disrupted on a by alice (EvictionByEvictionAPI)"


def test_a_disruption_that_is_called_off_blames_nobody(feed):
    feed.see(pod(status=RUNNING))
    feed.see(pod(status=EVICTING), actor="alice")
    feed.see(pod(status=RUNNING))
    [end] = feed.gone(pod(status=RUNNING), actor="bob")
    assert (end.reason, end.facts["disrupted_by"]) == ("Deleted", "bob")


def test_a_kubelet_is_not_blamed_for_an_eviction_that_it_only_shows(feed):
    feed.see(pod(status=RUNNING))
    [end] = feed.gone(pod(status=EVICTING), actor="system:node:a")
    assert end.facts["disrupted_by"] == "eviction API"


def test_an_audit_log_without_the_kubelets_writes_shows_no_outcome(feed):
    feed.see(pod(gpus=1), actor="argo")
    [end] = feed.gone(pod(gpus=1), actor="argo")
    assert (end.reason, end.facts["gpu_hours"], end.facts["restarts"]) == ("Unknown", None, None)


def test_a_sync_says_only_what_is_new_in_order_of_finish(feed):
    def crashing(restarts):
        return pod("c", status=status("Running", container(exit_code=1, at=9, restarts=restarts)))

    def done(name, at):
        return pod(name, status=status("Succeeded", container(exit_code=0, at=at)))

    said = feed.sync(crashing(1), pod("a"), pod("b"), pod("lost", gpus=1, status=RUNNING))
    assert sorted(brief(said)) == ["restart Error"] + ["start Created"] * 4
    now = [crashing(3), done("a", 40), done("b", 30)]

    restart, lost, first, second = feed.sync(*now, at=60)

    assert (restart.facts["restarts"], restart.facts["exit_code"]) == (3, 1)
    assert lost.reason == "Unknown"
    assert (lost.facts["finished_at_ms"], lost.facts["gpu_hours"]) == (None, None)
    assert (first.facts["pod"], second.facts["pod"]) == ("b", "a")
    assert feed.sync(*now, at=70) == []
    assert [each.pod.name for each in live(feed)] == ["c"]


def test_an_error_sets_one_pod_aside_until_the_next_sync(feed, monkeypatch):
    failed = pod(status=status("Failed", KILLED))
    feed.see(pod())
    with monkeypatch.context() as patch:
        patch.setattr(ending, "gpu_hours", lambda *_: {}["s3cret"])
        [aside] = feed.see(failed)
    assert aside.action == "set-aside" and "s3cret" not in aside.message
    assert live(feed) == []
    assert brief(feed.see(failed) + feed.see(pod("other"))) == ["start Created"]
    assert brief(feed.sync(failed, pod("other"))) == ["end Failed"]


def asks(amounts, **more):
    return {"name": "c", "resources": {"limits": amounts}, **more}


@pytest.mark.parametrize(
    ("spec", "gpus"),
    [
        ({}, None),
        ({"containers": [asks({"cpu": "8", "gpu.intel.com/millicores": "500"})]}, 0),
        ({"containers": [asks({"amd.com/gpu": 2}), asks({"gpu.intel.com/i915": "1"})]}, 3),
        ({"containers": [{"resources": {"requests": {"nvidia.com/mig-1g.5gb": "2"}}}]}, 2),
        ({"containers": [asks({"x.io/gpu": 1})], "initContainers": [asks({"x.io/gpu": 4})]}, 4),
        (
            {
                "containers": [asks({"x.io/gpu": 2})],
                "initContainers": [asks({"x.io/gpu": 1}, restartPolicy="Always")],
            },
            3,
        ),
        ({"containers": [asks({})], "resourceClaims": [{"name": "gpu"}]}, None),
    ],
)
def test_gpus(spec, gpus):
    assert view_of("Pod", thing("Pod", "p", spec=spec)).gpus == gpus


def node(*, cordoned=False, beat=0, **conditions):
    conditions = {"Ready": "True", "DiskPressure": "False", "KernelReady": "True"} | conditions
    times = {"lastTransitionTime": stamp(7), "lastHeartbeatTime": stamp(beat)}
    listed = [
        {"type": kind, "status": state, "reason": kind + state, "message": str(beat), **times}
        for kind, state in conditions.items()
    ]
    return thing("Node", "a", spec={"unschedulable": cordoned}, status={"conditions": listed})


def changes(decisions):
    return [(each.facts["condition"], each.facts["status"]) for each in decisions]


def test_a_heartbeat_is_no_news():
    assert view_of("Node", node(beat=1)) == view_of("Node", node(beat=2))


def test_node_conditions(feed):
    assert feed.see(node()) == []
    [lost] = feed.see(node(Ready="Unknown"), at=9)
    assert (lost.subject.namespace, lost.reason) == ("", "ReadyUnknown")
    assert lost.facts["changed_at_ms"] == ms(7)
    assert feed.sync(node(Ready="Unknown")) == []
    cordon, ready = feed.see(node(cordoned=True), actor="alice")
    assert (cordon.message, ready.facts["status"]) == ("Node a was cordoned by alice", "True")
    assert changes(feed.sync(node(GpuXid="True"))) == [("Cordoned", "False"), ("GpuXid", "True")]
    assert changes(feed.see(node())) == [("GpuXid", None)]
    assert feed.sync(kinds=("Job", "Pod")) == []
    assert changes(feed.sync()) == [("Exists", "False")]
    assert feed.sync() + feed.tick(500) + feed.rows == []


def test_on_first_sight_only_what_is_abnormal_is_said(feed):
    said = feed.sync(node(cordoned=True, DiskPressure="True"))
    assert changes(said) == [("Cordoned", "True"), ("DiskPressure", "True")]
    assert said[0].facts["changed_at_ms"] is None
