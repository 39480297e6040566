"""`podledger export`: a log of events that `replay` reads back."""

from __future__ import annotations

import sys
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from podledger.cli.asking import Cluster
from podledger.cli.options import Config, Kafka, Overrides, State, state_folder
from podledger.errors import BadInput, Failure
from podledger.terminal import printable

if TYPE_CHECKING:
    from podledger.bus.interface import Bus
    from podledger.settings import Settings


def export(
    cluster: Cluster = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="From the epoch in force then: RFC 3339, or a duration ago."
        ),
    ] = None,
    state: State = None,
    kafka: Kafka = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Write the log of events to standard output as JSON Lines, for `replay`."""
    import asyncio

    from podledger.logs import configure_logs
    from podledger.settings import load_settings
    from podledger.viewer.questions import Scope, parse_at_ms

    if state is not None and kafka is not None:
        raise BadInput("give --state or --kafka, not both")
    Scope(cluster).checked()
    since_ms = parse_at_ms(since, "--since")
    settings = load_settings(config, overrides or ())
    configure_logs(settings.log)
    asyncio.run(_export(_open_bus(state_folder(state), kafka, settings), cluster, since_ms))


def _open_bus(
    folder: Path, kafka: str | None, settings: Settings
) -> AbstractAsyncContextManager[Bus]:
    if kafka is None:
        from podledger.bus.embedded import EmbeddedBus

        return EmbeddedBus(folder, settings.retention, read_only=True)
    from podledger.bus.kafka.bus import KafkaBus

    return KafkaBus(kafka, settings.kafka, settings.retention, folder, may_create=False)


async def _export(
    opening: AbstractAsyncContextManager[Bus], cluster: str | None, since_ms: int | None
) -> None:
    from podledger.model.records import Undecodable
    from podledger.viewer.exporter import export_lines

    async with opening as bus:
        try:
            async for lines in export_lines(bus, cluster, since_ms, _warn):
                _write(lines)
        except Undecodable as error:
            raise Failure(f"the log cannot be exported: {error}") from None


def _write(lines: bytes) -> None:
    try:
        sys.stdout.buffer.write(lines)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Failure(f"cannot write the export: {error.strerror}") from None


def _warn(message: str) -> None:
    print(f"podledger: warning: {printable(message)}", file=sys.stderr)
