import pytest
from prometheus_client.parser import text_string_to_metric_families

from podledger.deciders.jobs import steps
from podledger.model.decisions import Decision
from podledger.model.views import Ref
from podledger.processor.loop import Processor
from podledger.telemetry import gauges
from podledger.telemetry.gauges import ProcessorMetrics
from podledger.telemetry.meters import Meters
from tests.simulation.ledger import CLUSTER
from tests.unit.telemetry.traced import Traced


@pytest.fixture
def meters():
    return Meters(is_scraped=True, is_pushed=False)


@pytest.fixture
def run(meters):
    traced = Traced(sampled=False)
    traced.metrics = ProcessorMetrics(meters, Processor())
    traced.metrics.restored(traced.fleet)
    traced.listeners.append(traced.metrics.committed)
    return traced


def values(meters, name, **labels):
    families = text_string_to_metric_families(meters.scrape().decode())
    return [
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"podledger_{name}" and labels.items() <= sample.labels.items()
    ]


def decision(decider, action, reason, **facts):
    return Decision(
        at_ms=0,
        decider=decider,
        subject=Ref("Job", "etl", "nightly", "uid"),
        action=action,
        reason=reason,
        message="",
        facts=facts,
        epoch="e",
        event=0,
    )


def test_jobs_in_backoff_follows_waits_deletions_and_syncs(meters, run):
    for line, count in [
        ("job a; job b; job c", 0),
        ("t=5 a#1 fails; b#1 fails; c#1 fails", 3),
        ("t=7 delete a", 2),
        ("t=8 stop", 2),
        ("t=9 delete b", 2),
        ("t=10 start", 1),
        ("t=15 tick", 0),
    ]:
        run.run(line)
        assert values(meters, "jobs_in_backoff") == [count], line
    assert values(meters, "backoffs_total") == [3]


def test_gauges_are_right_after_a_restore_and_go_with_the_partition(meters, run):
    run.run("job a", "t=5 a#1 fails")
    run.metrics.released(run.fleet)
    assert values(meters, "jobs_in_backoff") == values(meters, "synced") == []
    run.metrics.restored(run.fleet)
    assert values(meters, "jobs_in_backoff") == values(meters, "synced") == [1]


def test_a_scrape_reads_no_row(meters, run):
    run.run("job a", "t=5 a#1 fails")
    for kind, table in run.fleet.engines[CLUSTER].context.store.tables.items():
        if kind != "command":
            table.rows = table.get = None
    assert values(meters, "jobs_in_backoff") == [1]


def test_set_aside_objects_are_counted_until_the_next_sync(meters, run, monkeypatch):
    run.run("job a")
    with monkeypatch.context() as patch:
        patch.setattr(steps, "decide", lambda *_: 1 / 0)
        run.run("t=5 a#1 fails")
    assert values(meters, "set_aside_objects", decider="jobs") == [1]
    run.run("resync")
    assert set(values(meters, "set_aside_objects")) == {0}


def test_ages_are_measured_from_the_events(meters, run, monkeypatch):
    world = run.script.world
    monkeypatch.setattr(gauges, "_now_ms", lambda: world.now_ms + 7000)
    assert values(meters, "oldest_outstanding_command_seconds") == [0]
    run.run("next create_pod silent", "job a")
    issued_ago_s = (world.now_ms + 7000 - run.said("create")[0].at_ms) / 1000
    assert values(meters, "outstanding_commands") == [1]
    assert values(meters, "oldest_outstanding_command_seconds") == [issued_ago_s]
    assert values(meters, "lag_seconds") == [7]


def test_reasons_that_the_cluster_supplies_make_no_series(meters):
    made_up = [
        decision("attempts", action, f"Reason{number}")
        for number in range(50)
        for action in ("restart", "node-condition")
    ]
    meters.count_decisions("c", [*made_up, decision("attempts", "end", "Failed")])
    assert sorted(values(meters, "decisions_total")) == [1, 50, 50]
    assert b"Reason" not in meters.scrape()


def test_shadowing_is_counted_by_what_explains_a_difference(meters):
    meters.count_decisions(
        "c",
        [
            decision("shadow", "compare", "Agrees"),
            decision("shadow", "compare", "Differs"),
            decision("shadow", "differ", "Outcome", explained_by=None),
            *[decision("shadow", "differ", "Outcome", explained_by="Batching")] * 2,
        ],
    )
    assert values(meters, "shadow_comparisons_total") == [1, 1]
    assert values(meters, "shadow_differences_total", explained_by="Batching") == [2]
    assert values(meters, "shadow_differences_total", explained_by="Unexplained") == [1]


def test_a_disabled_sdk_still_answers_a_scrape(monkeypatch):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    meters = Meters(is_scraped=True, is_pushed=False)
    meters.begin_cluster("c")
    assert values(meters, "backoffs_total") == [0]
