"""Whether this process is ready. The answer is public, so it names no cluster."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from podledger.connector.connector import Connector
from podledger.processor.loop import Processor

PATIENCE_S = 60  # for the first sync of one cluster, once another is served


@dataclass
class Readiness:
    processor: Processor | None = None
    connectors: Sequence[Connector] = ()
    has_bus: bool = False
    began_at_s: float = field(default_factory=time.monotonic)

    def check(self) -> tuple[bool, str]:
        """The verdict, and a line to explain it."""
        if not self.has_bus:
            return False, "the bus is not open"
        if self.processor and (halted := len(self.processor.halted)):
            return False, f"partitions halted: {halted}"
        if self.processor and (restoring := len(self.processor.restoring)):
            return False, f"partitions being restored: {restoring}"
        if not self.connectors:
            return True, ""
        states = Counter(connector.state for connector in self.connectors)
        # A standby must count, or a rolling update would wait for a Lease that is never let go.
        # One dead cluster must not, or it would take the others' API and updates with it.
        is_of_use = bool(states["synced"] or states["standing by"])
        is_early = bool(states["starting"]) and time.monotonic() - self.began_at_s < PATIENCE_S
        counts = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
        return is_of_use and not is_early, f"clusters: {counts}"
