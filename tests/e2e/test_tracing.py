"""Real OTLP from real processes."""

import json

import pytest
from aiokafka import AIOKafkaConsumer

from podledger.testing.waits import until
from tests.unit.telemetry.collector import Collector

SECRET = "hunter2-in-the-template"
POD = {
    "containers": [{"name": "main", "image": "busybox", "env": [{"name": "A", "value": SECRET}]}]
}


def otel(collector, service):
    return {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_SERVICE_NAME": service,
        "OTEL_METRIC_EXPORT_INTERVAL": "1000",
    }


def ancestry(collector, span):
    """From the root down to the span, or None while one of them has yet to arrive."""
    by_id, line = {each.id: each for each in collector.spans}, [span]
    while line[0].parent:
        if line[0].parent not in by_id:
            return None
        line.insert(0, by_id[line[0].parent])
    return line


async def first_header_trace(broker, topic):
    consumer = AIOKafkaConsumer(
        topic, bootstrap_servers=broker.address, auto_offset_reset="earliest"
    )
    async with consumer:
        while True:
            if traceparent := dict((await consumer.getone()).headers).get("traceparent"):
                return traceparent.decode().split("-")[1]


@pytest.mark.long
async def test_one_trace_follows_a_failure_across_processes_and_their_deaths(
    controllers, broker, kafka_flags, scope, jobs, kubelet
):
    with Collector() as collector:
        connector = controllers(
            *(*kafka_flags, *scope, "--role", "connector", "--set", "jobs.backoff.base=20s"),
            env=otel(collector, "connector"),
        )
        processor = controllers(
            *kafka_flags, "--role", "processor", env=otel(collector, "processor")
        )
        processor.start()
        await connector.start().watching()
        await jobs.create("nightly", parallelism=2, completions=2, pod=POD)
        doomed, other = await jobs.live_pods("nightly", 2)
        await kubelet.finish(doomed, exit_code=1)

        def the_wait():
            waits = (span for span in collector.spans if "jobs wait" in span.events)
            return next((ancestry(collector, span) for span in waits), None)

        root, _ = await until(the_wait)
        await kubelet.start(other)  # moves the Job's timer, under another trace
        await jobs.when("nightly", lambda job: job["status"].get("ready") == 1)
        first_log = processor.log
        for process in (connector, processor):
            process.kill()
        assert len(await jobs.pods("nightly")) == 2, "the backoff ended before the kill"
        for process in (connector, processor):
            process.start()
        live = await jobs.live_pods("nightly", 2, timeout=120)

        def the_create():
            posts = collector.named("POST", root.trace)
            return posts and ancestry(collector, posts[0])

        line = await until(the_create)
        await until(lambda: {"podledger.lag", "podledger.reaction"} <= collector.metrics)
        (result,) = await until(
            lambda: [span for span in collector.named("result") if span.links == [line[-2].id]]
        )
        assert (await connector.stop(), await processor.stop()) == (0, 0)

    assert [(span.name, span.resource["service.name"]) for span in line] == [
        ("watch Pod", "connector"),
        ("decide", "processor"),
        ("backoff", "processor"),
        ("decide", "processor"),
        ("create_pod", "connector"),
        ("POST", "connector"),
    ]
    _, noted, backoff, decided, create, post = line
    assert root.attributes["k8s.pod.name"] == doomed["metadata"]["name"]
    assert backoff.end_ms - backoff.start_ms >= 20_000
    assert noted.attributes["podledger.event.epoch"] != decided.attributes["podledger.event.epoch"]
    names = {pod["metadata"]["name"] for pod in live} - {other["metadata"]["name"]}
    assert names == {create.attributes["k8s.pod.name"]}
    assert post.attributes["http.response.status_code"] == 201

    assert result.trace != root.trace, "what follows from the create is a trace of its own"
    assert not any(SECRET.encode() in body for _, body in collector.requests)
    entries = map(json.loads, first_log.splitlines())
    assert [each["trace_id"] for each in entries if each.get("action") == "wait"] == [root.trace]
    prefix = kafka_flags[-1].partition("=")[2]
    for stream in ("events", "commands"):
        assert await first_header_trace(broker, f"{prefix}-{stream}") in {
            span.trace for span in collector.spans
        }


async def test_a_collector_that_hangs_holds_up_neither_jobs_nor_the_exit(
    controllers, scope, jobs, kubelet
):
    with Collector(status=None) as collector:
        # Whatever waited for the collector would wait for longer than this test does.
        patient = {"OTEL_EXPORTER_OTLP_TIMEOUT": "3600", "OTEL_BSP_SCHEDULE_DELAY": "10"}
        small = {"OTEL_BSP_MAX_QUEUE_SIZE": "4", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "4"}
        controller = controllers(*scope, env=otel(collector, "all") | patient | small)
        await controller.start().watching()
        await until(lambda: collector.requests)
        async with kubelet.playing(lambda pod: (0, 0)):
            await jobs.create("busy", parallelism=5, completions=10)
            await jobs.reaches("busy", "Complete")
        assert await controller.stop() == 0
    assert controller.log.count("OpenTelemetry has trouble") == 1
