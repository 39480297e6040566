"""What `get` and `explain` share: where to ask, and how to print JSON."""

from __future__ import annotations

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from podledger.errors import BadInput

if TYPE_CHECKING:
    from podledger.viewer.remote import Remote


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


Output = Annotated[Format, typer.Option("--output", "-o", help="The format.")]
Namespace = Annotated[
    str | None,
    typer.Option("--namespace", "-n", metavar="NS", help="Only this namespace. [default: all]"),
]
AllNamespaces = Annotated[
    bool, typer.Option("--all-namespaces", "-A", help="Every namespace, even with -n.")
]
Cluster = Annotated[
    str | None, typer.Option("--cluster", metavar="NAME", help="Only this cluster.")
]
Server = Annotated[
    str | None,
    typer.Option("--server", metavar="URL", help="Ask a viewer, instead of reading --state."),
]
TokenFile = Annotated[
    str | None,
    typer.Option("--token-file", metavar="FILE", help="A bearer token to send to --server."),
]


def remote_viewer(state: Path | None, server: str | None, token_file: str | None) -> Remote | None:
    if server is None:
        if token_file is not None:
            raise BadInput("--token-file goes with --server")
        return None
    if state is not None:
        raise BadInput("give --state or --server, not both")
    from podledger.viewer.remote import Remote

    remote = Remote(server, token_file)
    if remote.sends_secret_in_clear:
        print(
            f"podledger: warning: credentials go to {remote.address} unencrypted", file=sys.stderr
        )
    return remote


def split_reference(first: str, second: str | None) -> tuple[str, str | None]:
    """KIND/NAME or KIND NAME, as kubectl takes them."""
    kind, slash, name = first.partition("/")
    if slash and second is not None:
        raise BadInput("give KIND/NAME or KIND NAME, not both")
    return kind, name if slash else second


def print_json(value: object) -> None:
    import json

    print(json.dumps(value, indent=2))
