import sqlite3
from contextlib import closing

import pytest

from podledger.errors import Failure
from podledger.viewer import trimming
from podledger.viewer.store import History, Position
from podledger.viewer.trimming import trim_step
from tests.unit.viewer.diary import DAY, Diary, lost_training_run, ms, ref, retried_job

HOUR_MS, GIB, MIB = 3_600_000, 2**30, 2**20


def contents(folder):
    with closing(sqlite3.connect(folder / "history.db")) as database:
        tables = ("subjects", "decisions", "attempts")
        return [database.execute(f"SELECT * FROM {table}").fetchall() for table in tables]


def trim(folder, now, retention_ms=HOUR_MS, max_bytes=GIB):
    with History(folder) as history:
        steps = 0
        while trim_step(history, ms(now), retention_ms, max_bytes):
            steps += 1
        return steps


@pytest.mark.parametrize("make", [retried_job, lost_training_run])
def test_the_same_log_twice_changes_nothing_however_it_is_cut(tmp_path, make):
    whole = contents(make().save(tmp_path / "whole"))
    with History(tmp_path) as history:
        for decision in make().decisions * 2:
            history.add("east", [decision])
    assert contents(tmp_path) == whole == contents(make().save(tmp_path / "whole"))


def test_a_failed_write_keeps_neither_rows_nor_position(tmp_path):
    batch = [("east", lost_training_run(2000).decisions)]
    with History(tmp_path) as history:
        history.database.execute("PRAGMA max_page_count = 30")
        with pytest.raises(Failure, match="full"):
            history.advance(batch, {"east": Position(5, 1)})
        assert (history.positions(), contents(tmp_path)) == ({}, [[], [], []])
        history.database.execute("PRAGMA max_page_count = 100000")
        history.advance(batch, {"east": Position(5, 1)})
        assert history.positions() == {"east": (5, 1)}
    assert contents(tmp_path) == contents(lost_training_run(2000).save(tmp_path / "clean"))


def test_what_a_first_sync_leaves_out_is_over(ask, tmp_path):
    diary = Diary()
    for name, namespace in (("went", "ml"), ("stayed", "ml"), ("unwatched", "etl")):
        diary.start("01:00:00", diary.job("01:00:00", name, namespace=namespace), name, "a")
        diary.node("01:00:00", name, "Cordoned", "True")
    diary.start("02:00:00", diary.job("02:00:00", "stayed"), "stayed", "a")
    diary.node("02:00:00", "stayed", "Cordoned", "True")
    cluster = ref("", "Cluster", "")
    diary.say("02:00:00", cluster, "engine/follow", "Synced", first=True, namespace="ml")
    diary.say("03:00:00", cluster, "engine/follow", "Synced", first=False)
    with History(tmp_path) as history:
        history.advance([("east", diary.decisions)], {})
        once = contents(tmp_path)
        history.advance([("east", diary.decisions)], {})
    assert contents(tmp_path) == once
    jobs = {each["name"]: each for each in ask("get jobs -o json").json["items"]}
    states = {name: (job["state"], job["attempts"]["unknown"]) for name, job in jobs.items()}
    assert states == {"went": ("Deleted", 1), "stayed": ("Running", 0), "unwatched": ("Running", 0)}
    assert [row[0] for row in ask("get nodes").rows if "Cordoned" in row] == ["stayed"]
    assert "Cordoned is no longer reported" in ask("explain node/went").out


def test_trimming_forgets_the_dead_and_says_what_the_living_lost(ask, tmp_path):
    diary = retried_job()
    job, run = diary.job("01:00:00", "long", 3), ref("run", "TFJob")
    diary.start("01:00:00", job, "long-0", "a", gpus=2)
    diary.start("01:00:00", job, "long-1", "a")
    diary.end("02:00:00", "long-0", "Failed", 1)
    diary.say("01:00:00", job, "jobs/count", "PodsEnded", succeeded=0, failed=0)
    diary.say("02:00:00", job, "jobs/count", "PodsEnded", succeeded=0, failed=1)
    diary.say("01:00:00", diary.job("01:00:00", "paused"), "jobs/wait", "Suspended")
    diary.start("01:00:00", run, "run-0", "a")
    diary.say("01:00:00", run, "kubeflow/exceed", "RestartLimitReached")
    diary.node("01:00:00", "a", "Cordoned", "True")
    diary.save(tmp_path)
    for now in ("12:00:00", "23:00:00"):
        assert trim(tmp_path, now)
        assert [row[1:7] for row in ask("get jobs").rows[1:]] == [
            ["long", "Running", "-", "0/3", "1", "1"],
            ["paused", "Suspended", "Suspended", "0/1", "0", "0"],
        ]
    out = ask("explain job/long").out
    assert f"The beginning of this story, up to {DAY}T02:00:00Z, has been trimmed." in out
    assert "1 earlier were trimmed" in out and "2.0 GPU-hours" in out
    assert "trimmed" not in ask("explain job/paused").out
    assert "RestartLimitReached" in ask("explain tfjob/run").out
    assert "Its state: Cordoned" in ask("explain node/a").out
    assert ask("explain job/nightly").status == 1


def test_a_parent_goes_with_its_last_job(ask, tmp_path):
    diary, parent = Diary(), {"parent_kind": "CronJob", "parent_name": "daily", "parent_uid": "p"}
    for hour in (1, 5):
        job = diary.job(f"0{hour}:00:00", f"daily-{hour}")
        diary.start(f"0{hour}:00:00", job, "pod", "a", gpus=2, **parent)
        diary.end(f"0{hour}:30:00", "pod", "Succeeded")
        diary.say(f"0{hour}:40:00", job, "jobs/note-deletion", "Gone")
    trim(diary.save(tmp_path), "04:00:00")
    story = ask("explain cronjob/daily -o json").json
    assert (story["jobs"]["total"], story["status"]["attempts"]["gpuHours"]) == (1, 2)
    assert story["trimmedUntil"] == f"{DAY}T01:40:00Z"
    trim(tmp_path, "09:00:00")
    assert contents(tmp_path) == [[], [], []]


@pytest.mark.parametrize("short_of", ["setting", "disk"])
def test_past_its_size_the_oldest_goes_in_bounded_steps(ask, tmp_path, monkeypatch, short_of):
    diary = Diary()
    job = diary.job("00:00:00", "big")
    for number in range(20_000):
        at_ms = ms("01:00:00") + number
        diary.say(at_ms, job, "jobs/create", "PodWanted", pod=f"big-{number}")
        diary.start(at_ms, job, f"big-{number}", "a")
        diary.end(at_ms, f"big-{number}", "Succeeded")
    file = diary.save(tmp_path) / "history.db"
    size = file.stat().st_size
    assert size > 4 * MIB and trim(tmp_path, "02:00:00", 9 * HOUR_MS) == 0
    if short_of == "disk":
        monkeypatch.setattr(trimming, "DISK_RESERVE_BYTES", 2**60)
        monkeypatch.setattr(trimming, "SMALLEST_BYTES", 0)
    steps = trim(tmp_path, "02:00:00", 9 * HOUR_MS, MIB if short_of == "setting" else GIB)
    totals = ask("explain job/big -o json").json["status"]["attempts"]
    assert totals["total"] > 1000 and totals["total"] + totals["trimmed"] == 20_000
    assert 0 < totals["trimmed"] <= steps * trimming.STEP_ROWS
    assert file.stat().st_size <= (MIB if short_of == "setting" else size)
    assert (ask("explain pod/big-0").status, ask("explain pod/big-19999").status) == (1, 0)


def test_trimming_ends_even_if_the_living_alone_are_too_large(ask, tmp_path):
    diary = Diary()
    for number in range(1500):
        diary.job("01:00:00", f"job-{number}")
    assert trim(diary.save(tmp_path), "02:00:00", max_bytes=1)
    assert len(ask("get jobs").rows) == 1501


@pytest.mark.parametrize(
    ("change", "message"),
    [("user_version = 9", "has format 9"), ("application_id = 1", "is not a podledger history")],
)
def test_a_file_that_is_not_ours_is_left_alone(ask, tmp_path, change, message):
    file = retried_job().save(tmp_path) / "history.db"
    with closing(sqlite3.connect(file)) as database:
        database.execute(f"PRAGMA {change}")
    before = file.read_bytes()
    with pytest.raises(Failure, match=message):
        retried_job().save(tmp_path)
    assert message in ask("get jobs").err and file.read_bytes() == before


def test_a_missing_or_corrupt_history_is_named(ask, tmp_path):
    assert "there is no history at" in ask("get jobs").err
    (tmp_path / "history.db").write_bytes(b"rubbish" * 1000)
    assert "is corrupt" in ask("explain job/x").err
