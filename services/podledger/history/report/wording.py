"""The tables and sentences that the terminal and the page share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from podledger.history.report import maintenance, suspects
from podledger.history.report.changes import CAVEAT
from podledger.history.report.entries import Entry
from podledger.history.report.report import Report
from podledger.model.words import count

_FATES = (
    ("repeated", "repeated"),
    ("ignored", "of no concern"),
    ("refused", "refused or dry runs"),
    ("withoutBodies", "without bodies"),
    ("withoutObject", "about objects not in the log"),
    ("broken", "broken"),
    ("cutOff", "cut off"),
)
LOWER_BOUNDS = "N+ is a lower bound, and ? is not known: the log lacks some of the pods."


class Table(NamedTuple):
    title: str
    headings: tuple[str, ...]
    entries: Callable[[], Iterator[Entry]]
    cells: Callable[[Entry], tuple[str, ...]]


def tables(report: Report) -> list[Table]:
    place = ("cluster", "namespace") if len(report.clusters) > 1 else ("namespace",)

    def table(title: str, headings: str, entries: Any, cells: Any) -> Table:
        def row(entry: Entry) -> tuple[str, ...]:
            return *(entry[part] for part in place), *cells(entry)

        return Table(title, (*place, *headings.split(", ")), entries, row)

    def suspect(entry: Entry) -> tuple[str, ...]:
        return *(entry[part] for part in place[:-1]), *suspects.cells(entry)

    job_headings = "name, outcome, reason, succeeded, failed, first failure"
    other_headings = "workload, pods, failed, disrupted, restarts, GPU-hours, first failure"
    return [
        table("Jobs", job_headings, report.jobs, _job),
        table("Other workloads", other_headings, report.workloads, _workload),
        Table("Suspect nodes", (*place[:-1], *suspects.HEADINGS), report.suspect_nodes, suspect),
        table("Maintenance", maintenance.HEADINGS, report.maintenance, maintenance.cells),
        table("Differences", "name, explained by, difference", report.differences, _difference),
        table("Changed decisions", "name, decision, was, would be", report.changes, _change),
    ]


def sentences(report: Report) -> list[str]:
    coverage, shadow = report.coverage_entry(), report.shadow_entry()
    fates = "".join(f", {coverage[key]:,} {words}" for key, words in _FATES if coverage[key])
    span = f" from {coverage['from']} to {coverage['until']}" if coverage["from"] else ""
    lines = [
        f"Read {count(coverage['records'], 'record')} in {count(coverage['files'], 'file')}"
        f"{span}: {coverage['used']:,} used{fates}."
    ]
    if skipped := coverage["skippedFiles"]:
        lines.append(f"Skipped {count(skipped, 'file')} with no Kubernetes objects or events.")
    if coverage["withoutBodies"]:
        lines.append("Outcomes need an audit policy of RequestResponse for pods and jobs.")
    if pods := coverage["podsWithoutOutcome"]:
        lines.append(f"The log shows no outcome for {count(pods, 'pod')}.")
    if shadow["jobs"] or shadow["differences"]:
        lines.append(f"Compared with the cluster's own controller: {shadow['summary']}.")
    if report.settings:
        given, changed = ", ".join(_assignments(report.settings)), report.change_count
        lines.append(f"With {given}, {count(changed, 'decision')} would have changed. {CAVEAT}")
    return lines


def _assignments(settings: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _assignments(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}={str(value).lower() if isinstance(value, bool) else value}"


def _amount(number: int | None, entry: Entry) -> str:
    return "?" if number is None else f"{number}{'+' * entry['lowerBounds']}"


def _first_failure(entry: Entry) -> str:
    first = entry["firstFailure"]
    if not first:
        return ""
    tie = f"; {first['ties']:,} more ended in the same second" if first["ties"] else ""
    return " ".join(filter(None, (first["at"], first["message"]))) + tie


def _job(job: Entry) -> tuple[str, ...]:
    counts = _amount(job["succeeded"], job), _amount(job["failed"], job)
    story = job["message"] if job["outcome"] == "Unknown" else _first_failure(job)
    return job["name"], job["outcome"], job["reason"] or "-", *counts, story


def _workload(workload: Entry) -> tuple[str, ...]:
    attempts, hours = workload["attempts"], workload["gpuHours"]
    pods = sum(attempts.values()) - attempts["restarts"]
    counts = pods, attempts["failed"], attempts["disrupted"], attempts["restarts"]
    return (
        f"{workload['kind']}/{workload['name']}",
        *(_amount(each, workload) for each in counts),
        "?" if hours is None else f"{hours:,.2f}",
        _first_failure(workload),
    )


def _difference(difference: Entry) -> tuple[str, ...]:
    return difference["name"], difference["explainedBy"] or "(unexplained)", difference["message"]


def _change(change: Entry) -> tuple[str, ...]:
    decision = f"replace {change['pod']}" if change["pod"] else change["decision"]
    return change["name"], decision, change["was"] or "(none)", change["wouldBe"] or "(none)"
