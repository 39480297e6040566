"""Tells a trickle of changes, each to be handled at once, from a flood.

Handled in batches, a change costs a fraction of the CPU, and shares its commit with the others.
"""

from __future__ import annotations

from collections.abc import Callable

from podledger.connector.kube.clock import steady_ms

CALM_PER_S = 100
ALLOWANCE = 50  # changes beyond the calm rate, before it is a flood


class Pace:
    """A leaky bucket, which a flood leaves no fuller than twice its allowance."""

    def __init__(self, now_ms: Callable[[], float] = steady_ms) -> None:
        self._now_ms = now_ms
        self._level, self._at_ms = 0.0, now_ms()

    def count(self, changes: int) -> None:
        self._level = min(self._drain() + changes, 2 * ALLOWANCE)

    @property
    def is_flood(self) -> bool:
        return self._drain() > ALLOWANCE

    def _drain(self) -> float:
        now_ms = self._now_ms()
        self._level = max(0.0, self._level - (now_ms - self._at_ms) * CALM_PER_S / 1000)
        self._at_ms = now_ms
        return self._level
