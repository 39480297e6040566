"""One cluster as node maintenance sees it, and the ways in which it speaks of requests."""

from __future__ import annotations

from podledger.deciders.frame.context import Context, Voice
from podledger.deciders.frame.label_index import Groups
from podledger.deciders.frame.wait import Wait, report_wait
from podledger.deciders.maintenance.census import Census
from podledger.deciders.maintenance.occupancy import Occupancy
from podledger.deciders.maintenance.request import Request
from podledger.deciders.maintenance.rows import QueueRow, Tables
from podledger.deciders.placement.decider import PlacementDecider
from podledger.model import names
from podledger.model.views import NodeView, Ref

QUEUE_KEY = "self"
NEEDED_TO_CLEAN_UP = ("Node", "NodeMaintenance")
NEEDED_TO_START = (*NEEDED_TO_CLEAN_UP, "MaintenanceOperatorConfig", "DaemonSet", "Lease")


class Site:
    def __init__(
        self, context: Context, tables: Tables, voice: Voice, placement: PlacementDecider
    ) -> None:
        self.placement = placement
        self.context, self.tables, self.voice = context, tables, voice
        terms = context.terms
        self.policy, self.read_only = terms.policy.maintenance, terms.read_only
        self.unlisted = [kind for kind in NEEDED_TO_START if kind not in terms.kinds]
        self.state = tables.queue.get(QUEUE_KEY) or QueueRow()
        self.census = Census(self.policy.pools)
        self.occupancy = Occupancy(context.facts, self.policy)
        self.requests: dict[str, Request] = {}
        self.requests_on = Groups()  # UIDs by node name
        self.admitted: set[str] = set()  # those with a slot that are not yet Scheduled
        self.misfits: set[str] = set()
        self.daemon_sets = Groups()  # UIDs by namespace and name
        self.config_uid = ""
        # What the event being applied has touched. Empty between events.
        self.touched_requests: set[str] = set()
        self.touched_nodes: set[str] = set()
        self.needs_pass = False
        self.has_opening = False

    @property
    def now_ms(self) -> int:
        return self.context.clock.now_ms

    @property
    def ticked_ms(self) -> int:
        return self.context.clock.ticked_ms

    @property
    def may_clean_up(self) -> bool:
        is_blind = any(kind in self.unlisted for kind in NEEDED_TO_CLEAN_UP)
        return not (self.read_only or self.state.rival or is_blind)

    @property
    def acting(self) -> bool:
        return self.may_clean_up and self.policy.enabled and not self.unlisted

    @property
    def config_ref(self) -> Ref:
        kind = "MaintenanceOperatorConfig"
        return Ref(kind, self.policy.namespace, names.MAINTENANCE_CONFIG, self.config_uid)

    def node_of(self, request: Request) -> NodeView | None:
        return self.census.nodes.get(request.view.node)

    def touch_node(self, name: str) -> None:
        self.touched_nodes.add(name)
        self.touched_requests |= self.requests_on[name]

    def count_slot(self, request: Request, *, gone: bool = False) -> None:
        """Call this after any change to a request's phase or admission."""
        node, uid, holders = request.view.node, request.ref.uid, self.census.holders
        holds = request.holds_slot and not gone
        is_admitted = holds and not request.started
        if is_admitted != (uid in self.admitted):
            self.admitted ^= {uid}
            self.needs_pass = True
        if holds == (uid in holders[node]):
            return
        (holders.add if holds else holders.discard)(node, uid)
        self.has_opening |= not holds
        self.census.recount(node)
        self.touch_node(node)
        self.needs_pass = True

    def save(self, request: Request) -> None:
        self.tables.requests.put(request.ref.uid, request.row)

    def save_state(self) -> None:
        self.tables.queue.put(QUEUE_KEY, self.state)

    def set_wait(self, request: Request, wait: Wait | None) -> None:
        """Records why it waits, and says so when that changes."""
        old = request.row.wait
        if wait == old:
            return
        request.row.wait = wait
        self.save(request)
        report_wait(self.voice, request.ref, old, wait)

    def warn(self, request: Request, reason: str, message: str) -> None:
        """A Warning Event, unless it would repeat the last."""
        if self.acting and request.row.complaint != message:
            request.row.complaint = message
            self.voice.notice(request.ref, reason, message, warning=True)
