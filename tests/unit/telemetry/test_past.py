import pytest

from podledger.errors import Failure
from podledger.telemetry import past, past_sender, past_workloads
from tests.simulation.server import START_MS
from tests.unit.telemetry.collector import Collector
from tests.unit.telemetry.traced import Traced


@pytest.fixture(scope="module")
def history():
    traced = Traced(sampled=False)
    traced.run("job a backoffLimit=1; job b; job c", "t=5 a#1 fails exit=3", "t=7 b#1 succeeds")
    traced.run("t=20 a#2 fails", "t=30 delete b")
    return traced.decisions


def outline(collector, name):
    (root,) = (span for span in collector.spans if span.attributes.get("k8s.job.name") == name)
    children = [span for span in collector.spans if span.trace == root.trace and span is not root]
    assert {span.parent for span in children} == {root.id} and not root.parent
    return [
        (
            span.name.split()[0],
            (span.start_ms - START_MS) // 1000,
            (span.end_ms - START_MS) // 1000,
            span.error,
        )
        for span in [root, *children]
    ]


def test_each_workload_is_one_trace_with_its_original_times(collector, history):
    assert past.is_wanted()
    assert past.export_workloads("c", iter(history)) == 3
    assert outline(collector, "a") == [
        ("Job", 0, 20, "BackoffLimitExceeded"),
        ("attempt", 0, 5, "Failed"),
        ("wait", 5, 15, ""),
        ("attempt", 15, 20, "Failed"),
    ]
    assert outline(collector, "b") == [("Job", 0, 7, ""), ("attempt", 0, 7, "")]
    assert outline(collector, "c") == [("Job", 0, 30, ""), ("attempt", 0, 30, "")]
    assert collector.named("attempt")[0].attributes["podledger.exit_code"] == 3


def test_the_same_history_gives_the_same_ids_and_another_cluster_others(collector, history):
    def ids(cluster):
        collector.spans.clear()
        past.export_workloads(cluster, history)
        return {(span.trace, span.id) for span in collector.spans}

    first = ids("c")
    assert first == ids("c") and first.isdisjoint(ids("d"))


def test_spans_and_idle_workloads_leave_before_the_history_ends(collector, history, monkeypatch):
    monkeypatch.setattr(past_sender, "BATCH_SPANS", 1)
    monkeypatch.setattr(past_workloads, "MOST_IDLE", 1)

    def stream():
        yield from history
        assert collector.named("attempt") and any(not span.parent for span in collector.spans)

    past.export_workloads("c", stream())


def test_the_sampler_applies(collector, history, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "always_off")
    assert (past.export_workloads("c", history), collector.spans) == (0, [])


def test_a_collector_that_refuses_is_tried_once_and_reported_last(history, monkeypatch):
    monkeypatch.setattr(past_sender, "BATCH_SPANS", 1)
    decisions = iter(history)
    with Collector(status=401) as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        with pytest.raises(Failure, match=r"did not take the traces.*401"):
            past.export_workloads("c", decisions)
    assert (len(collector.requests), list(decisions)) == (1, [])
