"""The standard OTEL_* variables."""

import random
import subprocess
import sys

import pytest
from structlog.testing import capture_logs

from podledger.errors import BadInput
from podledger.telemetry import active, lifetime, wishes
from podledger.telemetry.lifetime import telemetry
from podledger.telemetry.spans import Span, SpanId
from tests.unit.telemetry.collector import Collector

ENDPOINT = {"EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1"}  # only where nothing is sent


@pytest.fixture
def given(monkeypatch):
    monkeypatch.setattr(lifetime, "LAST_SEND_S", 60)
    monkeypatch.setattr(lifetime, "LAST_SEND_IN_TROUBLE_S", 60)

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"OTEL_{name}", value)

    return set_variables


def report_one():
    span = Span(name="x", id=SpanId(1, 2), parent=None, start_ns=1, end_ns=2, attributes={})
    active.tracer.report(span)


@pytest.mark.parametrize(
    ("variables", "traces", "metrics"),
    [
        ({}, set(), set()),
        ({"SERVICE_NAME": "x", "EXPORTER_OTLP_ENDPOINT": " "}, set(), set()),
        (ENDPOINT, {"otlp"}, {"otlp"}),
        ({"EXPORTER_OTLP_TRACES_ENDPOINT": "http://127.0.0.1:1"}, {"otlp"}, set()),
        ({"TRACES_EXPORTER": "OTLP, console"}, {"otlp", "console"}, set()),
        (ENDPOINT | {"TRACES_EXPORTER": "none"}, set(), {"otlp"}),
        (ENDPOINT | {"METRICS_EXPORTER": "prometheus"}, {"otlp"}, {"prometheus"}),
        (ENDPOINT | {"SDK_DISABLED": "True"}, set(), set()),
    ],
)
def test_what_is_asked_for(given, variables, traces, metrics):
    given(**variables)
    assert (wishes.exporters("traces"), wishes.exporters("metrics")) == (traces, metrics)


def test_with_no_variable_the_sdk_is_not_imported():
    program = """if True:
        import sys, podledger.runner, podledger.telemetry.past as past
        from podledger.telemetry import active, lifetime
        with lifetime.telemetry(is_scraped=False):
            assert not (past.is_wanted() or active.tracer or active.meters)
        print([name for name in sys.modules if name.startswith(("opentelemetry", "prometheus"))])
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_headers_and_the_resource_are_sent(collector, given):
    given(EXPORTER_OTLP_HEADERS="x-key=abc", RESOURCE_ATTRIBUTES="team=ml,service.name=ledger")
    with telemetry(is_scraped=False):
        report_one()
    assert collector.requests[0][0]["x-key"] == "abc"
    assert collector.spans[0].resource.items() >= {"team": "ml", "service.name": "ledger"}.items()


def test_the_sampler_decides_once_where_a_trace_begins(collector, given):
    given(TRACES_SAMPLER="traceidratio", TRACES_SAMPLER_ARG="0.1")
    ids = random.Random(1)
    with telemetry(is_scraped=False):
        assert 60 < sum(active.tracer.samples(ids.getrandbits(128)) for _ in range(1000)) < 140
    given(TRACES_SAMPLER="always_off")
    with telemetry(is_scraped=False):
        report_one()
    assert [span.resource["service.name"] for span in collector.spans] == ["podledger"]


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({"TRACES_EXPORTER": "zipkin"}, "OTEL_TRACES_EXPORTER: 'zipkin' is not one of"),
        ({"EXPORTER_OTLP_PROTOCOL": "http/json"}, "OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json'"),
        ({"EXPORTER_OTLP_TRACES_ENDPOINT": "localhost:4318"}, "TRACES_ENDPOINT must be a URL"),
        ({"EXPORTER_OTLP_PROTOCOL": "grpc"}, r"pip install '\.\[grpc\]'"),
        ({"BSP_MAX_QUEUE_SIZE": "-1"}, "variables cannot be used: max_queue_size"),
    ],
)
def test_a_bad_variable_is_named(collector, given, monkeypatch, variables, complaint):
    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.grpc.trace_exporter", None)
    given(**variables)
    with pytest.raises(BadInput, match=complaint), telemetry(is_scraped=False):
        pass


def test_trouble_is_logged_once_and_without_credentials(given):
    with Collector(status=401) as collector, capture_logs() as logs:
        given(
            EXPORTER_OTLP_TRACES_ENDPOINT=f"{collector.url}/v1/traces?key=hunter2",
            EXPORTER_OTLP_HEADERS="Authorization: Bearer hunter2",
            BSP_MAX_EXPORT_BATCH_SIZE="1",
        )
        with telemetry(is_scraped=False):
            for _ in range(20):
                report_one()
    assert len(collector.requests) == 20
    header, refusal = (entry["why"] for entry in logs)
    assert "OTEL_EXPORTER_OTLP_HEADERS" in header and "401" in refusal
    assert "hunter2" not in repr(logs)
