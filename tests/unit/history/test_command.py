import io
import json
import os
import pty
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from podledger.history.replay import Options, replay
from podledger.history.report import as_html, chart
from podledger.state_folder import StateFolder
from tests.unit.history import logs
from tests.unit.history.logs import RECORDED, RIGHT
from tests.unit.telemetry.conftest import collector  # noqa: F401

AUDIT = RECORDED / "audit.jsonl.gz"
HOSTILE = '"><script>alert(1)</script>\x1b[2J'


def podledger(*arguments, status=0, **options):
    command = [sys.executable, "-m", "podledger", *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, **{"stderr": subprocess.PIPE} | options)
    assert done.returncode == status, done.stderr
    return done.stdout.decode(), (done.stderr or b"").decode()


@pytest.fixture
def hostile_log(tmp_path):
    text = logs.lines(logs.watch())
    for name in ("node-a", "clean-run"):
        text = text.replace(name, json.dumps(HOSTILE)[1:-1])
    return logs.save(tmp_path, text + "oops\n")[0]


def test_standard_input_to_json():
    out, err = podledger("replay", "-", "-o", "json", input=AUDIT.read_bytes())
    assert (logs.results(json.loads(out)), err) == (RIGHT, "")


def test_the_table_is_safe_for_a_terminal(hostile_log):
    out, err = podledger("replay", hostile_log)
    assert re.search(r"etl +always-broken +Failed +BackoffLimitExceeded +0 +4 ", out)
    assert "606 used, 1 broken" in out and "\x1b" not in out
    assert err == f"podledger: skipped {hostile_log}:607: it is not valid JSON\n"


def test_the_page_is_whole_and_inert(hostile_log):
    page, _ = podledger("replay", hostile_log, "-o", "html")
    assert page.count("<i class=") == 61 and "node-b" in page and "&lt;script&gt;" in page
    assert not re.search(r"<script|<link|src=|href=|url\(|https?:|\x1b", page)


def test_the_page_is_bounded(monkeypatch):
    monkeypatch.setattr(chart, "MOST_BARS", 5)
    monkeypatch.setattr(as_html, "MOST_ROWS", 3)
    out = io.BytesIO()
    with replay([str(AUDIT)], Options(with_chart=True)) as report:
        as_html.write_html(report, out)
    page = out.getvalue().decode()
    assert "Showing 10 of 61 attempts" in page and "Showing 3 of 14" in page
    assert page.count('<td class="Failed">') == 3


def test_another_policy_changes_decisions_but_not_history():
    out, _ = podledger("replay", AUDIT, "--set", "jobs.backoff.base=1s", "-o", "json")
    report = json.loads(out)
    assert logs.results(report) == RIGHT and "recorded history" in report["whatIf"]["note"]
    first = logs.by_name(report)["always-broken"]["replacements"][0]
    assert (first["dueAt"], first["createdAt"]) == ("2026-12-25T10:44:06Z", "2026-12-25T10:44:15Z")
    [change] = [each for each in report["changedDecisions"] if each["pod"] == first["failedPod"]]
    assert change["was"].endswith("10:44:15Z") and change["wouldBe"].endswith("10:44:06Z")
    assert report["shadow"]["unexplained"] == 0


def test_forgiveness_changes_counts(replayed):
    events = logs.watch()
    for raw in logs.objects_in(events):
        if raw["metadata"]["name"] == "spot-evicted":
            raw["spec"] |= {"podFailurePolicy": {"rules": []}, "backoffLimit": 1}
    report = replayed(events, policy_changes={"jobs": {"forgive_disruptions": True}})
    [change] = [each for each in report["changedDecisions"] if each["decision"] == "outcome"]
    assert change["was"] == "Failed (BackoffLimitExceeded)"
    assert change["wouldBe"] == "Complete (CompletionsReached)"


def test_state_is_kept_once_for_explain(tmp_path):
    def counts():
        with closing(sqlite3.connect(tmp_path / "history.db")) as history:
            tables = ("subjects", "decisions", "attempts")
            return [history.execute(f"SELECT count(*) FROM {each}").fetchone() for each in tables]

    podledger("replay", AUDIT, "--state", tmp_path)
    first = counts()
    podledger("replay", AUDIT, AUDIT, "--state", tmp_path)
    assert counts() == first and first[2] == (61,)
    story, _ = podledger("explain", "job/spot-evicted", "-n", "ml", "--state", tmp_path)
    assert "spot-evicted-57z4f" in story and "admin" in story
    with StateFolder(tmp_path):
        assert "is in use" in podledger("replay", AUDIT, "--state", tmp_path, status=1)[1]


def test_bad_input_exits_2(tmp_path):
    out, err = podledger("replay", AUDIT, tmp_path / "absent", status=2)
    assert (out, err) == ("", f"podledger: {tmp_path}/absent: no such file\n")


def test_workloads_are_sent_as_traces(collector):  # noqa: F811
    assert podledger("replay", AUDIT)[1] == "Sent 14 traces of cluster default.\n"
    assert len({span.trace for span in collector.spans}) == 14


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    out, _ = podledger("replay", AUDIT, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while piece := terminal.read(4096):
            shown += piece
    assert b"Replaying" in shown and "Replaying" not in out
