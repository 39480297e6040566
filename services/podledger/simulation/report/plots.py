"""Lays out the page's plots. Places are percentages of a plot's width and height."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from podledger.model.times import format_time
from podledger.simulation.report.summary import Entry
from podledger.simulation.report.wording import at_ms

MOST_NODES, MOST_BARS_A_NODE = 60, 200
TITLES = {
    "jobsFailedByFaults": "Jobs failed by node faults, so far",
    "podsFailedByFaults": "Pods failed by node faults, so far",
    "faultyNodesInService": "Faulty nodes that take pods",
    "healthyNodesOut": "Healthy nodes held out as faulty",
    "requestsDone": "Maintenance requests done",
    "podsEvicted": "Pods evicted, so far",
    "podsWaiting": "Pods waiting for a node",
}


class Plot(NamedTuple):
    title: str
    top: int
    lines: list[str]  # the points of each policy


class Bar(NamedTuple):
    kind: str
    left: float
    width: float
    title: str


class Timeline(NamedTuple):
    policy: str
    rows: list[tuple[str, list[Bar]]]
    nodes: int


def axis(summary: Entry) -> list[str]:
    start_ms, end_ms = at_ms(summary["from"]), at_ms(summary["until"])
    return [format_time(start_ms + (end_ms - start_ms) * step // 4) for step in range(5)]


def plots(summary: Entry) -> Iterator[Plot]:
    for key, title in TITLES.items():
        series = [policy["series"][key] for policy in summary["policies"]]
        if most := max(map(max, series)):
            top = _round_up(most)
            yield Plot(title, top, [_points(values, top) for values in series])


def _round_up(most: int) -> int:
    """To a round number whose half is whole."""
    unit: int = 10 ** (len(str(most)) - 1)
    return next(top for n in (1, 2, 3, 4, 6, 8, 10) if (top := n * unit) >= most and top % 2 == 0)


def _points(values: list[int], top: int) -> str:
    steps = len(values) - 1
    return " ".join(
        f"{100 * step / steps:.2f},{100 - 100 * value / top:.1f}"
        for step, value in enumerate(values)
    )


def timelines(summary: Entry) -> Iterator[Timeline]:
    start_ms, end_ms = at_ms(summary["from"]), at_ms(summary["until"])

    def place(time: str | None) -> float:
        return round(100 * (at_ms(time) - start_ms) / (end_ms - start_ms), 2) if time else 100

    for policy in summary["policies"]:
        rows: defaultdict[str, list[Bar]] = defaultdict(list)
        for node, kind, since, until, what in _spans(policy):
            width = round(place(until) - place(since), 2)
            rows[node].append(Bar(kind, place(since), width, f"{since}: {what}"))
        shown = [(node, bars[:MOST_BARS_A_NODE]) for node, bars in rows.items()][:MOST_NODES]
        if shown:
            yield Timeline(policy["name"], shown, len(rows))


def _spans(policy: Entry) -> Iterator[tuple[str, str, str, str | None, str]]:
    for fault in policy["faults"]:
        what = f"fails {fault['fails']:.0%} of its pods, {fault['podsFailed']:,} in all"
        yield fault["node"], "Faulty", fault["from"], fault["until"], what
    started = (each for each in policy["requests"] if each["startedAt"])
    for request in sorted(started, key=lambda each: each["startedAt"]):
        node, ready_at = request["node"], request["readyAt"]
        yield node, "Draining", request["startedAt"], ready_at, request["waitsFor"] or "draining"
        if ready_at:
            yield node, "Maintained", ready_at, request["doneAt"], "with the requestor"
    for outage in policy["outages"]:
        yield outage["node"], "Out", outage["from"], outage["until"], "held out as faulty"
    for alarm in policy["alarms"]:
        kind = "Alarm" if alarm["faulty"] else "Alarm False"
        yield alarm["node"], kind, alarm["at"], alarm["at"], alarm["message"]
