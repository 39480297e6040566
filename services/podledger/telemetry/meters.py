"""The counters and the histogram, and the two ways out: a Prometheus scrape and OTLP."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.metrics import Counter as CounterInstrument
from opentelemetry.metrics import Observation
from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from prometheus_client import CollectorRegistry, generate_latest

from podledger.model.commands import Command
from podledger.model.decisions import Decision
from podledger.model.events import Result
from podledger.telemetry import sdk

Reading = tuple[float, Mapping[str, str]]  # a value and its labels

REACTION_BUCKETS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
BACKOFF_REASONS = ("Backoff", "IndexBackoff")
# Reasons that are constants of ours. Others come from the cluster, and could be any text.
DECIDERS_WITH_OWN_REASONS = frozenset(
    {"engine", "health", "jobs", "shadow", "findings", "kubeflow", "placement"}
)
ACTIONS_WITH_OWN_REASONS = frozenset({("attempts", "end")}) | {
    ("maintenance", action) for action in ("wait", "give-back", "halt", "warn", "repair")
}


class Meters:
    def __init__(self, *, is_scraped: bool, is_pushed: bool) -> None:
        self._registry = CollectorRegistry()
        readers: list[MetricReader] = []
        if is_scraped:
            readers.append(
                PrometheusMetricReader(scope_info_enabled=False, registry=self._registry)
            )
        if is_pushed:
            readers.append(PeriodicExportingMetricReader(sdk.otlp_exporter("metrics")))
        with _never_disabled():
            provider = MeterProvider(
                readers, sdk.resource(), AlwaysOffExemplarFilter(), shutdown_on_exit=False
            )
        self.close = provider.shutdown
        self._meter = provider.get_meter(sdk.SCOPE)
        self._decisions = self._counter("decisions", "Decisions committed")
        self._backoffs = self._counter("backoffs", "Backoff waits begun")
        self._comparisons = self._counter("shadow.comparisons", "Shadowed Jobs compared")
        self._differences = self._counter("shadow.differences", "Differences in shadowed Jobs")
        self._commands = self._counter("commands", "Commands ended")
        self._reactions = self._meter.create_histogram(
            "podledger.reaction",
            "s",
            "From an event to the first API call of a command that it caused",
            explicit_bucket_boundaries_advisory=REACTION_BUCKETS_S,
        )

    def scrape(self) -> bytes:
        return generate_latest(self._registry)

    def add_gauge(
        self, name: str, unit: str, description: str, read: Callable[[], Iterable[Reading]]
    ) -> None:
        """`read` may be called on another thread: it must copy a dict before it loops over it."""
        self._meter.create_observable_gauge(
            f"podledger.{name}",
            [lambda _: [Observation(value, labels) for value, labels in read()]],
            unit,
            description,
        )

    def begin_cluster(self, cluster: str) -> None:
        """A series that first appears at 1 shows no increase."""
        self._backoffs.add(0, {"cluster": cluster})
        for result in ("Agrees", "Differs"):
            self._comparisons.add(0, {"cluster": cluster, "result": result})

    def count_decisions(self, cluster: str, decisions: Iterable[Decision]) -> None:
        """Tallies first, since the SDK takes far longer over each addition than a dict does."""
        tally = Counter(
            (each.decider, each.action, each.reason, each.facts.get("explained_by"))
            for each in decisions
        )
        place = {"cluster": cluster}
        for (decider, action, reason, cause), count in tally.items():
            if not (
                decider in DECIDERS_WITH_OWN_REASONS
                or (decider, action) in ACTIONS_WITH_OWN_REASONS
            ):
                reason = ""
            labels = {"decider": decider, "action": action, "reason": reason}
            self._decisions.add(count, place | labels)
            if (decider, action) == ("jobs", "wait") and reason in BACKOFF_REASONS:
                self._backoffs.add(count, place)
            elif (decider, action) == ("shadow", "compare"):
                self._comparisons.add(count, place | {"result": reason})
            elif (decider, action) == ("shadow", "differ"):
                labels = {"reason": reason, "explained_by": str(cause or "Unexplained")}
                self._differences.add(count, place | labels)

    def count_command(self, cluster: str, command: Command, result: Result) -> None:
        labels = {
            "cluster": cluster,
            "decider": command.decider,
            "action": command.action.type,
            "outcome": result.outcome,
            "reason": result.refusal or "",
        }
        self._commands.add(1, labels)

    def time_reaction(self, cluster: str, command: Command, took_ms: int) -> None:
        labels = {"cluster": cluster, "decider": command.decider, "action": command.action.type}
        self._reactions.record(max(0, took_ms) / 1000, labels)

    def _counter(self, name: str, description: str) -> CounterInstrument:
        return self._meter.create_counter(f"podledger.{name}", description=description)


@contextmanager
def _never_disabled() -> Iterator[None]:
    """OTEL_SDK_DISABLED stops what is sent. It must not empty a /metrics that --listen asks for."""
    value = os.environ.pop("OTEL_SDK_DISABLED", None)
    try:
        yield
    finally:
        if value is not None:
            os.environ["OTEL_SDK_DISABLED"] = value
