"""Where a started request stands, from the facts alone: its next phase, or why it stays."""

from __future__ import annotations

from dataclasses import dataclass, field

from podledger.deciders.frame.wait import Wait
from podledger.model.maintenance_views import DrainStatus
from podledger.model.views import PodView

MOST_NAMED = 3


@dataclass(slots=True)
class Progress:
    phase: str
    waiting_for: tuple[str, ...]
    drain: DrainStatus | None
    wait: Wait | None = None
    wake_at_ms: int | None = None
    to_evict: list[PodView] = field(default_factory=list)


def full_name(pod: PodView) -> str:
    return f"{pod.namespace}/{pod.name}"


def name_some(parts: list[str]) -> str:
    rest = len(parts) - MOST_NAMED
    return "; ".join(parts[:MOST_NAMED]) + (f"; and {rest} more" if rest > 0 else "")
