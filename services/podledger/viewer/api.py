"""The read-only JSON API."""

from __future__ import annotations

from pathlib import Path

from aiohttp import web


def routes(folder: Path) -> list[web.RouteDef]:
    return []
