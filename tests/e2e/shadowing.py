"""What a decider of a `podledger run` has said, read from its ledger."""

from datetime import timedelta

from podledger.bus.embedded import EmbeddedBus
from podledger.model.decisions import Decision
from podledger.model.records import unpack


async def decisions_of(controller, decider="shadow"):
    async with EmbeddedBus(controller.state, timedelta(days=1), read_only=True) as bus:
        return [
            decision
            async for entries in bus.read("decisions", {}, follow=False)
            for entry in entries
            if decider.encode() in entry.record.value
            for decision in unpack(Decision, entry.record.value)
            if decision.decider == decider
        ]
