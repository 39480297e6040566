"""Which trace each decision and command belongs to."""

import asyncio

import pytest
from aiohttp import web

from podledger.connector.observed import ObservedSender
from podledger.deciders.frame.context import Voice
from podledger.deciders.jobs.rows import MOST_UNREPLACED
from podledger.model.commands import Command, ReadJob
from podledger.model.events import Tick
from podledger.model.views import Ref
from podledger.telemetry import active
from podledger.telemetry.spans import SpanId
from tests.simulation.ledger import CLUSTER
from tests.unit.connector.support import Published, new_watcher
from tests.unit.kube.support import mocked
from tests.unit.telemetry.traced import Traced

INDEXED = "completionMode=Indexed"


def line_of(traced, traceparent):
    by_id = {span.id: span for span in traced.spans}
    assert len(by_id) == len(traced.spans), "two spans have one ID"
    line = [by_id[SpanId.parse(traceparent)]]
    while line[0].parent:
        line.insert(0, by_id[line[0].parent])
    return line


def creates(traced):
    return [each for each in traced.commands if each.action.type == "create_pod"]


@pytest.mark.parametrize("kind", ["", INDEXED, f"{INDEXED} backoffLimitPerIndex=3"])
@pytest.mark.parametrize("meanwhile", ["t=8 a#2 restarts", "t=8 restart", "t=8 a#2 succeeds"])
def test_the_replacement_is_in_the_trace_of_the_failure(kind, meanwhile):
    traced = Traced()
    traced.run(f"job a completions=2 parallelism=2 {kind}", "t=5 a#1 fails", meanwhile, "t=20 tick")
    (failure,) = traced.said("note-failure")
    line = line_of(traced, creates(traced)[2].trace)
    assert [span.name for span in line] == ["watch Pod", "decide", "backoff", "decide"]
    assert line[0].id.traceparent == failure.trace
    assert line[0].attributes["k8s.pod.name"] == failure.facts["pod"]
    waited_ms = failure.facts["finished_at_ms"], traced.said("create")[2].at_ms
    assert (line[2].start_ns // 10**6, line[2].end_ns // 10**6) == waited_ms


def test_each_of_several_failures_leads_to_the_replacement_of_its_own_index():
    traced = Traced()
    traced.run(f"job a completions=3 parallelism=3 {INDEXED}")
    traced.run("t=5 a#3 fails", "t=7 a#1 fails", "t=60 tick")
    failures = {each.facts["index"]: each.trace for each in traced.said("note-failure")}
    assert {each.facts["index"]: each.trace for each in traced.said("create")[3:]} == failures
    assert len(set(failures.values())) == 2


def test_a_trace_ends_with_the_replacement():
    traced = Traced()
    traced.run("job a completions=9", "t=5 a#1 fails", "t=15 tick")
    trace = SpanId.parse(traced.said("note-failure")[0].trace).trace
    before = len(traced.spans)
    traced.run("t=20 edit a parallelism=3", "t=25 a#2 succeeds", "t=30 a#3 fails", "t=99 tick")
    assert len(creates(traced)) > 4
    assert trace not in {span.id.trace for span in traced.spans[before:]}


def test_a_timer_set_by_a_timer_has_no_trace(monkeypatch):
    traced = Traced()
    engine = traced.fleet.engines[CLUSTER]
    context, traces = engine.context, []

    def again(key):
        traces.append(context.trace)
        Voice(context, "jobs").wake(key, context.clock.now_ms + 1)

    monkeypatch.setattr(engine.deciders["jobs"], "timer_fired", again)
    context.timers.set("jobs", "periodic", context.clock.now_ms + 1, SpanId(1, 1).traceparent)
    for _ in range(2):
        clock = context.clock
        engine.apply(
            Tick(epoch=context.terms.epoch, number=clock.event + 1, at_ms=clock.now_ms + 1)
        )
    assert traces == [SpanId(1, 1).traceparent, None]


def test_a_job_remembers_a_bounded_number_of_traces():
    traced, count = Traced(), MOST_UNREPLACED + 3
    traced.run(f"job a completions={count} parallelism={count} backoffLimit=99")
    traced.run("t=5 " + "; ".join(f"a#{number + 1} fails" for number in range(count)))
    (row,) = traced.fleet.engines[CLUSTER].context.store.tables["jobs.job"].rows.values()
    earliest = [each.trace for each in traced.said("note-failure")][:MOST_UNREPLACED]
    assert [each.trace for each in row.unreplaced] == earliest


def test_what_is_not_sampled_carries_nothing():
    traced = Traced(sampled=False)
    traced.run("job a", "t=5 a#1 fails", "t=15 tick")
    assert len(creates(traced)) == 2
    assert traced.spans == []
    assert {each.trace for each in traced.commands + traced.decisions} == {None}


def test_a_sync_is_one_trace_however_many_objects_it_lists():
    traced = Traced()
    traced.run("job a completions=5 parallelism=5")
    traced.spans.clear()
    traced.run("resync")
    assert [span.name for span in traced.spans if span.parent is None] == ["sync"]


@pytest.mark.parametrize("text", ["", "junk", f"00-{'0' * 32}-{'1' * 16}-01", "00-1-1-01\r\nX: y"])
def test_a_malformed_traceparent_is_no_trace(text):
    assert SpanId.parse(text) is None


async def test_the_api_server_gets_the_traceparent_and_its_words_reach_no_span(
    tmp_path, monkeypatch
):
    headers, tracer = [], Traced()
    tracer.spans.clear()
    monkeypatch.setattr(active, "tracer", tracer)

    async def refuse(request):
        headers.append(request.headers["traceparent"])
        return web.json_response({"message": "env PASSWORD=hunter2 is banned"}, status=403)

    command = Command(
        epoch="e",
        id=1,
        decider="jobs",
        subject=Ref("Job", "etl", "a", "uid"),
        action=ReadJob(),
        deadline_ms=0,
        trace=SpanId(7, 8).traceparent,
    )
    async with mocked(tmp_path, refuse) as client:
        sender = ObservedSender(client, new_watcher(Published()), command, lambda: None)
        result = await asyncio.create_task(sender.perform())
    request, whole = tracer.spans
    assert headers == [request.id.traceparent]
    assert (request.parent, whole.parent) == (whole.id, SpanId(7, 8))
    assert (request.error, whole.error) == ("403", "Denied")
    assert "hunter2" in result.message and "hunter2" not in repr(tracer.spans)
