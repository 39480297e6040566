"""A short campaign on each bus, of the faults that pass quickly."""

import asyncio
import sys

import pytest

from tests.chaos.campaign import Campaign

QUICK = {
    "embedded": ("kill-leader", "old-ledger", "full-disk", "410", "429", "lose-reply"),
    "kafka": ("kill-leader", "kill-processor", "hour-behind", "410", "lose-reply"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.timeout(600)
async def test_every_rule_holds(tmp_path):
    campaigns = [Campaign(bus, len(names), 1, tmp_path, names) for bus, names in QUICK.items()]

    for report in await asyncio.gather(*(campaign.run() for campaign in campaigns)):
        assert report.breaches == {}
        assert report.bitten.keys() == set(QUICK[report.bus])
        assert all(report.tally[each] for each in ("pods created", "pods bound", "drains"))
