"""An OTLP/HTTP receiver on loopback."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


@dataclass
class Received:
    name: str
    trace: str
    id: str
    parent: str
    start_ms: int
    end_ms: int
    attributes: dict
    resource: dict
    events: list
    links: list
    error: str


class Collector:
    """Answers with `status`, or never if that is None."""

    def __init__(self, status=200):
        self.spans, self.metrics, self.requests = [], set(), []
        self._closing = threading.Event()
        collector = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                collector._take(self.path, self.headers, body)
                if status is None:
                    collector._closing.wait()
                    return
                self.send_response(status)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def named(self, name, trace=None):
        return [each for each in self.spans if each.name == name and trace in (None, each.trace)]

    def _take(self, path, headers, body):
        if path == "/v1/metrics":
            for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics:
                for scope in resource.scope_metrics:
                    self.metrics |= {metric.name for metric in scope.metrics}
        else:
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                for scope in resource.scope_spans:
                    self.spans += [_read(span, resource.resource) for span in scope.spans]
        self.requests.append((headers, body))


def _read(span, resource):
    return Received(
        span.name,
        span.trace_id.hex(),
        span.span_id.hex(),
        span.parent_span_id.hex(),
        span.start_time_unix_nano // 10**6,
        span.end_time_unix_nano // 10**6,
        _plain(span.attributes),
        _plain(resource.attributes),
        [event.name for event in span.events],
        [link.span_id.hex() for link in span.links],
        span.status.message,
    )


def _plain(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}
