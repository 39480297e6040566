"""Structured logs on standard error, for podledger and the libraries under it."""

from __future__ import annotations

import logging
import sys
from typing import Any

import orjson
import structlog
from structlog.typing import EventDict, Processor

from podledger.settings import LogSettings
from podledger.terminal import printable


def configure_logs(settings: LogSettings) -> None:
    as_text = settings.format == "text" or (settings.format == "auto" and sys.stderr.isatty())
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        structlog.processors.format_exc_info,
    ]
    render = _as_text if as_text else _as_json
    structlog.configure(
        processors=[*shared, render],
        wrapper_class=structlog.make_filtering_bound_logger(settings.level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*shared, structlog.stdlib.add_logger_name],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, render],
        )
    )
    # Never lower: at their debug level, libraries log what they send.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)


def _as_json(_: Any, __: str, entry: EventDict) -> str:
    return orjson.dumps(entry, default=str).decode()


def _as_text(_: Any, __: str, entry: EventDict) -> str:
    head = f"{entry.pop('time')[11:19]} {entry.pop('level'):<7} {entry.pop('event')}"
    traceback = entry.pop("exception", "")
    fields = "".join(f"  {key}={value}" for key, value in entry.items() if value is not None)
    return "\n".join(map(printable, [head + fields, *traceback.splitlines()]))
