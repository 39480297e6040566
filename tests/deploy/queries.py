"""The PromQL of the alerts and of the Grafana dashboard."""

import json
import re

import yaml

from tests.deploy.chart import CHART

ALERTS = CHART / "files/alerts.yaml"
SELECTOR = re.compile(r"(podledger_\w+)(?:\{(.*?)\})?")
MATCHER = re.compile(r'(\w+)(=~|!~|!=|=)"(.*?)"')
GROUPING = re.compile(r"(?:by|on) \((.*?)\)|\$labels\.(\w+)|\{\{(\w+)\}\}")


def alerts():
    return yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]


def panel_queries():
    panels = json.loads((CHART / "files/grafana.json").read_text())["panels"]
    return [target for panel in panels for target in panel.get("targets", ())]


def unserved(served):
    """The metrics and labels that queries use and `served`, labels by metric, lacks."""
    texts = [each["expr"] + each["annotations"]["summary"] for each in alerts()]
    texts += [each["expr"] + each["legendFormat"] for each in panel_queries()]
    missing = set()
    for text in texts:
        if not (selectors := SELECTOR.findall(text)):
            continue
        for metric, matchers in selectors:
            labels = {label for label, _, _ in MATCHER.findall(matchers)}
            if metric not in served:
                missing.add(metric)
            missing |= {f"{metric}{{{label}}}" for label in labels - served.get(metric, labels)}
        # A query groups by, and shows, labels of its first metric. Prometheus adds `instance`.
        shown = set(re.findall(r"\w+", " ".join(map(" ".join, GROUPING.findall(text)))))
        metric = selectors[0][0]
        lacking = shown - served.get(metric, shown) - {"instance"}
        missing |= {f"{metric}{{{label}}}" for label in lacking}
    return missing
