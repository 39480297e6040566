"""Where traces begin: at each change that the connector sees, and at each sync."""

from __future__ import annotations

import random
import time
from collections import deque

from podledger.model.decisions import Fact
from podledger.model.events import Event
from podledger.model.views import View
from podledger.telemetry.spans import Span, SpanId, Tracer, describe_object


class EventSpans:
    """Of one epoch. A span lasts until the bus has its event."""

    def __init__(self, tracer: Tracer, cluster: str) -> None:
        self._tracer, self._cluster = tracer, cluster
        self._sync_began_ns = time.time_ns()
        self._is_synced = False
        self._waiting: deque[tuple[int, Span]] = deque()  # with the number of the event

    def begin(self, event: Event, cause: str | None) -> str | None:
        """The event's traceparent, if it gets one.

        A command's result begins a new trace, linked to its `cause`. If it went on with that one,
        every later consequence would too, and the trace would last as long as the workload.
        """
        self._is_synced |= event.type == "synced"
        if not self._is_synced or event.type == "tick":
            return None
        trace = random.getrandbits(128) or 1
        if not self._tracer.samples(trace):
            return None
        view: View | None = getattr(event, "view", None)
        name = "sync" if event.type == "synced" else event.type
        span = Span(
            name=f"watch {view.kind}" if view and name != "result" else name,
            kind="PRODUCER",
            id=SpanId(trace, 0).child(),
            parent=None,
            start_ns=self._sync_began_ns if name == "sync" else time.time_ns(),
            end_ns=0,
            attributes={
                "k8s.cluster.name": self._cluster,
                "podledger.event.type": event.type,
                **(_describe(view) if view else {}),
            },
            link=SpanId.parse(cause),
        )
        self._waiting.append((event.number, span))
        return span.id.traceparent

    def appended(self, last_number: int) -> None:
        while self._waiting and self._waiting[0][0] <= last_number:
            _, span = self._waiting.popleft()
            span.end_ns = time.time_ns()
            self._tracer.report(span)


def _describe(view: View) -> dict[str, Fact]:
    attributes = describe_object(view.ref)
    if view.kind == "Pod":
        attributes |= {"k8s.node.name": view.node, "k8s.pod.status.phase": view.phase}
        if view.job_uid and view.owner:
            attributes["k8s.job.name"] = view.owner.name
    return attributes
