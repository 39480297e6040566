"""How well the health decider finds nodes that eat pods. It is a simulation.

    python -m tests.benchmarks.health [--seeds 5000 5001] [--days 7] [--quiet-days 25] [--list]

400 nodes meet the real fault times and the real pod shapes and run times. Each seed takes another
stretch of the fault trace. Tune on seeds below 5000, and report on seeds from there up.
"""

import argparse
import sys
import time
from collections import defaultdict

from podledger.model.durations import UNIT_MS
from podledger.simulation import loop
from podledger.simulation.input.scenario import Scenario
from podledger.simulation.input.source import Source
from podledger.simulation.plan import make_plan
from tests.benchmarks.figures import Figure, shared, show

NODES, JOBS_A_DAY, TRACE_DAYS = 400, 1000, 349
SEEDS, DAYS, QUIET_DAYS = tuple(range(5000, 5010)), 7, 25
GOLDEN = (5**0.5 - 1) / 2
STOCK, IN_A_ROW, OURS, ALONE = "stock", "three-in-a-row", "podledger", "health-alone"
SETTINGS = {
    "health": {"mode": "act"},
    "maintenance": {"enabled": True},
    "jobs": {"avoid_failed_nodes": True, "max_refunds": 6},
}
POLICIES = {
    STOCK: {"baseline": STOCK},
    IN_A_ROW: {"baseline": IN_A_ROW},
    OURS: {"name": OURS, "settings": SETTINGS},
    ALONE: {"name": ALONE, "settings": {"health": {"mode": "act"}}},
}
BUGS = [
    {"share": "12%", "fails": "100%"},
    {"share": "3%", "fails": "100%", "out_of_memory": True},
    {"share": "15%", "fails": ["5%", "80%"]},
]
MIX = {  # by name: the share of the Jobs, and what sets them apart
    "plain": (0.55, {"retries": 6}),
    "brief": (0.27, {"retries": 2}),
    "once": (0.10, {"retries": 0}),
    "array": (0.04, {"retries": 6, "pods": [2, 8]}),
    "gang": (0.04, {"retries": 3, "pods": [2, 8], "gang": True}),
}


def scenario(seed, days, nodes, policies, with_faults):
    pods = str(shared("cases/public/openb_pod_list_default.csv.gz").absolute())
    faults = {
        "trace": str(shared("cases/public/infinitehbd_fault_trace.json.gz").absolute()),
        # Any few consecutive seeds are spread over the whole year, whose faults come in waves.
        "skip": f"{int(seed * GOLDEN % 1 * max(TRACE_DAYS - days, 0))}d",
        "fails": ["30%", "100%"],
    }
    common = {"trace": pods, "warm_start": True, "bugs": BUGS}
    return Scenario.model_validate(
        {
            "duration": f"{days}d",
            # The largest size in the trace of nodes, so that every pod fits.
            "nodes": [{"name": "gpu", "count": nodes, "cpu": 128, "memory": "768Gi", "gpus": 8}],
            "workloads": [
                {"name": name, "per_day": share * JOBS_A_DAY * nodes / NODES, **common, **own}
                for name, (share, own) in MIX.items()
            ],
            "faults": [faults] * with_faults,
            "maintenance": {"max_parallel": "10%"},
            "policies": [POLICIES[name] for name in policies],
        }
    )


def simulate(seeds, days, nodes, policies, *, with_faults=True, listing=False):
    records = defaultdict(list)
    for seed in seeds if days else ():
        plan = make_plan(Source(scenario(seed, days, nodes, policies, with_faults)), seed)
        for contender in plan.scenario.policies:
            began_s = time.process_time()
            record = loop.run(plan, contender)
            records[contender.title].append(record)
            assert record.jobs["complete"] > record.jobs["submitted"] / 3, record.jobs
            say(
                f"seed {seed}, {days} days, {contender.title}: {dict(record.jobs)}, "
                f"{record.pods} pods, {len(record.faults)} faults, {len(record.alarms)} alarms, "
                f"{record.events} events, {time.process_time() - began_s:.0f} s"
            )
            if listing and not contender.baseline:
                list_faults_and_false_alarms(record, plan.start_ms)
    return records


def list_faults_and_false_alarms(record, start_ms):
    def day(at_ms):
        return f"{(at_ms - start_ms) / UNIT_MS['d']:.3f}"

    for each in record.faults:
        fault = each.fault
        if each.found_at_ms or len(each.touched) >= 5:
            say(
                f"  {f'found at {day(each.found_at_ms)}' if each.found_at_ms else 'MISSED'}: "
                f"{fault.node}, days {day(fault.began_at_ms)} to {day(fault.ended_at_ms)}, "
                f"fails {fault.fails:.0%}, touched {len(each.touched)}, hurt {len(each.hurt)}, "
                f"failed {each.pods_failed} pods"
            )
    for alarm in record.alarms:
        if not alarm.is_true:
            ends_ms = [f.fault.ended_at_ms for f in record.faults if f.fault.node == alarm.node]
            past = [day(end_ms) for end_ms in ends_ms if end_ms <= alarm.at_ms]
            say(f"  FALSE at {day(alarm.at_ms)} (faults ended: {past}): {alarm.message}")


def say(line):
    print(line, file=sys.stderr, flush=True)


def share_figure(name, hits, total, at_least):
    return Figure(f"{name} ({hits} of {total})", 100 * hits / max(total, 1), "%", at_least=at_least)


def detection(policy, records):
    def target(percent):
        return percent if policy == OURS else None

    alarms = [alarm for record in records for alarm in record.alarms]
    right = sum(alarm.is_true for alarm in alarms)
    yield share_figure(f"{policy}: precision", right, len(alarms), target(95))
    faults = [fault for record in records for fault in record.faults]
    for what, among, at_least in (
        ("touch", [fault for fault in faults if len(fault.touched) >= 5], target(90)),
        ("fail", [fault for fault in faults if len(fault.hurt) >= 5], None),
    ):
        found = sum(fault.found_at_ms is not None for fault in among)
        name = f"{policy}: found, of faults that {what} five workloads"
        yield share_figure(name, found, len(among), at_least)


def harm(policy, records, stock):
    def jobs(runs):
        return sum(run.jobs["failed by faults"] for run in runs)

    def pods(runs):
        return sum(fault.pods_failed for run in runs for fault in run.faults)

    for what, count, at_most in (("Jobs", jobs, 0.2), ("pods", pods, None)):
        yield Figure(
            f"{policy}: {what} failed by faults",
            count(records),
            what,
            peer=count(stock),
            peer_name=STOCK,
            at_most=at_most if policy == OURS else None,
        )


def figures(
    seeds=SEEDS[:1], days=DAYS, quiet_days=QUIET_DAYS, nodes=NODES, only=None, listing=False
):
    policies = only or (STOCK, IN_A_ROW, OURS)
    detectors = [policy for policy in policies if policy != STOCK]
    records = simulate(seeds, days, nodes, policies, listing=listing)
    for policy in detectors if days else ():
        yield from detection(policy, records[policy])
        if STOCK in records:
            yield from harm(policy, records[policy], records[STOCK])
    # The baseline raises enough false alarms to count in a tenth of the time.
    for policy in detectors if quiet_days else ():
        its_days = max(quiet_days // 10, 1) if policy == IN_A_ROW else quiet_days
        policy = ALONE if policy == OURS else policy  # the harder case: retries may stay put
        quiet = simulate(seeds, its_days, nodes, [policy], with_faults=False, listing=listing)
        alarms = sum(len(record.alarms) for record in quiet[policy])
        node_days = nodes * its_days * len(seeds)
        name = f"{policy}: false alarms with no fault ({alarms} in {node_days:,} node-days)"
        rate = alarms * 10_000 / node_days
        yield Figure(name, rate, "in 10,000", at_most=1 if policy == ALONE else None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--days", type=int, default=DAYS, help="for each seed, with faults")
    parser.add_argument("--quiet-days", type=int, default=QUIET_DAYS, help="and without")
    parser.add_argument("--nodes", type=int, default=NODES)
    parser.add_argument("--only", nargs="+", choices=POLICIES, help="the policies to run")
    parser.add_argument("--list", dest="listing", action="store_true", help="faults, false alarms")
    show(figures(**vars(parser.parse_args())))
