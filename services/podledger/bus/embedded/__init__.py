"""The bus in one SQLite file, for roles that share one process."""

from podledger.bus.embedded.bus import EmbeddedBus

__all__ = ["EmbeddedBus"]
