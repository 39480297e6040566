"""What Helm makes of values, good and bad, and the files beside the chart."""

import json

import pytest
import yaml

from podledger.settings import load_settings
from tests.deploy.chart import CHART, INFRA, helm, of_kind, render
from tests.deploy.programs import run

KAFKA = {"brokers": ["kafka:9092"]}


def test_the_chart_passes_lint_and_packs_the_files_that_it_links_to(tmp_path):
    helm("lint", "--strict", CHART, values={})
    helm("package", CHART, "--destination", tmp_path)
    [archive] = tmp_path.glob("*.tgz")
    values = {"settings": {"maintenance": {"enabled": True}}}
    assert helm("template", archive, values=values).stdout.count("CustomResourceDefinition") == 2


def test_the_chart_has_the_version_of_the_package():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert f'\nversion = "{chart["appVersion"]}"\n' in (INFRA.parent / "pyproject.toml").read_text()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image": {}}, "image.repository is required"),
        ({"readonly": True}, "'readonly' not allowed"),
        ({"settings": {"jobs": {"backof": {}}}}, "unknown setting settings.jobs.backof"),
        ({"settings": {"maintenance.enabled": True}}, "unknown setting settings.maintenance.en"),
        ({"settings": {"maintenance": {"enabled": "false"}}}, "/settings/maintenance/enabled"),
        ({"settings": {"kafka": {"sasl": {"password": "hunter2"}}}}, "use kafka.passwordSecret"),
        ({"kafka": {"passwordSecret": "login"}}, "needs settings.kafka.sasl.mechanism"),
        ({"env": [{"name": "PODLEDGER_HEALTH_MODE", "value": "act"}]}, "under settings"),
        ({"env": [{"name": "OTEL_EXPORTER_OTLP_HEADERS", "value": "k=hunter2"}]}, "valueFrom"),
        ({"kafka": KAFKA}, "cluster is required"),
        ({"kafka": {"roles": ["connector"]}}, "needs kafka.brokers"),
        ({"kafka": KAFKA | {"roles": ["viewer"]}, "readOnly": True}, "belongs on the connector"),
        ({"rbac": {"clusterRoles": False}}, "needs watchNamespace"),
        (
            {"watchNamespace": "etl", "settings": {"placement": {"enabled": True}}},
            "every namespace",
        ),
        ({"settings": {"health": {"mode": "act"}, "connector": {"permit": []}}}, "lacks health"),
    ],
)
def test_bad_values_are_refused_before_anything_is_installed(values, message):
    error = helm("template", CHART, values=values, status=1).stderr
    assert message in error
    assert "hunter2" not in error


def test_settings_arrive_as_they_were_given(tmp_path):
    given = {"history": {"max_size": 5_000_000_000}, "listen": {"hosts": ["no", "a.example"]}}
    given["dashboard"] = {"trace_url": "https://traces.example/?a=<b>&id={trace_id}"}
    [config] = of_kind(render({"settings": given}), "ConfigMap")
    (tmp_path / "settings.json").write_text(config["data"]["settings.json"])
    settings = load_settings(str(tmp_path / "settings.json"), environment={})
    assert settings.history.max_size == 5_000_000_000
    assert settings.listen.hosts == ("no", "a.example")
    assert settings.dashboard.trace_url == given["dashboard"]["trace_url"]


def test_pods_restart_when_settings_change_and_only_then():
    def pod(level):
        [pods] = of_kind(render({"settings": {"log": {"level": level}}}), "StatefulSet")
        return pods["spec"]["template"]

    assert pod("info") == pod("info") != pod("debug")


def test_a_read_only_connector_is_never_doubled():
    [pods] = of_kind(
        render({"readOnly": True, "cluster": "a", "kafka": KAFKA | {"roles": ["connector"]}}),
        "Deployment",
    )
    assert pods["spec"]["replicas"] == 1
    assert pods["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 0


def test_monitoring_gets_the_rules_the_dashboard_and_the_token():
    wanted = {"podMonitor": True, "prometheusRule": True, "grafanaDashboard": True}
    objects = render({"monitoring": wanted, "listen": {"tokenSecret": "mine"}})
    [rules], [monitor] = of_kind(objects, "PrometheusRule"), of_kind(objects, "PodMonitor")
    [pods], [_, board] = of_kind(objects, "StatefulSet"), of_kind(objects, "ConfigMap")
    assert rules["spec"] == yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    assert board["data"]["podledger.json"] == (CHART / "files/grafana.json").read_text()
    selector = monitor["spec"]["selector"]["matchLabels"]
    assert selector.items() <= pods["spec"]["template"]["metadata"]["labels"].items()
    [endpoint] = monitor["spec"]["podMetricsEndpoints"]
    assert endpoint["authorization"]["credentials"] == {"name": "mine", "key": "token"}
    assert not of_kind(objects, "Secret")


def test_the_compose_file_is_valid_and_keeps_to_loopback():
    flags = "--file", INFRA / "compose/compose.yaml", "config", "--format", "json"
    services = json.loads(run("docker-compose", *flags).stdout)["services"]
    ports = [port for service in services.values() for port in service["ports"]]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    mounts = [each for service in services.values() for each in service.get("volumes", ())]
    assert all((INFRA / each["source"]).is_file() for each in mounts if each["type"] == "bind")
    settings = load_settings(environment=services["podledger"]["environment"])
    assert f":{services['jaeger']['ports'][0]['published']}/" in settings.dashboard.trace_url
