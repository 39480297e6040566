"""Maintenance over a dumped cluster, and where the modelled scheduler puts what it evicts."""

import pytest

from podledger.model.policy import Policy
from podledger.simulation.cluster.cluster import Cluster
from podledger.simulation.loop import Loop
from tests.unit.simulation.support import budget, node, plan_of, pod, simulate

EVERY_NODE = {"requests": [{"takes": "1h"}]}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
WEB = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "zone"}
TAINT = {"key": "special", "effect": "NoSchedule"}


def test_a_roll_out_takes_as_many_nights_as_its_windows_need(tmp_path):
    names = [f"n{serial}" for serial in range(5)]
    window = {"cron": "0 22 * * *", "duration": "3h", "time_zone": "Europe/Berlin"}
    settings = {"maintenance": {"windows": [window], "expected_duration": "90m"}}
    (policy,) = simulate(
        tmp_path,
        duration="5d",
        objects=[
            *map(node, names),
            *(pod(f"agent-{name}", name, "DaemonSet/agent") for name in names),
            pod("db-0", "n0", "StatefulSet/db"),
        ],
        maintenance=EVERY_NODE,
        policies=[{"name": "nights", "settings": settings}],
    )

    assert policy["maintenance"]["windows"] == [
        {"opensAt": "2026-01-05T21:00:00Z", "nodes": 2},
        {"opensAt": "2026-01-06T21:00:00Z", "nodes": 2},
        {"opensAt": "2026-01-07T21:00:00Z", "nodes": 1},
    ]
    assert policy["maintenance"]["doneAt"].startswith("2026-01-07T22:0")
    assert {each["pod"] for each in policy["evictions"]} == {"db-0"}
    assert not policy["unplacedPods"]


@pytest.mark.parametrize("limit", [{"maxUnavailable": 1}, {"minAvailable": "60%"}])
def test_a_budget_lets_one_pod_go_each_time_the_last_replacement_is_ready(tmp_path, limit):
    pods = [pod(f"web-{serial}", "a") for serial in range(3)]
    (policy,) = simulate(
        tmp_path,
        ready_after="10m",
        objects=[node("a"), node("b"), *pods, budget("web", **limit)],
        maintenance={"requests": [{"nodes": ["a"]}]},
    )

    assert [each["at"][11:16] for each in policy["evictions"]] == ["12:00", "12:10", "12:20"]
    assert policy["maintenance"]["done"] == 1


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([pod("web-0", "a"), budget("web", minAvailable=1)], "budget web needs 1 healthy pods"),
        ([pod("loner", "a", owner=None)], "has no controller"),
    ],
)
def test_a_drain_that_cannot_end_says_why(tmp_path, objects, cause):
    (policy,) = simulate(
        tmp_path, duration="1h", objects=[node("a"), node("b"), *objects], maintenance=EVERY_NODE
    )

    assert [each["phase"] for each in policy["requests"]] == ["Draining", "Pending"]
    assert cause in policy["requests"][0]["waitsFor"]
    assert not policy["evictions"]


def test_a_protected_batch_pod_of_the_dump_is_waited_for(tmp_path):
    (policy,) = simulate(
        tmp_path,
        objects=[node("a"), pod("train", "a", "Job/train", restartPolicy="Never")],
        dumped_jobs_run_for="3h",
        maintenance=EVERY_NODE,
        policies=[{"name": "p", "settings": {"maintenance": {"protected": ["app=train"]}}}],
    )

    assert policy["requests"][0]["startedAt"].startswith("2026-01-05T15:00")
    assert not policy["evictions"]


def port():
    return {"containers": [{"name": "main", "ports": [{"containerPort": 80, "hostPort": 80}]}]}


@pytest.mark.parametrize(
    ("roomy", "resident", "newcomer", "wanted"),
    [
        ({}, {}, {}, "roomy"),
        ({"unschedulable": True}, {}, {}, "tight"),
        ({"taints": [TAINT]}, {}, {}, "tight"),
        ({"taints": [TAINT]}, {}, {"tolerations": [{"operator": "Exists"}]}, "roomy"),
        ({"taints": [TAINT | {"effect": "PreferNoSchedule"}]}, {}, {}, "tight"),
        ({}, {}, {"nodeSelector": {"zone": "b"}}, "tight"),
        ({}, {}, {"cpu": 100}, None),
        ({}, port(), port(), "tight"),
        ({}, {}, {"affinity": {"podAntiAffinity": {REQUIRED: [WEB]}}}, "tight"),
        ({}, {"affinity": {"podAntiAffinity": {REQUIRED: [WEB]}}}, {}, "tight"),
        ({"unschedulable": True}, {}, {"affinity": {"podAffinity": {REQUIRED: [WEB]}}}, None),
        ({}, {}, {"topologySpreadConstraints": [WEB | {"maxSkew": 1}]}, "tight"),
    ],
)
def test_the_emptiest_node_wins_unless_something_forbids(
    tmp_path, roomy, resident, newcomer, wanted
):
    nodes = [node("roomy", 64, roomy, zone="a"), node("tight", 2, zone="b")]
    pods = [pod("old", "roomy", **resident), pod("new", None, **{"cpu": 1} | newcomer)]
    plan = plan_of(tmp_path, objects=nodes + pods)
    cluster = Cluster(plan, Policy())

    Loop(cluster, has_engine=False).run_until(plan.end_ms)

    assert cluster.pods.by_uid["Pod/shop/new"].view.node == wanted


def test_a_drain_that_looks_first_leaves_no_pod_without_a_node(tmp_path):
    blind, looking = simulate(
        tmp_path,
        duration="50m",
        objects=[node("a", 8), node("b", 4), pod("big", "a", cpu=6), pod("small", "b")],
        maintenance={"requests": [{"nodes": ["a"], "takes": "1h"}, {"nodes": ["b"], "at": "1m"}]},
        policies=[
            {"name": "blind"},
            {"name": "looking", "settings": {"maintenance": {"check_fit": True}}},
        ],
    )

    assert len(blind["unplacedPods"]) == 1
    assert not looking["unplacedPods"]
    assert [each["pod"] for each in looking["evictions"]] == ["small"]
    assert "big" in looking["requests"][0]["waitsFor"]
