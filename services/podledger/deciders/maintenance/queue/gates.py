"""What can keep a whole lane from starting. The first gate that is shut gives the reason.

A message is written to every request that it holds back, so it must not change as nodes come and
go: it names limits, never counts.
"""

from __future__ import annotations

from podledger.deciders.frame.wait import Wait
from podledger.deciders.maintenance.census import CLUSTER, Tally
from podledger.deciders.maintenance.configuration import rival_message
from podledger.deciders.maintenance.queue.lanes import LaneKey
from podledger.deciders.maintenance.queue.windows import Opening, opening_at
from podledger.deciders.maintenance.site import Site
from podledger.model import names
from podledger.model.durations import format_duration, to_ms
from podledger.model.times import format_time

Limit = int | str | None


def _blind(site: Site, _: LaneKey) -> Wait | None:
    if site.unlisted and not site.read_only:
        return Wait("CannotSee", f"podledger cannot list and watch {', '.join(site.unlisted)}")
    return None


def _other_operator(site: Site, _: LaneKey) -> Wait | None:
    if site.state.rival and not site.read_only:
        return Wait("OtherOperator", rival_message(site.state.rival))
    return None


def _halted(site: Site, _: LaneKey) -> Wait | None:
    if site.state.halted is None:
        return None
    config = f"maintenanceoperatorconfig {names.MAINTENANCE_CONFIG} -n {site.policy.namespace}"
    resume = f"kubectl annotate {config} {names.HALTED}-"
    return Wait("Halted", f"Maintenance is halted ({site.state.halted}). To resume: {resume}")


def _outside_window(site: Site, _: LaneKey) -> Wait | None:
    opening = window_opening(site)
    if opening is None or opening.is_open:
        return None
    message = f"Waiting for the next window, which opens at {format_time(opening.until_ms)}"
    return Wait("WindowClosed", message, opening.until_ms)


def _pool_full(site: Site, lane: LaneKey) -> Wait | None:
    for number, value in lane.pools:
        pool, tally = site.policy.pools[number], site.census.tallies[number, value]
        name = f"pool {pool.name}" + (f" ({pool.by_label}={value})" if pool.by_label else "")
        if not _has_slot(tally, pool.max_parallel):
            limit = f"max_parallel is {pool.max_parallel}"
            return Wait("PoolFull", f"Waiting for a slot in {name}: {limit}")
        if not (lane.unavailable or _has_headroom(tally, pool.max_unavailable)):
            limit = f"max_unavailable is {pool.max_unavailable}"
            return Wait("PoolUnavailable", f"Waiting for nodes of {name} to return: {limit}")
    return None


def _no_turn(site: Site, _: LaneKey) -> Wait | None:
    """The slot, the rate and the pause bind by turns, so they share one message."""
    state, policy = site.state, site.policy
    has_slot = _has_slot(site.census.tallies[CLUSTER], state.max_parallel)
    start_ms = next_start_ms(site)
    if has_slot and start_ms is not None and start_ms <= state.passed_at_ms:
        return None
    limits = [f"maxParallelOperations is {state.max_parallel}"]
    if policy.rate.starts:
        limits.append(f"the rate {policy.rate.starts} in {format_duration(to_ms(policy.rate.per))}")
    if policy.pause:
        limits.append(f"the pause between nodes {format_duration(to_ms(policy.pause))}")
    return Wait("NoSlot", f"Waiting for a slot: {', '.join(limits)}")


def _no_headroom(site: Site, lane: LaneKey) -> Wait | None:
    limit = site.state.max_unavailable
    if lane.unavailable or _has_headroom(site.census.tallies[CLUSTER], limit):
        return None
    return Wait("TooManyUnavailable", f"Waiting for nodes to return: maxUnavailable is {limit}")


GATES = (_blind, _other_operator, _halted, _outside_window, _pool_full, _no_turn, _no_headroom)


def shut_gate(site: Site, lane: LaneKey) -> Wait | None:
    for gate in GATES:
        if wait := gate(site, lane):
            return wait
    return None


def shared_gates(site: Site) -> list[Wait | None]:
    """What every gate says of a node in no pool. Only pools can make a lane fare otherwise."""
    return [gate(site, LaneKey((), unavailable=False)) for gate in GATES]


def window_opening(site: Site) -> Opening | None:
    policy = site.policy
    if not policy.windows:
        return None
    expected_ms = to_ms(policy.expected_duration) if policy.expected_duration else 0
    return opening_at(policy.windows, expected_ms, site.state.passed_at_ms)


def next_start_ms(site: Site) -> int | None:
    """The earliest that the rate and the pause allow. None until a start under way has ended."""
    state, rate, pause = site.state, site.policy.rate, site.policy.pause
    spare = (rate.starts or 0) - len(site.admitted)
    if (pause and site.admitted) or (rate.starts and spare <= 0):
        return None
    at_ms = state.last_move_ms + to_ms(pause) if pause else 0
    if rate.starts and len(state.starts_ms) >= spare:
        at_ms = max(at_ms, state.starts_ms[-spare] + to_ms(rate.per))
    return at_ms


def _has_slot(tally: Tally, limit: Limit) -> bool:
    if isinstance(limit, str):
        limit = -(-int(limit[:-1]) * tally.size // 100)
    return limit is None or tally.busy < limit


def _has_headroom(tally: Tally, limit: Limit) -> bool:
    if isinstance(limit, str):
        limit = int(limit[:-1]) * tally.size // 100
    return limit is None or limit < 0 or tally.out < limit
