"""Runs the lab's jobdiff.py with one fault of its own mended: jobdiff_mended.py LAB [ITS FLAGS].

While a backoff holds back a creation, the stock controller of 1.34.3 reports `active: 0`. If a
sibling pod is ready the API server refuses that, and the status and finalizers freeze until the
backoff ends. The lab means to compare only pods for as long as this shows, and tells by whether
stock's status agrees with its pods. But it leaves `ready` out of that test. In the scenario
per-index-delays-are-independent the status freezes with the right `active` and the wrong `ready`,
so the lab demands a frozen status of the candidate too. This adds `ready` to the test.
"""

import sys

sys.path.insert(0, sys.argv.pop(1))

import jobdiff
from observe import Side

counts_agree = Side.caught_up


def is_ready(pod):
    conditions = pod.latest["status"].get("conditions", [])
    is_live = not (pod.ended or pod.deleted)
    return is_live and any((c["type"], c["status"]) == ("Ready", "True") for c in conditions)


def caught_up(side):
    ready = sum(map(is_ready, side.by_uid.values()))
    return counts_agree(side) and (side.finished() or side.facts()["status.ready"] == ready)


Side.caught_up = caught_up
sys.exit(jobdiff.main())
