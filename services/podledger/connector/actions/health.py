"""Requests about a suspect node."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from podledger.connector.actions.sender import Sender
from podledger.model.events import Result

HEALTH_ACTIONS: dict[str, Callable[[Sender, Any], Awaitable[Result]]] = {}
