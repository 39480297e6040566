"""`podledger simulate`: policies compared on a modelled cluster."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from podledger.cli.replay import Output
from podledger.errors import BadInput

if TYPE_CHECKING:
    from podledger.simulation.plan import Plan
    from podledger.simulation.record import Record

EXAMPLE = Path(__file__).parents[1] / "simulation" / "example.yaml"


def _print_example(is_asked: bool) -> None:
    if is_asked:
        sys.stdout.buffer.write(EXAMPLE.read_bytes())
        raise typer.Exit


def simulate(
    scenario: Annotated[
        str,
        typer.Argument(
            metavar="SCENARIO", help="A YAML file, - for stdin, or `example` for the built-in one."
        ),
    ],
    seed: Annotated[
        int,
        typer.Option(metavar="N", min=0, max=2**53, help="The same seed gives the same result."),
    ] = 0,
    output: Annotated[Output, typer.Option("--output", "-o", help="The format.")] = Output.TABLE,
    print_example: Annotated[
        bool,
        typer.Option(
            "--print-example",
            callback=_print_example,
            is_eager=True,
            help="Print the built-in scenario, to copy and change.",
        ),
    ] = False,
) -> None:
    """Run the real deciders against a modelled cluster, to compare policies. Offline."""
    import orjson

    from podledger.simulation.input.source import read_scenario
    from podledger.simulation.plan import make_plan
    from podledger.simulation.report.as_html import as_html
    from podledger.simulation.report.as_text import as_text
    from podledger.simulation.report.summary import summarise

    if not scenario:
        raise BadInput("the scenario's name is empty; try `podledger simulate example`")
    plan = make_plan(read_scenario(str(EXAMPLE) if scenario == "example" else scenario), seed)
    summary = summarise(plan, _run_each_policy(plan))
    if output is Output.JSON:
        options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
        sys.stdout.buffer.write(orjson.dumps(summary, option=options))
    elif output is Output.HTML:
        sys.stdout.buffer.write(as_html(summary).encode())
    else:
        sys.stdout.write(as_text(summary))


def _run_each_policy(plan: Plan) -> list[Record]:
    from rich import console, progress

    from podledger.simulation.loop import run

    contenders, stderr = plan.scenario.policies, console.Console(stderr=True)
    records: list[Record] = []
    is_quiet = not sys.stderr.isatty()
    with progress.Progress(console=stderr, transient=True, disable=is_quiet) as bar:
        task = bar.add_task("Simulating", total=len(contenders))

        def show(share: float) -> None:
            bar.update(task, completed=len(records) + share)

        for contender in contenders:
            records.append(run(plan, contender, show))
    return records
