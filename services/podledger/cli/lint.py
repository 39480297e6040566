"""`podledger lint`: the API server's warnings and our advice for Jobs in files, offline."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from podledger.errors import BadInput, Failure
from podledger.model.words import count
from podledger.terminal import printable

if TYPE_CHECKING:
    from podledger.cli.lint_files import Entry


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"


def lint(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="YAML or JSON files, folders, or - for stdin."),
    ],
    output: Annotated[Output, typer.Option("--output", "-o", help="The format.")] = Output.TABLE,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 1 if the API server would warn.")
    ] = False,
) -> None:
    """Check Jobs and CronJobs for the API server's warnings, and advise. Needs no cluster."""
    from podledger.cli.lint_files import lint_paths

    entries, errors = lint_paths(files)
    if output is Output.JSON:
        _print_json(entries)
    else:
        _print_table(entries)
    if output is Output.TABLE and (entries or not errors):
        typer.echo(_summary(entries), err=True)
    for error in errors:
        typer.echo(f"podledger: {printable(str(error))}", err=True)
    if errors:
        raise typer.Exit(BadInput.exit_status)
    if strict and any(entry.texts("warning") for entry in entries):
        raise typer.Exit(Failure.exit_status)


def _print_json(entries: list[Entry]) -> None:
    import json

    records = [
        {
            "file": entry.file,
            "line": entry.line,
            "template": entry.template,
            "kind": entry.kind,
            "namespace": entry.namespace,
            "name": entry.name,
            "warnings": entry.texts("warning"),
            "advice": entry.texts("advice"),
            "findings": [
                {"kind": finding.kind, "code": finding.code, "line": line, "text": finding.text}
                for line, finding in entry.findings
            ],
        }
        for entry in entries
    ]
    typer.echo(json.dumps(records, indent=2))


def _print_table(entries: list[Entry]) -> None:
    for entry in entries:
        if not entry.findings:
            continue
        name = "/".join(filter(None, (entry.namespace, entry.name or "(no name)")))
        origin = f" (from {entry.template})" if entry.template else ""
        typer.echo(printable(f"{entry.kind} {name}{origin}"))
        for line, finding in entry.findings:
            code = f" [{finding.code}]" if finding.kind == "advice" else ""
            typer.echo(printable(f"  {entry.file}:{line}: {finding.kind}: {finding.text}{code}"))


def _summary(entries: list[Entry]) -> str:
    if not entries:
        return "No Jobs or CronJobs found."
    warnings = sum(len(entry.texts("warning")) for entry in entries)
    advice = sum(len(entry.texts("advice")) for entry in entries)
    return (
        f"Checked {count(len(entries), 'Job')}: {count(warnings, 'warning')}, "
        f"{count(advice, 'piece')} of advice."
    )
