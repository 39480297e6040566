"""Standing rules that belong to no one request: stray cordons, the pending taint, the halt."""

from __future__ import annotations

from podledger.deciders.frame.retry import failed_again, not_before_ms, retry_after
from podledger.deciders.maintenance.rows import Chore
from podledger.deciders.maintenance.site import Site
from podledger.model import names
from podledger.model.commands import Command
from podledger.model.events import Result
from podledger.model.maintenance_actions import (
    MaintenanceAction,
    MarkHalted,
    SetPendingTaint,
    Uncordon,
)
from podledger.model.views import NodeView, Ref

HALT = "halt"
NODE_PREFIX = "node/"


def care_for_node(site: Site, name: str) -> None:
    node = site.census.nodes.get(name)
    action = _node_action(site, node) if node and site.may_clean_up else None
    is_new = site.tables.chores.get(NODE_PREFIX + name) is None
    if node and action and is_new:
        site.voice.decision(node.ref, *_describe(action))
    _pursue(site, NODE_PREFIX + name, node.ref if node else site.config_ref, action)


def store_halt(site: Site) -> None:
    """On the configuration it survives a lost ledger, and a person can see it and lift it."""
    state, action = site.state, None
    if state.halted and not state.halt_is_stored and site.acting:
        action = MarkHalted(
            why=state.halted,
            max_parallel=state.max_parallel,
            max_unavailable=state.max_unavailable,
            lifetime_ms=state.lifetime_ms,
        )
    _pursue(site, HALT, site.config_ref, action)


def chore_resolved(site: Site, command: Command, result: Result) -> None:
    is_halt = command.action.type == "mark_halted"
    key = HALT if is_halt else NODE_PREFIX + command.subject.name
    if chore := site.tables.chores.get(key):
        # After a success it is dropped, unless that had no effect.
        retry = retry_after(result, chore.retry, site.now_ms)
        site.tables.chores.put(key, Chore(retry=retry or failed_again(chore.retry, site.now_ms)))
    chore_due(site, key)


def chore_due(site: Site, key: str) -> None:
    if key == HALT:
        site.needs_pass = True
    else:
        site.touched_nodes.add(key.removeprefix(NODE_PREFIX))


def _pursue(site: Site, key: str, subject: Ref, action: MaintenanceAction | None) -> None:
    chore = site.tables.chores.get(key)
    if (chore is None and action is None) or (chore and chore.sent):
        return
    retry = chore.retry if chore else None
    is_early = not_before_ms(retry) > site.now_ms
    site.voice.wake(key, not_before_ms(retry) if action and is_early else None)
    if action is None:
        site.tables.chores.drop(key)
    elif not is_early:
        site.tables.chores.put(key, Chore(sent=True, retry=retry))
        site.voice.command(subject, action)


def _node_action(site: Site, node: NodeView) -> Uncordon | SetPendingTaint | None:
    if node.cordoned_for is not None and _is_stray(site, node, node.cordoned_for):
        return Uncordon(node=node.ref, mark=node.cordoned_for)
    is_tainted = any(taint.key == names.PENDING_TAINT for taint in node.taints)
    # Once tainted, it stays so until its turn comes, or new work would keep it waiting again.
    wants_taint = bool(is_tainted or site.occupancy.protected_on(node.name)) and any(
        not (request.started or request.deleted or request.rules.problem)
        for request in map(site.requests.__getitem__, site.requests_on[node.name])
    )
    wants_taint = wants_taint and site.policy.enabled
    if wants_taint == is_tainted or (wants_taint and not site.acting):
        return None
    return SetPendingTaint(node=node.ref, present=wants_taint)


def _is_stray(site: Site, node: NodeView, mark: str) -> bool:
    """Whether no request will undo this cordon, as when it landed after the request had gone."""
    holders = [site.requests[uid] for uid in site.census.holders[node.name]]
    if any(each.started and each.view.cordon and each.ref.uid != mark for each in holders):
        return False  # it will take the cordon over
    request = site.requests.get(mark)
    return request is None or request.initial_state != "false"


def _describe(action: Uncordon | SetPendingTaint) -> tuple[str, str, str]:
    if action.type == "uncordon":
        return "repair", "StrayCordon", "Uncordon: the request that it was cordoned for is over"
    if action.present:
        return "taint", "Protected", "New work should prefer other nodes: maintenance is waiting"
    return "untaint", "NotWaiting", "Maintenance no longer waits for this node"
