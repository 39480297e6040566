import pytest

from podledger.deciders.shadow import headline
from podledger.viewer import listing
from podledger.viewer.past import Past
from tests.unit.viewer.diary import DAY, Diary, lost_training_run, ms, ref, retried_job


@pytest.fixture(autouse=True)
def history(tmp_path):
    retried_job().save(tmp_path)
    diary = lost_training_run()
    diary.start("02:00:00", diary.job("02:00:00", "tune", 4), "tune-0", "gpu-0")
    diary.say("00:00:00", ref("", "Cluster", ""), "engine/follow", "Synced", read_only=True)
    diary.save(tmp_path)


def test_jobs_are_listed_as_kubectl_would(ask):
    assert [row[:-1] for row in ask("get jobs").rows] == [
        ["NAMESPACE", "NAME", "STATE", "REASON", "COMPLETIONS", "ACTIVE", "FAILED", "MODE"],
        ["etl", "nightly", "Failed,Deleted", "BackoffLimitExceeded", "0/1", "0", "2", "Managed"],
        ["ml", "tune", "Running", "-", "0/4", "1", "0", "Managed"],
    ]
    assert [row[0] for row in ask("get job -n ml").rows] == ["NAME", "tune"]
    assert len(ask("get jobs -n ml -A").rows) == 3
    assert ask("get job tune -o json").json == ask("get job/tune -o json").json
    assert ask("get jobs -n other") == (0, "", "No jobs found in namespace other.\n")
    assert ask("get jobs -n other -o json").json == {"items": []}


def test_the_cluster_is_shown_when_there_are_several(ask, tmp_path):
    retried_job().save(tmp_path, "west")
    assert [row[0] for row in ask("get job nightly").rows] == ["CLUSTER", "east", "west"]
    assert [row[1] for row in ask("get jobs --cluster west").rows] == ["NAME", "nightly"]
    assert ask("get node node-a --cluster west -o json").json["items"][0]["attempts"]["total"] == 1


def test_workloads_nodes_and_clusters(ask):
    llama = ["ml", "llama", "PyTorchJob", "Inactive", "0", "0", "31", "1", "0", "512.6"]
    assert ask("get workloads").rows[2][:10] == llama
    node = ["gpu-17", "-", "Cordoned,Unreachable", "0", "0", "0", "1", f"{DAY}T02:14:00Z"]
    assert ask("get no gpu-17").rows[1] == node
    assert len(ask("get nodes -n ignored").rows) == 1 + 32 + 2
    cluster = ["east", "Synced", f"{DAY}T00:00:00Z", "ReadOnly", "all", "namespaces", "1"]
    assert ask("get clusters").rows[1:] == [cluster]


def test_differences_come_under_their_headline_and_count_once(ask, tmp_path):
    diary = Diary()
    causes = [headline.ACTIVE_ZERO, headline.STALE_DEADLINE, None]
    for at in ("01:00:00", "05:00:00"):  # the second time after a lost ledger
        for number in range(4120):
            diary.say(at, ref(f"job-{number}"), "shadow/compare", "Agrees")
        for number, cause in enumerate(causes):
            facts = {"ours": "1", "theirs": "2", "explained_by": cause}
            diary.say(at, ref(f"job-{number}"), "shadow/differ", "Counts", **facts)
    diary.save(tmp_path)
    lines = ask("get differences").out.splitlines()
    assert lines[0] == "4,120 Jobs, 3 differences, 2 of them known stock defects"
    assert len(lines) == 6 and lines[-1].endswith("nothing known")
    assert ask("get differences -n etl").out == "0 Jobs, no differences\n"
    assert ask("get differences -o json").json["summary"]["unexplained"] == 1
    assert f"explained by {headline.ACTIVE_ZERO}" in ask("explain job/job-0").out


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("jbos", 2, "did you mean jobs?"),
        ("pods", 2, "`explain pod/NAME`"),
        ("pytorchjobs", 2, "`get workloads`"),
        ("zzz", 2, "there are jobs, workloads"),
        ("job tnue", 1, "no job tnue; did you mean tune?"),
        ("job/a b", 2, "not both"),
        ("jobs --token-file f", 2, "goes with --server"),
    ],
)
def test_mistakes_are_named(ask, line, status, message):
    ran = ask(f"get {line}")
    assert ran.status == status and message in ran.err


def test_a_withdrawn_verdict_no_longer_stands(ask, tmp_path):
    diary = Diary()
    job = diary.job("03:00:00", "edited", 1)
    diary.start("03:00:01", job, "edited-0", "gpu-0")
    diary.say("03:00:02", job, "jobs/fail", "DeadlineExceeded")
    diary.say("03:00:03", job, "jobs/withdraw", "DeadlineExceeded")
    diary.save(tmp_path, "west")

    assert ask("get job edited -o json").json["items"][0]["state"] == "Running"


def test_a_job_seen_late_with_no_pods_has_no_made_up_zero(ask, tmp_path):
    diary = Diary()
    for name, created in (("late", "01:00:00"), ("new", "03:00:00")):
        diary.say("03:00:00", ref(name), "jobs/track", "Shadowed", created_at_ms=ms(created))
    diary.save(tmp_path, "west")
    jobs = ask("get jobs --cluster west -o json").json["items"]
    assert [(job["state"], job["failed"]) for job in jobs] == [("Unknown", None), ("Inactive", 0)]


@pytest.mark.parametrize("resource", ["jobs", "workloads"])
def test_reading_ahead_changes_no_answer(ask, tmp_path, monkeypatch, resource):
    diary, parent = Diary(), {"parent_kind": "CronJob", "parent_name": "cron", "parent_uid": "c"}
    for name in "abc":
        diary.start("01:00:00", diary.job("01:00:00", name), name, "node", gpus=1, **parent)
        diary.end("02:00:00", name, "Failed", 1)
    diary.job("01:00:00", "idle")
    diary.save(tmp_path)
    monkeypatch.setattr(listing, "READ_AHEAD", 4)
    together = ask(f"get {resource} -o json").json
    monkeypatch.setattr(Past, "read_ahead", lambda *_: None)
    assert ask(f"get {resource} -o json").json == together
