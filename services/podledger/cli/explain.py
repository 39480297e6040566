"""`podledger explain`: one object's story."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from podledger.cli import asking
from podledger.cli.options import State, state_folder
from podledger.errors import BadInput
from podledger.terminal import printable

WIDEST = 120
TABLE_GAP = "   "


def explain(
    reference: Annotated[
        str,
        typer.Argument(metavar="KIND/NAME", help="Such as job/x, pytorchjob/x, pod/x or node/x."),
    ],
    name: Annotated[str | None, typer.Argument(metavar="NAME", hidden=True)] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="As it stood then: RFC 3339, or a duration ago."),
    ] = None,
    namespace: asking.Namespace = None,
    all_namespaces: asking.AllNamespaces = False,
    cluster: asking.Cluster = None,
    output: asking.Output = asking.Format.TABLE,
    state: State = None,
    server: asking.Server = None,
    token_file: asking.TokenFile = None,
) -> None:
    """Tell what happened to a workload, pod or node, and why."""
    from podledger.model.times import format_time
    from podledger.viewer.past import open_past
    from podledger.viewer.questions import Scope, parse_at_ms
    from podledger.viewer.story.parts import gather_story, tell_story

    kind, name = asking.split_reference(reference, name)
    if not (kind and name):
        raise BadInput("name the object as KIND/NAME, such as job/nightly")
    scope = Scope(cluster, None if all_namespaces else namespace, name)
    at_ms = parse_at_ms(at, "--at")
    if remote := asking.remote_viewer(state, server, token_file):
        story = remote.story(kind, scope, None if at_ms is None else format_time(at_ms))
    else:
        with open_past(state_folder(state), at_ms, None) as past:
            story = gather_story(past, kind, scope)
    if output is asking.Format.JSON:
        asking.print_json(story)
    else:
        print("\n\n".join(map(_lay_out, tell_story(story))))


def _lay_out(section: Iterable[str]) -> str:
    heading, *lines = map(printable, section)
    if not sys.stdout.isatty():
        return "\n  ".join([heading, *lines])
    import textwrap

    width = min(shutil.get_terminal_size().columns, WIDEST)
    wrapper = textwrap.TextWrapper(
        width, "  ", "    ", break_long_words=False, break_on_hyphens=False
    )
    body = [f"  {line}" if TABLE_GAP in line else wrapper.fill(line) for line in lines]
    return "\n".join([typer.style(heading, bold=True), *body])
