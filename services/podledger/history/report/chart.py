"""Chooses the attempts that the page's timeline shows, and lays them out by node."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from podledger.model.decisions import Decision
from podledger.model.times import format_time

MOST_BARS = 2500  # of successes, and as many again of the rest
MOST_NODES = 300
MOST_TROUBLES = 1000
MOST_LANES = 24  # on one node; further attempts overlap
AXIS_STEPS = 4
NO_NODE = "(no node)"

Node = tuple[str, str]  # the cluster's name, and its own


class Bar(NamedTuple):
    node: Node
    from_ms: int
    until_ms: int | None
    outcome: str
    title: str


class Chart:
    def __init__(self) -> None:
        self.attempts = 0
        self._open: dict[tuple[str, str], Bar] = {}
        self._successes: deque[Bar] = deque(maxlen=MOST_BARS)
        self._others: deque[Bar] = deque(maxlen=MOST_BARS)
        self._troubles: deque[Bar] = deque(maxlen=MOST_TROUBLES)

    def take(self, cluster: str, decisions: Iterable[Decision]) -> None:
        for decision in decisions:
            if decision.decider != "attempts":
                continue
            if decision.action == "node-condition":
                node = cluster, decision.subject.name
                at_ms: Any = decision.facts["changed_at_ms"] or decision.at_ms
                self._troubles.append(Bar(node, at_ms, at_ms, "Node", decision.message))
            elif decision.action in ("start", "place", "end"):
                self._take_attempt(cluster, decision)

    def _take_attempt(self, cluster: str, decision: Decision) -> None:
        facts: dict[str, Any] = decision.facts
        key, node = (cluster, facts["pod_uid"]), (cluster, facts["node"] or NO_NODE)
        from_ms = facts.get("started_at_ms") or facts["created_at_ms"] or decision.at_ms
        owner = f"{decision.subject.kind} {decision.subject.namespace}/{decision.subject.name}"
        self.attempts += self._open.pop(key, None) is None
        if decision.action != "end":
            title = f"{owner}: Pod {facts['pod']} had not ended"
            self._open[key] = Bar(node, from_ms, None, "Unfinished", title)
            return
        until_ms = max(facts["finished_at_ms"] or decision.at_ms, from_ms)
        bar = Bar(node, from_ms, until_ms, decision.reason, f"{owner}: {decision.message}")
        (self._successes if bar.outcome == "Succeeded" else self._others).append(bar)

    def layout(self, log_end_ms: int) -> dict[str, Any] | None:
        bars = [*self._successes, *self._others, *list(self._open.values())[-MOST_BARS:]]
        if not bars:
            return None
        bars = [bar._replace(until_ms=bar.until_ms or max(log_end_ms, bar.from_ms)) for bar in bars]
        by_node: defaultdict[Node, list[Bar]] = defaultdict(list)
        for bar in sorted(bars):
            by_node[bar.node].append(bar)
        nodes = sorted(sorted(by_node, key=lambda node: -_failures(by_node[node]))[:MOST_NODES])
        scale = _Scale(min(bar.from_ms for bar in bars), max(bar.until_ms or 0 for bar in bars))
        marks = defaultdict(list)
        for trouble in self._troubles:
            if scale.from_ms <= trouble.from_ms <= scale.from_ms + scale.span_ms:
                marks[trouble.node].append(scale.place(trouble, 0))
        return {
            "shown": sum(len(by_node[node]) for node in nodes),
            "axis": scale.axis(),
            "rows": [_row(node, by_node[node], scale) | {"marks": marks[node]} for node in nodes],
        }


class _Scale:
    def __init__(self, from_ms: int, until_ms: int) -> None:
        self.from_ms, self.span_ms = from_ms, max(until_ms - from_ms, 1000)

    def place(self, bar: Bar, lane: int) -> dict[str, Any]:
        until_ms = bar.until_ms or bar.from_ms
        times = dict.fromkeys((format_time(bar.from_ms), format_time(until_ms)))
        return {
            "left": round(100 * (bar.from_ms - self.from_ms) / self.span_ms, 3),
            "width": round(100 * (until_ms - bar.from_ms) / self.span_ms, 3),
            "lane": lane,
            "outcome": bar.outcome,
            "title": f"{bar.title}\n{' to '.join(times)}",
        }

    def axis(self) -> list[str]:
        steps = range(AXIS_STEPS + 1)
        return [format_time(self.from_ms + self.span_ms * step // AXIS_STEPS) for step in steps]


def _failures(bars: list[Bar]) -> int:
    return sum(bar.outcome in ("Failed", "Disrupted") for bar in bars)


def _row(node: Node, bars: list[Bar], scale: _Scale) -> dict[str, Any]:
    busy_until_ms: list[int] = []
    placed: list[dict[str, Any]] = []
    for bar in bars:
        if (
            min(busy_until_ms, default=bar.from_ms) >= bar.from_ms
            and len(busy_until_ms) < MOST_LANES
        ):
            busy_until_ms.append(0)
        free = (lane for lane, at_ms in enumerate(busy_until_ms) if at_ms < bar.from_ms)
        lane = next(free, len(placed) % len(busy_until_ms))
        busy_until_ms[lane] = max(busy_until_ms[lane], bar.until_ms or 0)
        placed.append(scale.place(bar, lane))
    cluster, name = node
    lanes, failures = len(busy_until_ms), _failures(bars)
    return {"cluster": cluster, "node": name, "lanes": lanes, "failures": failures, "bars": placed}
