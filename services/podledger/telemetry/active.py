"""This process's tracer and meters. Each is None when nothing asks for it, and then costs nothing.

Like logging they belong to the process, so no role has to pass them along.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from podledger.telemetry.meters import Meters
    from podledger.telemetry.spans import Tracer

tracer: Tracer | None = None
meters: Meters | None = None
