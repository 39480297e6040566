"""`podledger get`: tables from the history."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from podledger.cli import asking
from podledger.cli.options import State, state_folder
from podledger.terminal import printable

if TYPE_CHECKING:
    from podledger.viewer.past import Json
    from podledger.viewer.questions import Scope
    from podledger.viewer.resources import Resource


def get(
    resource: Annotated[
        str,
        typer.Argument(
            metavar="RESOURCE", help="jobs, workloads, maintenance, nodes, clusters or differences."
        ),
    ],
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Only this one.")] = None,
    namespace: asking.Namespace = None,
    all_namespaces: asking.AllNamespaces = False,
    cluster: asking.Cluster = None,
    output: asking.Output = asking.Format.TABLE,
    state: State = None,
    server: asking.Server = None,
    token_file: asking.TokenFile = None,
) -> None:
    """List what podledger has seen, deleted objects too."""
    from podledger.viewer.listing import list_page, resource_named
    from podledger.viewer.past import open_past
    from podledger.viewer.questions import Scope

    resource, name = asking.split_reference(resource, name)
    wanted = resource_named(resource)
    scope = Scope(cluster, None if all_namespaces or not wanted.namespaced else namespace, name)
    if remote := asking.remote_viewer(state, server, token_file):
        page = remote.listing(wanted.names[0], scope)
    else:
        with open_past(state_folder(state), None, None) as past:
            page = list_page(past, wanted, scope, None)
    page.pop("continue", None)
    if output is asking.Format.JSON:
        asking.print_json(page)
    else:
        _print_table(page, wanted, scope)


def _print_table(page: Json, resource: Resource, scope: Scope) -> None:
    from podledger.viewer.words import table

    items = page["items"]
    if summary := page.get("summary"):
        print(printable(summary["headline"]) + "\n" * bool(items))
    elif not items:
        print(f"No {resource.names[0]} found{scope.place()}.", file=sys.stderr)
    if not items:
        return
    keys = [
        *["cluster"] * (len({item.get("cluster") for item in items}) > 1),
        *["namespace"] * (resource.namespaced and scope.namespace is None),
        "name",
    ]
    rows = (
        [*(item[key] for key in keys), *(column(item) for column in resource.columns.values())]
        for item in items
    )
    print("\n".join(map(printable, table([*map(str.upper, keys), *resource.columns], rows))))
