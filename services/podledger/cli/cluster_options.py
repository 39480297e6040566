"""Flags of the commands that need only a kubeconfig."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Option

Kubeconfig = Annotated[
    Path | None,
    Option(
        "--kubeconfig",
        metavar="FILE",
        readable=False,
        help="Default: $KUBECONFIG, then ~/.kube/config, then the pod's service account.",
    ),
]
Context = Annotated[
    str | None,
    Option("--context", metavar="NAME", help="Default: the kubeconfig's current context."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Print, and change nothing.")]
