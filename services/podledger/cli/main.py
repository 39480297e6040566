"""The entry point: lists the commands and turns failures into messages and exit statuses."""

from __future__ import annotations

import sys

import typer

from podledger.cli.demo import demo
from podledger.cli.explain import explain
from podledger.cli.export import export
from podledger.cli.get import get
from podledger.cli.lint import lint
from podledger.cli.release import release
from podledger.cli.run import run
from podledger.errors import Failure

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
app.command()(lint)
app.command()(demo)
app.command()(release)


@app.callback()
def _options() -> None:
    pass


def main() -> None:
    try:
        app(prog_name="podledger")
    except Failure as failure:
        print(f"podledger: {failure}", file=sys.stderr)
        sys.exit(failure.exit_status)
