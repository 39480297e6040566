"""Jobs, bugs and faults, and what each policy makes of them."""

import pytest

from tests.unit.simulation.support import STOCK, plan_of, simulate

NODES = [{"name": "gpu", "count": 12, "cpu": 16}]
HEALTHY = {"name": "ok", "per_day": 400, "warm_start": True, "runs_for": ["20m", "3h"], "cpu": 2}
BROKEN = {"name": "broken", "count": 1, "bugs": [{"share": 1}]}
BLACK_HOLE = {"nodes": ["gpu-3"], "at": "1h", "lasts": "3h"}
ACT = {"health": {"mode": "act"}}


def test_a_node_that_eats_pods_is_found_repaired_and_given_back(tmp_path):
    stock, report, taint, request = simulate(
        tmp_path,
        duration="6h",
        inspection="10m",
        nodes=NODES,
        workloads=[HEALTHY | {"retries": 1}, BROKEN],
        faults=[BLACK_HOLE],
        policies=[
            STOCK,
            {"name": "report"},
            {"name": "taint", "settings": ACT},
            {"name": "request", "settings": ACT | {"maintenance": {"enabled": True}, "jobs": {}}},
        ],
    )

    assert stock["jobs"]["failedByFaults"] > 10
    assert report["jobs"] == stock["jobs"]
    assert not stock["alarms"] and not report["outages"]
    for policy in (taint, request):
        assert [(each["node"], each["faulty"]) for each in policy["alarms"]] == [("gpu-3", True)]
        assert policy["health"]["podsFailed"] < stock["health"]["podsFailed"] / 2
        assert policy["jobs"]["failedByBugs"] == 1
        (outage,) = policy["outages"]
        assert (outage["from"], outage["until"]) == (
            policy["faults"][0]["foundAt"],
            policy["faults"][0]["until"],
        )


def test_three_in_a_row_blames_healthy_nodes_for_a_broken_job(tmp_path):
    (policy,) = simulate(
        tmp_path,
        nodes=[{"name": "gpu", "count": 1}],
        workloads=[BROKEN],
        policies=[{"baseline": "three-in-a-row"}],
    )

    assert policy["health"]["falseAlarms"] == 2  # seven attempts
    assert policy["health"]["healthyNodeHoursOut"] == 8


@pytest.mark.parametrize("shape", [{}, {"pods": [2, 4]}, {"pods": [2, 4], "gang": True}])
def test_the_modelled_stock_controller_agrees_with_the_engine(tmp_path, shape):
    bugs = [{"share": "20%"}, {"share": "50%", "fails": ["20%", "80%"]}]
    modelled, real = simulate(
        tmp_path,
        nodes=NODES,
        workloads=[{"name": "w", "count": 25, "retries": 3, "bugs": bugs, **shape}],
        policies=[STOCK, {"name": "managed", "settings": {"jobs": {}}}],
    )

    assert modelled["jobs"] == real["jobs"]
    assert modelled["jobs"]["complete"] + modelled["jobs"]["failedByBugs"] == 25
    assert 0 < modelled["jobs"]["complete"] < 25


def test_a_retry_that_avoids_its_node_escapes_the_emptiest_one(tmp_path):
    stock, elsewhere = simulate(
        tmp_path,
        nodes=[{"name": "big", "count": 1, "cpu": 64}, {"name": "small", "count": 1, "cpu": 8}],
        workloads=[{"name": "w", "count": 1, "cpu": 4}],
        faults=[{"nodes": ["big-1"], "at": "0"}],
        policies=[STOCK, {"name": "ours", "settings": {"jobs": {"avoid_failed_nodes": True}}}],
    )

    assert (stock["jobs"]["failedByFaults"], stock["health"]["podsFailed"]) == (1, 7)
    assert (elsewhere["jobs"]["complete"], elsewhere["health"]["podsFailed"]) == (1, 1)


def test_a_fault_under_one_member_loses_the_work_of_the_whole_gang(tmp_path):
    gang = {"name": "g", "count": 1, "gang": True, "pods": 2, "gpus": 8, "retries": 0}
    (policy,) = simulate(
        tmp_path,
        nodes=[{"name": "gpu", "count": 2, "gpus": 8}],
        workloads=[gang | {"runs_for": "5h"}],
        faults=[{"nodes": ["gpu-1"], "at": "1h", "after": "1h"}],
    )

    assert (policy["jobs"]["failedByFaults"], policy["health"]["gpuHoursLost"]) == (1, 32)


def test_a_backlog_runs_as_room_comes_free(tmp_path):
    (policy,) = simulate(
        tmp_path,
        duration="10h30m",
        nodes=[{"name": "gpu", "count": 2, "cpu": 1}],
        workloads=[{"name": "w", "count": 30}],
    )

    assert (policy["jobs"]["complete"], len(policy["unplacedPods"])) == (20, 8)


def test_the_seed_decides_the_draws_and_their_rates_are_those_asked_for(tmp_path):
    workload = HEALTHY | {"runs_for": "6h", "bugs": [{"share": "30%"}]}
    scenario = {"nodes": NODES, "workloads": [workload], "faults": [{"per_day": 20}]}
    one, same, other = (plan_of(tmp_path, n, duration="5d", **scenario) for n in (1, 1, 2))

    assert (one.jobs, one.faults) == (same.jobs, same.faults)
    assert one.jobs != other.jobs and one.faults != other.faults
    assert sum(job.after_ms == 0 for job in one.jobs) == 100  # 400 a day, for a quarter of one
    assert len(one.jobs) == pytest.approx(2100, rel=0.1)
    assert sum(job.bug is not None for job in one.jobs) == pytest.approx(630, rel=0.15)
    assert len(one.faults) == pytest.approx(100, rel=0.3)


def test_placement_starts_a_gang_whole_or_not_at_all(tmp_path):
    gangs = {"name": "g", "count": 3, "gang": True, "pods": 3, "gpus": 8, "retries": 9}
    stock, placed = simulate(
        tmp_path,
        nodes=[{"name": "gpu", "count": 4, "gpus": 8}],
        workloads=[gangs],
        faults=[{"nodes": ["gpu-1", "gpu-2"], "at": "10m", "lasts": "2m", "after": "1s"}],
        policies=[STOCK, {"name": "placed", "settings": {"placement": {"enabled": True}}}],
    )

    assert (stock["series"]["podsWaiting"][1], placed["series"]["podsWaiting"][1]) == (5, 6)
    assert placed["jobs"]["complete"] == 3
