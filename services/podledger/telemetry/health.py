"""The gauges of node health."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from podledger.deciders.frame.context import Context
from podledger.telemetry.meters import Meters, Reading

STATES = ("Reported", "Tainted", "Held")


def add_health_gauges(
    meters: Meters, contexts: Callable[[], Iterable[tuple[str, Context]]]
) -> None:
    def counts() -> Iterator[tuple[str, Counter[str]]]:
        for cluster, context in contexts():
            rows = list(context.store.tables["health.suspicion"].rows.values())
            yield cluster, Counter(row.state for row in rows)

    def suspects() -> Iterator[Reading]:
        for cluster, count in counts():
            for state in STATES:
                yield count[state], {"cluster": cluster, "state": state.lower()}

    def capped() -> Iterator[Reading]:
        return ((min(count["Held"], 1), {"cluster": cluster}) for cluster, count in counts())

    meters.add_gauge("suspect_nodes", "", "Nodes that fail too many of their pods", suspects)
    meters.add_gauge("health_capped", "", "1 while the cap keeps a suspect node untainted", capped)
