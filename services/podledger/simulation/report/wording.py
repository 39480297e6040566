"""The tables and sentences that the terminal and the page share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from podledger.model.durations import format_duration
from podledger.model.times import parse_time_ms
from podledger.simulation.report.summary import Entry

Figure = tuple[str, Callable[[Entry], Any]]


class Table(NamedTuple):
    title: str
    headings: tuple[str, ...]
    rows: list[tuple[str, ...]]


JOB_FIGURES: tuple[Figure, ...] = (
    ("Jobs submitted", lambda policy: policy["jobs"]["submitted"]),
    ("  complete", lambda policy: policy["jobs"]["complete"]),
    ("  failed by node faults", lambda policy: policy["jobs"]["failedByFaults"]),
    ("  failed by their own bugs", lambda policy: policy["jobs"]["failedByBugs"]),
    ("  failed by evictions", lambda policy: policy["jobs"]["failedByEvictions"]),
    ("  unfinished", lambda policy: policy["jobs"]["unfinished"]),
)
FAULT_FIGURES: tuple[Figure, ...] = (
    ("Faults", lambda policy: policy["health"]["faults"]),
    ("  that failed a pod", lambda policy: policy["health"]["faultsThatFailedPods"]),
    ("  found", lambda policy: policy["health"]["faultsFound"]),
    ("  median time to find", lambda policy: _span(policy["health"]["medianSecondsToFind"])),
    ("  pods failed", lambda policy: policy["health"]["podsFailed"]),
    ("  GPU-hours lost", lambda policy: policy["health"]["gpuHoursLost"]),
)
ALARM_FIGURES: tuple[Figure, ...] = (
    ("Alarms", lambda policy: policy["health"]["alarms"]),
    ("  false", lambda policy: policy["health"]["falseAlarms"]),
    ("  healthy node-hours out", lambda policy: policy["health"]["healthyNodeHoursOut"]),
)


def comparison(summary: Entry) -> Table:
    policies = summary["policies"]
    first = policies[0]
    has_jobs, has_alarms = first["jobs"]["submitted"], any(each["alarms"] for each in policies)
    figures = [
        *(JOB_FIGURES if has_jobs else ()),
        *(FAULT_FIGURES if first["faults"] else ()),
        *(ALARM_FIGURES if has_jobs or has_alarms else ()),
        *(_maintenance_figures(summary) if first["requests"] else ()),
        ("Pods with no node at the end", lambda policy: len(policy["unplacedPods"])),
    ]
    rows = [(title, *(_cell(of(policy)) for policy in policies)) for title, of in figures]
    return Table("Policies", ("", *(policy["name"] for policy in policies)), rows)


def _maintenance_figures(summary: Entry) -> tuple[Figure, ...]:
    def took(policy: Entry) -> str | None:
        done_at = policy["maintenance"]["doneAt"]
        return _span((at_ms(done_at) - at_ms(summary["from"])) // 1000) if done_at else None

    def windows(policy: Entry) -> int | None:
        used = policy["maintenance"]["windows"]
        return None if used is None else len(used)

    return (
        ("Maintenance requests", lambda policy: policy["maintenance"]["requests"]),
        ("  done", lambda policy: policy["maintenance"]["done"]),
        ("  all done after", took),
        ("  windows used", windows),
        ("  pods evicted", lambda policy: policy["maintenance"]["podsEvicted"]),
        ("  GPU-hours lost", lambda policy: policy["maintenance"]["gpuHoursLost"]),
    )


def details(summary: Entry) -> Iterator[Table]:
    """Those that have rows."""
    policies = summary["policies"]
    names = tuple(policy["name"] for policy in policies)
    tables = (
        Table("Windows", ("policy", "window opens", "nodes started"), _rows(policies, _windows)),
        Table("Evictions", ("pods evicted from", *names), _evictions(policies)),
        Table("Not done", ("policy", "node", "phase", "not done because"), _rows(policies, _stuck)),
        Table("Unplaced", ("policy", "pod with no node at the end"), _rows(policies, _unplaced)),
    )
    return (table for table in tables if table.rows)


def sentences(summary: Entry) -> list[str]:
    nodes = f"{summary['nodes']:,} node{'s' * (summary['nodes'] != 1)}"
    return [
        f"A simulation of {nodes} from {summary['from']} to {summary['until']}, "
        f"with seed {summary['seed']}.",
        *summary["notes"],
    ]


def at_ms(time: str) -> int:
    return parse_time_ms(time) or 0


def _rows(
    policies: list[Entry], rows_of: Callable[[Entry], list[tuple[str, ...]]]
) -> list[tuple[str, ...]]:
    """Each policy's first row, then each one's second: a table cut short still shows them all."""
    ranked = (
        (rank, position, (policy["name"], *row))
        for position, policy in enumerate(policies)
        for rank, row in enumerate(rows_of(policy))
    )
    return [row for _, _, row in sorted(ranked)]


def _windows(policy: Entry) -> list[tuple[str, ...]]:
    return [
        (each["opensAt"], _cell(each["nodes"])) for each in policy["maintenance"]["windows"] or ()
    ]


def _stuck(policy: Entry) -> list[tuple[str, ...]]:
    """Those that have started come first, since the rest wait for their slots."""
    unfinished = [each for each in policy["requests"] if not each["doneAt"]]
    unfinished.sort(key=lambda each: each["startedAt"] is None)
    return [
        (each["node"], each["phase"], each["waitsFor"] or "time ran out") for each in unfinished
    ]


def _unplaced(policy: Entry) -> list[tuple[str, ...]]:
    return [(pod,) for pod in policy["unplacedPods"]] if policy["requests"] else []


def _evictions(policies: list[Entry]) -> list[tuple[str, ...]]:
    counts = [Counter(map(_workload, policy["evictions"])) for policy in policies]
    totals = sum(counts, Counter[str]())
    workloads = sorted(totals, key=lambda name: (-totals[name], name))
    return [(name, *(_cell(each[name]) for each in counts)) for name in workloads]


def _workload(eviction: Entry) -> str:
    return f"{eviction['namespace']}/{eviction['owner'] or 'Pod/' + eviction['pod']}"


def _span(span_s: int | None) -> str | None:
    if span_s is None:
        return None
    return format_duration((span_s if span_s < 600 else round(span_s / 60) * 60) * 1000)


def _cell(value: object) -> str:
    return "-" if value is None else value if isinstance(value, str) else f"{value:,}"
