"""A read-only engine that is told a server's history afterwards."""

from podledger.model.convert import view_of
from podledger.model.events import Gone, Seen, Synced, SyncStarted, Tick
from podledger.model.policy import Policy
from tests.simulation.ledger import Ledger, record_of
from tests.simulation.server import START_MS


def shadow(server):
    """Returns the messages and the decisions."""
    events = [
        SyncStarted(at_ms=START_MS, policy=Policy(), sender="shadow", read_only=True),
        Synced(at_ms=START_MS, kinds=tuple(server.kinds)),
    ]
    for change in server.history:
        view = view_of(change.kind, change.after or change.before)
        view.version = change.version
        if change.at_ms > events[-1].at_ms:
            events.append(Tick(at_ms=change.at_ms))
        events.append((Seen if change.after else Gone)(at_ms=change.at_ms, view=view))
    for number, event in enumerate(events):
        event.epoch, event.number = "shadow", number
    return Ledger(twin=False).fold([record_of(*events)])
