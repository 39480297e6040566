"""test_installed.py checks that what these queries use is served."""

import json
import re
from pathlib import Path

from podledger.connector.actions import ACTIONS
from tests.deploy.chart import INFRA
from tests.deploy.programs import run
from tests.deploy.queries import ALERTS, MATCHER, alerts, panel_queries, unserved

CASES = Path(__file__).with_name("alert_cases.yaml")


def test_the_rules_are_valid_and_fire_when_they_should():
    run("promtool", "check", "rules", ALERTS)
    run("promtool", "test", "rules", CASES)


def test_every_alert_has_a_case_and_a_runbook():
    names = [alert["alert"] for alert in alerts()]
    assert set(re.findall(r'alertname="(\w+)"', CASES.read_text())) == set(names)
    assert re.findall(r"^## (\w+)$", (INFRA.parent / "docs/runbooks.md").read_text(), re.M) == names
    for alert in alerts():
        assert alert["annotations"]["runbook"] == f"docs/runbooks.md#{alert['alert'].lower()}"


def test_the_commands_that_alerts_name_exist():
    matchers = [each for alert in alerts() for each in MATCHER.findall(alert["expr"])]
    named = {word for label, _, text in matchers if label == "action" for word in text.split("|")}
    assert named
    assert named <= set(ACTIONS)


def test_the_dashboard_asks_in_valid_promql(tmp_path):
    queries = [each["expr"].replace("$__rate_interval", "5m") for each in panel_queries()]
    rules = [{"record": f"panel{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    run("promtool", "check", "rules", tmp_path / "rules")


def test_a_metric_or_label_that_is_not_served_is_found():
    missing = unserved({"podledger_commands_total": {"cluster", "outcome"}})
    commands = {"podledger_commands_total{action}", "podledger_commands_total{reason}"}
    assert {"podledger_lag_seconds", *commands} <= missing
    assert "podledger_commands_total{outcome}" not in missing
