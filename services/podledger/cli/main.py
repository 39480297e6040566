"""The entry point: lists the commands and turns failures into messages and exit statuses."""

from __future__ import annotations

import os
import sys
from typing import Annotated

import typer

from podledger.cli.demo import demo
from podledger.cli.explain import explain
from podledger.cli.export import export
from podledger.cli.get import get
from podledger.cli.lint import lint
from podledger.cli.release import release
from podledger.cli.replay import replay
from podledger.cli.request import request
from podledger.cli.run import run
from podledger.cli.simulate import simulate
from podledger.errors import Failure
from podledger.terminal import printable

app = typer.Typer(
    help="Runs batch work on Kubernetes clusters whose nodes fail.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(run)
app.command()(get)
app.command()(explain)
app.command()(export)
app.command()(request)
app.command()(replay)
app.command()(simulate)
app.command()(lint)
app.command()(demo)
app.command()(release)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"podledger {version('podledger')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        try:
            app(prog_name="podledger")
        except Failure as failure:
            # Further lines are indented, so that quoted text cannot pose as a message of ours.
            lines = map(printable, str(failure).split("\n"))
            print("podledger:", "\n  ".join(lines), file=sys.stderr)
            sys.exit(failure.exit_status)
        finally:
            if sys.stdout:
                sys.stdout.flush()  # at exit, Python itself would complain of a closed pipe
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.exit(1)
