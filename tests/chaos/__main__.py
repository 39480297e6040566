"""Injects faults into podledger on real servers, and judges it from their audit logs.

Each bus has a cluster of its own, and they run side by side. Linux only. See docs/faults.md.
"""

import argparse
import asyncio
import logging
import shutil
import sys
import tempfile
from pathlib import Path

from tests.chaos.campaign import FAULTS, Campaign

MOST_CASES_SHOWN = 10
KAFKAS_SHARE = 0.45  # its faults take longer, so both buses end at about the same time


def parse_arguments():
    names = sorted({fault.name for faults in FAULTS.values() for fault in faults})
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="in all; default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--bus", choices=FAULTS, help="default: both")
    parser.add_argument("--only", nargs="+", choices=names, default=(), metavar="FAULT")
    parser.add_argument("--keep", action="store_true", help="keep the logs even if all is well")
    options = parser.parse_args()
    options.buses = [
        bus
        for bus, faults in FAULTS.items()
        if options.bus in (None, bus)
        and any(not options.only or fault.name in options.only for fault in faults)
    ]
    if not options.buses:
        parser.error(f"the {options.bus} bus has none of those faults")
    if options.faults < 0:
        parser.error("--faults cannot be negative")
    return options


async def run(options, folder):
    counts = dict.fromkeys(options.buses, options.faults)
    if len(counts) > 1:
        counts["kafka"] = round(KAFKAS_SHARE * options.faults)
        counts["embedded"] -= counts["kafka"]
    campaigns = [Campaign(*each, options.seed, folder, options.only) for each in counts.items()]
    return await asyncio.gather(*(campaign.run() for campaign in campaigns))


def show(report):
    print(f"\n{report.bus}: {report.bitten.total()} faults bit, and {report.missed} tries missed")
    for counts in (dict(sorted(report.bitten.items())), report.tally):
        print("  " + ", ".join(f"{name} {count}" for name, count in counts.items()))
    for rule, cases in report.breaches.items():
        print(f"  BROKEN, {len(cases)} times: {rule}")
        for case in cases[:MOST_CASES_SHOWN]:
            print(f"    {case}")
    if not report.breaches:
        print("  every rule held")


def main():
    options = parse_arguments()
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    folder = Path(tempfile.mkdtemp(prefix="podledger-chaos-"))
    print(f"Seed {options.seed}. Logs are in {folder}, and stay if a rule is broken.", flush=True)
    reports = asyncio.run(run(options, folder))
    for report in reports:
        show(report)
    is_broken = any(report.breaches for report in reports)
    if not (is_broken or options.keep):
        shutil.rmtree(folder)
    return int(is_broken)


if __name__ == "__main__":
    sys.exit(main())
