"""`podledger replay`: what happened to the workloads in a log, worked out offline."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from podledger.cli import options
from podledger.errors import BadInput
from podledger.terminal import printable

if TYPE_CHECKING:
    from podledger.history.ordering.news import Progress
    from podledger.history.player import PolicyChanges
    from podledger.history.replay import OnProgress
    from podledger.history.report.report import Report

MOST_PROBLEMS_SHOWN = 20
# Parsing allocates fast and leaves no cycles, so the usual 700 would spend a third on collecting.
ALLOCATIONS_A_COLLECTION = 200_000


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"
    HTML = "html"


def replay(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="Logs, snapshots, exports, folders, or - for stdin."),
    ],
    cluster: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Names the cluster, or picks one of several."),
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the result in this folder for get and explain."),
    ] = None,
    output: Annotated[Output, typer.Option("--output", "-o", help="The format.")] = Output.TABLE,
    config: options.Config = None,
    overrides: options.Overrides = None,
) -> None:
    """Work out from watch, audit, EKS or GKE logs what happened to each workload. Offline."""
    from podledger.history import replay as replaying
    from podledger.state_folder import StateFolder
    from podledger.telemetry import past

    if cluster is not None and not (cluster.strip() and cluster.isprintable()):
        raise BadInput("--cluster needs a name, such as prod-east")
    is_traced = past.is_wanted()
    chosen = replaying.Options(
        cluster=cluster,
        policy_changes=_policy_changes(config, overrides or []),
        with_chart=output is Output.HTML,
        with_decisions=state is not None or is_traced,
        progress=_progress_bar,
    )
    with ExitStack() as stack:
        folder = state and stack.enter_context(StateFolder(options.state_folder(state))).path
        stack.enter_context(_rare_collections())
        report = stack.enter_context(replaying.replay(files, chosen))
        _print_problems(report)
        if folder:
            _keep(report, folder)
        _print(report, output)
        for name in report.clusters if is_traced else ():
            sent = past.export_workloads(name, report.spool.decisions(name))
            typer.echo(printable(f"Sent {sent:,} traces of cluster {name}."), err=True)


def _policy_changes(config: str | None, overrides: list[str]) -> PolicyChanges:
    from podledger.logs import configure_logs
    from podledger.model.policy import Policy
    from podledger.settings import load_settings

    settings = load_settings(config, overrides)
    configure_logs(settings.log)
    return settings.model_dump(mode="json", include=set(Policy.model_fields), exclude_unset=True)


@contextmanager
def _rare_collections() -> Iterator[None]:
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(ALLOCATIONS_A_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()


@contextmanager
def _progress_bar() -> Iterator[OnProgress]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import console, progress

    stderr = console.Console(stderr=True)
    with progress.Progress(console=stderr, transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("Reading", total=None)

        def show(news: Progress) -> None:
            bar.update(task, description=news.task, completed=news.done, total=news.total)

        yield show


def _print_problems(report: Report) -> None:
    coverage = report.coverage
    shown = coverage.problems[:MOST_PROBLEMS_SHOWN]
    for problem in shown:
        typer.echo(f"podledger: skipped {printable(problem)}", err=True)
    if more := coverage.broken + coverage.cut_off - len(shown):
        typer.echo(f"podledger: skipped {more:,} more broken records", err=True)


def _keep(report: Report, folder: Path) -> None:
    from podledger.history.report.doubts import doubts
    from podledger.viewer.store import History

    with History(folder) as history:
        for cluster in report.clusters:
            history.add(cluster, report.spool.decisions(cluster))
            history.add(cluster, doubts(report, cluster))


def _print(report: Report, output: Output) -> None:
    if output is Output.JSON:
        from podledger.history.report.as_json import write_json

        write_json(report, sys.stdout.buffer)
    elif output is Output.HTML:
        from podledger.history.report.as_html import write_html

        write_html(report, sys.stdout.buffer)
    else:
        from podledger.history.report.as_text import write_text

        write_text(report, sys.stdout)
    sys.stdout.flush()
