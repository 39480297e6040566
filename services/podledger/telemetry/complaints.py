"""What the SDK logs, made rare and free of credentials."""

from __future__ import annotations

import logging
import math
import re
import time
from collections.abc import Callable

QUIET_S = 600
PLAIN_WORDS = re.compile(r"[A-Za-z_. ]{1,40}")


class Complaints(logging.Handler):
    """Passes each kind of complaint on at most once in ten minutes."""

    def __init__(self, say: Callable[[str], object]) -> None:
        super().__init__(logging.WARNING)
        self.heard_at_s = -math.inf
        self._say = say
        self._said_at_s: dict[tuple[str, int], float] = {}  # by the line that logs it

    def install(self) -> None:
        logger = logging.getLogger("opentelemetry")
        logger.handlers, logger.propagate = [self], False
        # It warns of each retry, which the SDK then reports again.
        logging.getLogger("urllib3").setLevel(logging.ERROR)

    def emit(self, record: logging.LogRecord) -> None:
        place, now_s = (record.pathname, record.lineno), time.monotonic()
        self.heard_at_s = now_s
        if now_s - self._said_at_s.get(place, -QUIET_S) >= QUIET_S:
            self._said_at_s[place] = now_s
            self._say(_words(record))


def _words(record: logging.LogRecord) -> str:
    if record.name == "opentelemetry.util.re":  # it quotes the header
        return "an entry of OTEL_EXPORTER_OTLP_HEADERS is not NAME=VALUE, and is ignored"
    try:
        return str(record.msg) % tuple(map(_harmless, record.args or ()))
    except (TypeError, ValueError):
        return str(record.msg)


def _harmless(value: object) -> object:
    """An error's text can hold the endpoint's URL or a header."""
    if isinstance(value, BaseException):
        return type(value).__name__
    if isinstance(value, int | float) or PLAIN_WORDS.fullmatch(str(value)):
        return value
    return "..."
