import subprocess
import sys
import time

import pytest

from tests.unit.viewer.diary import DAY, TRACE_ID, Diary, lost_training_run, ms, ref, retried_job

NIGHTLY = """\
Job nightly in namespace etl, cluster east
  It failed at 2026-03-01T01:30:00Z: BackoffLimitExceeded. It was deleted at 2026-03-01T03:00:00Z.
  2 attempts, all failed.

First failure
  Pod nightly-a failed on node node-a at 2026-03-01T01:05:00Z, after 5m.
  Container main exited with code 137 (OOMKilled).
  Its node then: MemoryPressure (KubeletHasInsufficientMemory) since 2026-03-01T01:04:00Z.

Latest failure
  Pod nightly-b failed on node node-b at 2026-03-01T01:30:00Z, after 24m50s.
  Container main exited with code 2.
  No trouble is recorded on its node at that time.

Verdict
  Job has reached the specified backoff limit.
  A Job fails when more of its pods have failed than backoffLimit allows, or when \
restarts in place reach that limit.
  At that moment: succeeded 0, failed 2, backoffLimit 1.

Attempts
  POD         NODE     ENDED                  RAN      OUTCOME                       NODE THEN
  nightly-a   node-a   2026-03-01T01:05:00Z   5m       Failed, exit 137, OOMKilled   MemoryPressure
  nightly-b   node-b   2026-03-01T01:30:00Z   24m50s   Failed, exit 2                -

Findings
  Advice: Evictions use retries
"""


@pytest.mark.parametrize("name", ["job/nightly", "Job nightly", "jobs.batch/nightly -n etl"])
def test_a_deleted_job_is_told_whole(ask, tmp_path, name):
    retried_job().save(tmp_path)
    assert ask(f"explain {name}") == (0, NIGHTLY, "")


@pytest.mark.parametrize("pods", [32, 3000])
def test_the_first_screen_says_when_where_and_who(ask, tmp_path, pods):
    lost_training_run(pods).save(tmp_path)
    lines = ask("explain pytorchjob/llama").out.splitlines()
    screen = "\n".join(lines[:12])
    assert f"llama-17 (worker 17, 8 GPUs) was evicted on node gpu-17 at {DAY}T02:14:00Z" in screen
    assert "By whom: alice" in screen
    assert f"Cordoned by alice since {DAY}T02:13:50Z" in screen
    assert f"soon after: Unreachable (NodeStatusUnknown) at {DAY}T02:15:10Z" in screen
    assert "1 other pod ended in the same second (llama-3 on gpu-3)" in screen
    assert len(lines) < 40 and lines[-1] == f"Trace ID: {TRACE_ID}"
    story = ask("explain pytorchjob/llama -o json").json
    assert story["status"]["attempts"]["gpuHours"] == pytest.approx(16 * pods + (pods - 2) * 0.02)
    assert len(story["attempts"]) == min(pods, 500)


def test_an_eviction_is_told_though_its_peers_died_first(ask, tmp_path):
    diary, run = Diary(), ref("run", "MPIJob")
    diary.start("01:00:00", run, "peer", "a")
    diary.start("01:00:00", run, "slow-to-stop", "b")
    diary.end("02:00:00", "peer", "Failed", 1)
    diary.end("02:00:30", "slow-to-stop", "Disrupted", 137, disruption="EvictionByEvictionAPI")
    diary.save(tmp_path)
    out = ask("explain mpijob/run").out
    assert "First failure\n  Pod peer failed" in out and "tie" not in out
    assert "Pod slow-to-stop was evicted on node b" in out and "By whom: not recorded" in out


@pytest.mark.parametrize(("kind", "first"), [("PyTorchJob", "deleted"), ("Job", "crashed")])
def test_a_deletion_is_the_first_failure_unless_its_job_did_not_count_it(
    ask, tmp_path, kind, first
):
    diary, run = Diary(), ref("run", kind)
    if kind == "Job":
        diary.job("01:00:00", "run")
    diary.start("01:00:00", run, "deleted", "a")
    diary.start("01:00:00", run, "crashed", "b")
    diary.end("02:00:00", "deleted", "Deleted", disrupted_by="bob")
    diary.end("02:00:05", "crashed", "Failed", 1)
    diary.save(tmp_path)
    assert ask(f"explain {kind}/run -o json").json["firstFailure"]["attempt"]["pod"] == first
    diary.say("02:00:00", run, "jobs/note-failure", "Count", pod="deleted")
    diary.save(tmp_path)
    assert ask(f"explain {kind}/run -o json").json["firstFailure"]["attempt"]["pod"] == "deleted"


@pytest.mark.parametrize(
    ("at", "state", "attempts"),
    [
        ("01:00:01Z", "Running", [(None, None)]),
        ("01:04:59Z", "Running", [("node-a", None)]),
        ("03:05:00+02:00", "Waiting", [("node-a", "Failed")]),
        ("01:05:10Z", "Running", [("node-a", "Failed"), ("node-b", None)]),
        ("01:30:00", "Failed", [("node-a", "Failed"), ("node-b", "Failed")]),
    ],
)
def test_at_a_past_time_nothing_later_is_known(ask, tmp_path, at, state, attempts):
    retried_job().save(tmp_path)
    story = ask(f"explain job/nightly --at {DAY}T{at} -o json").json
    assert (story["status"]["state"], story["deletedAt"]) == (state, None)
    assert [(each["node"], each["outcome"]) for each in story["attempts"]] == attempts
    until = f"{DAY}T01:05:10Z" if state == "Waiting" else None
    assert (story["wait"] and story["wait"]["until"]) == until


def test_a_time_can_be_a_duration_ago(ask, tmp_path):
    diary, now_ms = Diary(), int(1000 * time.time())
    job = diary.job(now_ms - 7_200_000, "x")
    diary.say(now_ms - 60_000, job, "jobs/complete", "CompletionsReached")
    diary.save(tmp_path)
    assert ask("explain job/x --at 1h -o json").json["verdict"] is None
    assert ask("explain job/x --at 0s -o json").json["verdict"]
    too_early = ask("explain job/x --at 3h")
    assert too_early.status == 1 and "begins later" in too_early.err


def test_pods_and_nodes_have_stories(ask, tmp_path):
    retried_job().save(tmp_path)
    pod = ask("explain po/nightly-a").out
    assert "created for job/nightly" in pod and f"next attempt is due at {DAY}T01:05:10Z" in pod
    assert "Its state: MemoryPressure" in ask(f"explain node/node-a --at {DAY}T01:10:00Z").out
    healed = ask("explain node/node-a").out
    assert "No trouble is recorded on it" in healed and "job/nightly -n etl" in healed
    never_in_trouble = ask(f"explain node/node-b -n any --at {DAY}T01:10:00Z -o json").json
    assert [each["pod"] for each in never_in_trouble["active"]] == ["nightly-b"]


def test_a_new_node_does_not_inherit_the_troubles_of_its_name(ask, tmp_path):
    diary = Diary()
    diary.node("01:00:00", "spot", "Exists", "False", "Deleted")
    diary.save(tmp_path)
    assert "Its state: Deleted" in ask("explain node/spot").out
    diary.start("02:00:00", ref("x"), "x-0", "spot")
    diary.end("02:10:00", "x-0", "Failed", 1)
    diary.save(tmp_path)
    assert "No trouble is recorded on its node" in ask("explain job/x").out
    assert "No trouble is recorded on it." in ask("explain node/spot").out


def test_a_parent_is_told_through_its_jobs(ask, tmp_path):
    diary, parent = Diary(), {"parent_kind": "CronJob", "parent_name": "daily", "parent_uid": "p"}
    for hour, outcome in ((1, "Succeeded"), (2, "Failed")):
        job = diary.job(f"0{hour}:00:00", f"daily-{hour}")
        diary.start(f"0{hour}:00:00", job, f"pod-{hour}", "a", gpus=2, **parent)
        diary.end(f"0{hour}:30:00", f"pod-{hour}", outcome)
    diary.save(tmp_path)
    story = ask("explain cj/daily -o json").json
    assert [each["name"] for each in story["jobs"]["items"]] == ["daily-1", "daily-2"]
    assert story["firstFailure"]["attempt"]["pod"] == "pod-2"
    assert "took 2.0 GPU-hours" in ask("explain cronjob/daily").out
    assert "It belongs to cronjob/daily." in ask("explain job/daily-1").out


def test_an_adopted_pod_is_an_attempt_of_its_new_owner_alone(ask, tmp_path):
    diary = Diary()
    diary.start("01:00:00", ref("stray", "Pod"), "stray", "a")
    facts = {"pod": "stray", "pod_uid": "uid-stray", "node": "a"}
    diary.say("01:01:00", ref("x"), "attempts/start", "Adopted", **facts)
    diary.save(tmp_path)
    assert ask("explain pod/stray -o json").json["attempt"]["owner"]["name"] == "x"
    assert ask("get node a -o json").json["items"][0]["attempts"]["active"] == 1


def test_restarts_and_unknown_actions_are_told(ask, tmp_path):
    diary, run = Diary(), ref("run", "TFJob")
    diary.start("01:00:00", run, "w", "a")
    for number in (1, 4):
        facts = {"pod": "w", "pod_uid": "uid-w", "node": "a", "container": "c", "restarts": number}
        diary.say(f"01:0{number}:00", run, "attempts/restart", "Error", "It restarted", **facts)
    diary.say("01:05:00", run, "future/ponder", "Hmm", "Something \x1b[2Jnew\nhappened", node="a")
    diary.save(tmp_path)
    for name in ("tfjob/run", "node/a"):
        assert "Something \\x1b[2Jnew\\nhappened (Hmm)." in ask(f"explain {name}").out
    assert "Restarts in place: 4, of 1 container" in ask("explain tfjob/run").out
    assert (
        f"The first was at {DAY}T01:01:00Z on node a. It restarted.\n"
        in ask("explain tfjob/run").out
    )


def test_a_reused_name_tells_the_newest(ask, tmp_path):
    diary = Diary()
    diary.job("01:00:00", "x", uid="old")
    diary.job("02:00:00", "x", uid="new")
    diary.save(tmp_path)
    assert ask("explain job/x -o json").json["uid"] == "new"
    assert f"1 other had the name, first seen at {DAY}T01:00:00Z" in ask("explain job/x").out
    assert ask(f"explain job/x --at {DAY}T01:30:00Z -o json").json["uid"] == "old"


def test_a_place_is_asked_for_only_when_the_name_is_in_several(ask, tmp_path):
    diary = Diary()
    diary.job("01:00:00", "x", namespace="one")
    diary.save(tmp_path, "west")
    diary.job("01:00:00", "x", namespace="two")
    diary.save(tmp_path, "east")
    assert ask("explain job/x").status == 2
    assert "among -n one and -n two" in ask("explain job/x --cluster east").err
    assert "among --cluster east and --cluster west" in ask("explain job/x -n one").err
    assert ask("explain job/x -n two").status == ask("explain job/x --cluster west").status == 0


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("job/nigthly", 1, "no job/nigthly; did you mean job/nightly?"),
        ("pod/nightly-c", 1, "did you mean pod/nightly-"),
        ("node/node-c", 1, "did you mean node/node-"),
        ("jbo/nightly", 1, "did you mean job/nightly?"),
        ("job/nightly-a", 1, "did you mean pod/nightly-a?"),
        ("job/nightly -n ml", 1, "there is one in namespace etl"),
        ("job/'--%", 1, "no job/'--%"),
        ("nightly", 2, "KIND/NAME"),
        ("job/\udcff", 2, "printable"),
        ("job/nightly --at yesterday", 2, "--at: 'yesterday' is neither"),
        ("job/nightly --at 2026-13-01", 2, "is neither"),
        ("job/nightly --server http://127.0.0.1:1", 2, "not both"),
    ],
)
def test_what_cannot_be_told_is_refused_with_help(ask, tmp_path, line, status, message):
    retried_job().save(tmp_path)
    ran = ask(f"explain {line}")
    assert (ran.status, ran.out) == (status, "") and message in ran.err


def test_the_last_wave_of_failures_is_told_by_its_first(ask, tmp_path):
    diary = lost_training_run()
    for second, pod in enumerate(("cause", "victim")):
        diary.start("03:00:00", ref("llama", "PyTorchJob"), pod, "gpu-1")
        diary.end(ms("05:00:00") + 1000 * second, pod, "Failed", 1)
    diary.save(tmp_path)
    wave = ask("explain pytorchjob/llama -o json").json["lastFailure"]
    assert (wave["failures"], wave["attempt"]["pod"], wave["ties"]) == (2, "cause", 0)


def test_explain_imports_nothing_heavy(tmp_path):
    retried_job().save(tmp_path)
    command = [sys.executable, "-X", "importtime", "-m", "podledger", "explain", "job/nightly"]
    ran = subprocess.run([*command, "--state", tmp_path], capture_output=True, text=True)
    imported = {line.split()[-1] for line in ran.stderr.splitlines()}
    assert ran.stdout == NIGHTLY and "sqlite3" in imported
    assert not imported & {"aiohttp", "asyncio", "structlog", "rich", "podledger.model.views"}
