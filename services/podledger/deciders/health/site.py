"""The nodes as they now are, and what podledger has left on them."""

from __future__ import annotations

from podledger.deciders.frame.context import Context
from podledger.deciders.frame.facts import Known
from podledger.deciders.frame.label_index import Groups
from podledger.model import health_names as names
from podledger.model.maintenance_views import RequestView
from podledger.model.times import parse_time_ms
from podledger.model.views import NodeView, Ref


class Site:
    """Holds only what this epoch has seen: a kind that could not be listed is not acted on."""

    def __init__(self, context: Context) -> None:
        self._context, terms = context, context.terms
        self.policy = terms.policy.health
        # Nodes belong to no namespace, and a taint may be that of a podledger that serves all.
        self.may_write = not terms.read_only and terms.namespace is None
        self.acts = self.may_write and self.policy.mode == "act"
        self.files = (
            self.acts and terms.policy.maintenance.enabled and "NodeMaintenance" in terms.kinds
        )
        self.nodes: dict[str, NodeView] = {}
        self._requests = Groups()  # ours, by node name
        for node in context.facts.nodes.rows.values():
            self.see_node(node)
        for request in context.facts.requests.rows.values():
            self.see_request(request, None)

    def see_node(self, known: Known[NodeView]) -> None:
        node = known.view
        if not known.gone and known.epoch == self._context.terms.epoch:
            self.nodes[node.name] = node
        elif node.name in self.nodes and self.nodes[node.name].uid == node.uid:
            del self.nodes[node.name]

    def see_request(self, known: Known[RequestView], before: RequestView | None) -> None:
        request = known.view
        if before:
            self._requests.discard(before.node, before.uid)
        is_current = not known.gone and known.epoch == self._context.terms.epoch
        if is_current and request.requestor == names.REQUESTOR:
            self._requests.add(request.node, request.uid)

    def requests_on(self, node: str) -> list[RequestView]:
        rows = self._context.facts.requests.rows
        return [rows[uid].view for uid in sorted(self._requests[node])]

    def nodes_with_requests(self) -> set[str]:
        rows = self._context.facts.requests.rows
        return {rows[uid].view.node for uid in self._requests.everyone()}

    def is_withdrawn(self, request_uid: str, node: str) -> bool:
        """Deleted, or edited to name another node."""
        known = self._context.facts.requests.get(request_uid)
        if known is None or known.gone:
            return True
        return known.view.deleted_at_ms is not None or known.view.node != node

    def ref_of(self, name: str) -> Ref:
        """A log of pods alone has no Node objects."""
        return self.nodes[name].ref if name in self.nodes else Ref("Node", "", name, "")

    def conditions_against(self, name: str) -> list[str]:
        conditions = self.nodes[name].conditions if name in self.nodes else {}
        found = []
        for setting in self.policy.conditions:
            kind, _, status = setting.partition("=")
            if kind in conditions and conditions[kind].status == (status or "True"):
                found.append(f"{kind}={status or 'True'}")
        return found


def identity_of(node: NodeView) -> str | None:
    return node.provider_id or node.system_uuid or None


def has_taint(node: NodeView | None) -> bool:
    return node is not None and any(taint.key == names.SUSPECT_TAINT for taint in node.taints)


def is_marked(node: NodeView | None) -> bool:
    return node is not None and (names.SUSPECTED_AT in node.annotations or has_taint(node))


def is_exempt(node: NodeView | None) -> bool:
    """Anything but a plain no is taken as a yes, since that is the harmless mistake."""
    return node is not None and node.annotations.get(names.EXEMPT, "false").lower() != "false"


def time_on(node: NodeView | None, annotation: str) -> int | None:
    try:
        return parse_time_ms(node.annotations.get(annotation)) if node else None
    except (ValueError, OverflowError):
        return None


def is_ready(request: RequestView) -> bool:
    """The node has been handed over, and someone may be at work on it."""
    ready = request.status.condition("Ready")
    return ready is not None and ready.status == "True"
