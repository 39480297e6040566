"""A suspect node in `replay`, `get` and `explain`."""

import json

import pytest

from tests.unit.deciders.feed import stamp
from tests.unit.health.yard import Yard
from tests.unit.viewer.conftest import ask, cli  # noqa: F401


@pytest.fixture
def dump(tmp_path_factory, monkeypatch):
    # Later tests would otherwise log to this one's closed standard error.
    monkeypatch.setattr("podledger.logs.configure_logs", lambda _: None)
    yard = Yard(mode="off")
    yard.eat("n0", 6)
    pods = list(yard.pods.values())
    for version, pod in enumerate(pods, 1):
        pod["apiVersion"] = "v1"
        pod["metadata"] |= {
            "resourceVersion": str(version),
            "creationTimestamp": pod["status"]["startTime"],
        }
    path = tmp_path_factory.mktemp("logs") / "pods.json"
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": pods}))
    return path


def test_replay_names_the_node_and_the_time_and_explain_gives_the_evidence(ask, cli, dump):  # noqa: F811
    [found] = ask(f"replay {dump} -o json").json["suspectNodes"]
    assert (found["node"], found["until"]) == ("n0", None)
    assert stamp(107) <= found["since"] <= stamp(112)
    assert len(found["evidence"]) + found["failedSince"] == 6
    assert ["n0", found["since"], "-"] in [row[:3] for row in cli("replay", dump).rows]
    assert "<h2>Suspect nodes</h2>" in cli("replay", dump, "-o", "html").out

    assert {row[0]: row[1] for row in ask("get nodes").rows[1:]} == {
        "n0": "Reported",
        "n10": "-",
        "n11": "-",
    }
    story = ask("explain node/n0").out
    assert f"Suspect since {found['since']}" in story and "It is only reported" in story
    assert "job/eaten-0" in story and "2 attempts succeeded elsewhere" in story
    assert ask(f"explain node/n0 --at {stamp(105)} -o json").json["suspect"] is None


def test_replay_shows_what_another_setting_would_change(cli, dump):  # noqa: F811
    report = cli("replay", dump, "-o", "json", "--set", "health.min_workloads=10").json
    [change] = report["changedDecisions"]
    assert report["suspectNodes"] == []
    assert (change["name"], change["decision"], change["wouldBe"]) == ("n0", "suspicion", None)
