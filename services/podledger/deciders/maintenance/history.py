"""Records each request's phases, whoever drives it, and counts the nodes that go wrong."""

from __future__ import annotations

from podledger.deciders.maintenance.request import Request
from podledger.deciders.maintenance.site import Site
from podledger.model.durations import to_ms


def note_phase(site: Site, request: Request) -> None:
    row, view, phase = request.row, request.view, request.phase
    if phase == row.phase:
        return
    if row.phase == "RequestorFailed":
        row.recovered_at_ms = site.now_ms
    is_change, row.phase, row.phase_since_ms = bool(row.phase), phase, site.now_ms
    row.attempt = None
    if request.started:
        row.admission = row.complaint = None
        _note_start(site, request)
    elif row.started_at_ms is not None:
        note_end(site, request)
    site.save(request)
    site.voice.decision(
        request.ref,
        "enter",
        phase,
        f"Maintenance of {view.node} is {phase}",
        node=view.node,
        requestor=view.requestor,
        created_at_ms=view.created_at_ms,
    )
    if is_change and site.acting:
        site.voice.notice(request.ref, "ConditionChanged", phase)


def _note_start(site: Site, request: Request) -> None:
    """The rate and the pause count from here, as an admission may come to nothing, or late."""
    if request.row.started_at_ms is not None:
        return
    state, site.needs_pass = site.state, True
    request.row.started_at_ms = state.last_move_ms = site.now_ms
    if most := site.policy.rate.starts:
        state.starts_ms = [*state.starts_ms, site.now_ms][-most:]


def note_end(site: Site, request: Request) -> None:
    if request.row.started_at_ms is not None:
        site.state.last_move_ms, site.needs_pass = site.now_ms, True
    request.row.started_at_ms, request.row.struck = None, False


def watch_for_trouble(site: Site, request: Request) -> int | None:
    """Returns when it will be overdue."""
    row, expected = request.row, site.policy.expected_duration
    if row.struck or row.started_at_ms is None or site.policy.halt_after is None:
        return None
    overdue_at_ms = row.started_at_ms + to_ms(expected) if expected else None
    if request.phase == "RequestorFailed" or (request.phase == "Ready" and request.has_failed):
        strike(site, request, "failed")
    elif overdue_at_ms is not None and overdue_at_ms <= site.ticked_ms:
        strike(site, request, "overdue")
    else:
        return overdue_at_ms
    return None


def strike(site: Site, request: Request, how: str) -> None:
    state, most, node = site.state, site.policy.halt_after, request.view.node
    if most is None or request.row.struck:
        return
    request.row.struck = site.needs_pass = True
    if state.halted or any(each.startswith(f"{node} ") for each in state.strikes):
        return
    state.strikes.append(f"{node} ({how})")
    if len(state.strikes) >= most:
        state.halted = f"after {', '.join(state.strikes)}"[:900]
        site.voice.decision(site.config_ref, "halt", "TooManyFailures", f"Halted {state.halted}")
