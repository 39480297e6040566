"""Logs the writes that a cluster refuses or does not answer, without flooding the log."""

from __future__ import annotations

from collections.abc import Callable

import structlog

from podledger.connector.kube.clock import steady_ms
from podledger.model.commands import Command
from podledger.model.events import Result

QUIET_MS = 60_000  # for each sort of command and of trouble
log = structlog.get_logger()


class Complaints:
    def __init__(self, now_ms: Callable[[], float] = steady_ms) -> None:
        self._now_ms = now_ms
        self._quiet_until_ms: dict[tuple[str, str], float] = {}

    def consider(self, command: Command, result: Result) -> None:
        if result.refusal != "Denied" and result.outcome != "unknown":
            return
        action, subject, now_ms = command.action, command.subject, self._now_ms()
        sort = f"{action.change}_pod" if action.type == "change_pod" else action.type
        if now_ms < self._quiet_until_ms.get((sort, result.outcome), now_ms):
            return
        self._quiet_until_ms[sort, result.outcome] = now_ms + QUIET_MS
        log.warning(
            "a request was refused" if result.refusal else "a request's outcome is unknown",
            command=sort,
            subject=f"{subject.kind.lower()}/{subject.name}",
            namespace=subject.namespace,
            why=result.message,
        )
