"""Works the records up into the JSON output, from which the table and the page are made."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from statistics import median_low
from typing import Any

from podledger.deciders.maintenance.queue.windows import opening_at
from podledger.model.durations import UNIT_MS, to_ms
from podledger.model.maintenance_policy import Window
from podledger.model.times import format_time
from podledger.simulation.input.scenario import Contender
from podledger.simulation.plan import Plan
from podledger.simulation.record import FaultRecord, Outage, Record, RequestRecord

Entry = dict[str, Any]
ENDINGS = {
    "complete": "complete",
    "failedByFaults": "failed by faults",
    "failedByBugs": "failed by bugs",
    "failedByEvictions": "failed by evictions",
}


def summarise(plan: Plan, records: Sequence[Record]) -> Entry:
    contenders = plan.scenario.policies
    return {
        "seed": plan.seed,
        "from": format_time(plan.start_ms),
        "until": format_time(plan.end_ms),
        "nodes": len(plan.cluster.nodes),
        "notes": plan.cluster.notes,
        "policies": [_policy(plan, *each) for each in zip(contenders, records, strict=True)],
    }


def _policy(plan: Plan, contender: Contender, record: Record) -> Entry:
    ended = {key: record.jobs[ending] for key, ending in ENDINGS.items()}
    submitted = record.jobs["submitted"]
    return {
        "name": contender.title,
        "jobs": {"submitted": submitted, **ended, "unfinished": submitted - sum(ended.values())},
        "health": _health(plan, record),
        "maintenance": _maintenance(contender.settings.maintenance.windows, record),
        "faults": [_fault(each, plan) for each in record.faults],
        "alarms": [
            {"node": a.node, "at": _time(a.at_ms), "faulty": a.is_true, "message": a.message}
            for a in record.alarms
        ],
        "outages": [
            {"node": each.node, "from": _time(each.began_at_ms), "until": _time(each.ended_at_ms)}
            for each in record.outages
        ],
        "requests": [_request(each) for each in record.requests],
        "evictions": [
            {
                "at": _time(each.at_ms),
                "node": each.node,
                "namespace": each.namespace,
                "pod": each.pod,
                "owner": each.owner,
            }
            for each in record.evictions
        ],
        "unplacedPods": record.unplaced,
        "series": record.series,
    }


def _health(plan: Plan, record: Record) -> Entry:
    delays_ms = [f.found_at_ms - f.fault.began_at_ms for f in record.faults if f.found_at_ms]
    by_node: dict[str, list[FaultRecord]] = {}
    for each in record.faults:
        by_node.setdefault(each.fault.node, []).append(each)
    wasted_ms = sum(_healthy_ms(o, by_node.get(o.node, []), plan.end_ms) for o in record.outages)
    return {
        "faults": len(record.faults),
        "faultsThatFailedPods": sum(each.pods_failed > 0 for each in record.faults),
        "faultsFound": len(delays_ms),
        "medianSecondsToFind": median_low(delays_ms) // 1000 if delays_ms else None,
        "alarms": len(record.alarms),
        "falseAlarms": sum(not alarm.is_true for alarm in record.alarms),
        "podsFailed": sum(each.pods_failed for each in record.faults),
        "gpuHoursLost": _hours(record.lost_gpu_ms),
        "healthyNodeHoursOut": _hours(wasted_ms),
    }


def _healthy_ms(outage: Outage, faults: list[FaultRecord], end_ms: int) -> int:
    """The part of an outage that no fault covers. The faults come in order of start."""
    at_ms, until_ms, healthy_ms = outage.began_at_ms, outage.ended_at_ms or end_ms, 0
    for each in faults:
        healthy_ms += max(min(each.fault.began_at_ms, until_ms) - at_ms, 0)
        at_ms = max(at_ms, each.fault.ended_at_ms)
    return healthy_ms + max(until_ms - at_ms, 0)


def _maintenance(windows: Sequence[Window], record: Record) -> Entry:
    done_ms = [each.done_at_ms for each in record.requests if each.done_at_ms]
    is_done = bool(done_ms) and len(done_ms) == len(record.requests)
    starts_ms = [each.started_at_ms for each in record.requests if each.started_at_ms]
    openings = Counter(_opened_at_ms(windows, at_ms) for at_ms in starts_ms if windows)
    used = [{"opensAt": _time(at_ms), "nodes": count} for at_ms, count in sorted(openings.items())]
    return {
        "requests": len(record.requests),
        "done": len(done_ms),
        "doneAt": _time(max(done_ms)) if is_done else None,
        "windows": used if windows else None,
        "podsEvicted": len(record.evictions),
        "gpuHoursLost": _hours(sum(each.lost_gpu_ms for each in record.evictions)),
    }


def _opened_at_ms(windows: Sequence[Window], at_ms: int) -> int:
    openings = ((opening_at([window], 0, at_ms), to_ms(window.duration)) for window in windows)
    return min(
        (each.until_ms - span_ms for each, span_ms in openings if each.is_open), default=at_ms
    )


def _fault(record: FaultRecord, plan: Plan) -> Entry:
    fault = record.fault
    return {
        "node": fault.node,
        "from": _time(fault.began_at_ms),
        "until": _time(fault.ended_at_ms if fault.ended_at_ms <= plan.end_ms else None),
        "fails": round(fault.fails, 3),
        "jobsTouched": len(record.touched),
        "podsFailed": record.pods_failed,
        "foundAt": _time(record.found_at_ms),
    }


def _request(record: RequestRecord) -> Entry:
    return {
        "node": record.planned.node,
        "phase": record.phase,
        "startedAt": _time(record.started_at_ms),
        "readyAt": _time(record.ready_at_ms),
        "doneAt": _time(record.done_at_ms),
        "waitsFor": record.waits_for or None,
    }


def _time(at_ms: int | None) -> str | None:
    return None if at_ms is None else format_time(at_ms)


def _hours(span_ms: int) -> float:
    return round(span_ms / UNIT_MS["h"], 1)
