"""Flags that several commands share."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer

from podledger.errors import BadInput

Config = Annotated[
    str | None, typer.Option("--config", metavar="FILE", help="A YAML file of settings.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting; overrides file and variables."),
]
State = Annotated[
    Path | None,
    typer.Option(
        "--state", metavar="DIR", help="The state folder. [default: ~/.local/state/podledger]"
    ),
]
Kafka = Annotated[
    str | None,
    typer.Option("--kafka", metavar="HOSTS", help="Kafka brokers, as HOST:PORT,HOST:PORT."),
]


def state_folder(given: Path | None) -> Path:
    home = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    folder = given or Path(home, "podledger")
    try:
        return folder.expanduser()
    except RuntimeError:
        raise BadInput(f"{folder}: no such home folder; give --state a full path") from None
