"""Says when something goes wrong with a node, and when it comes right."""

from __future__ import annotations

from dataclasses import dataclass

from podledger.deciders.frame.context import Context, Voice
from podledger.deciders.frame.facts import Known
from podledger.model.views import NodeCondition, NodeView

CORDONED, EXISTS = "Cordoned", "Exists"
_CORDON_TAINT = "node.kubernetes.io/unschedulable"


@dataclass(slots=True)
class Trouble:
    """Only a node with an abnormal condition has a row."""

    conditions: dict[str, tuple[str, str]]  # the status and reason of each type


class NodeRecorder:
    def __init__(self, context: Context, voice: Voice) -> None:
        self._context, self._voice = context, voice
        self.troubles = context.store.table("attempts.node", Trouble)

    def see(self, known: Known[NodeView], before: NodeView | None) -> None:
        """`before` is None unless this change was watched as it happened."""
        node, row = known.view, self.troubles.get(known.view.uid)
        conditions = _conditions(known, self._context.clock.now_ms if before else None)
        old = row.conditions if row else {}
        new = {
            kind: (condition.status, condition.reason)
            for kind, condition in conditions.items()
            if condition.status != _normal_status(kind)
        }
        if new == old:
            return
        if new:
            self.troubles.put(node.uid, Trouble(new))
        else:
            self.troubles.drop(node.uid)
        for kind in sorted(old.keys() | new.keys()):
            if old.get(kind) != new.get(kind):
                self._report(node, kind, conditions.get(kind), was_watched=before is not None)

    def _report(
        self, node: NodeView, kind: str, condition: NodeCondition | None, *, was_watched: bool
    ) -> None:
        actor = self._context.actor if was_watched and kind in (CORDONED, EXISTS) else None
        self._voice.decision(
            node.ref,
            "node-condition",
            (condition.reason or kind) if condition else "ConditionRemoved",
            _describe(node, kind, condition) + (f" by {actor}" if actor else ""),
            condition=kind,
            status=condition.status if condition else None,
            changed_at_ms=condition.changed_at_ms if condition else None,
            actor=actor,
        )


def _conditions(known: Known[NodeView], now_ms: int | None) -> dict[str, NodeCondition]:
    node = known.view
    conditions = dict(node.conditions)
    if node.unschedulable:
        tainted = (taint.added_at_ms for taint in node.taints if taint.key == _CORDON_TAINT)
        conditions[CORDONED] = NodeCondition("True", "Cordoned", now_ms or next(tainted, None))
    else:
        conditions[CORDONED] = NodeCondition("False", "Uncordoned", now_ms)
    if known.gone:
        conditions[EXISTS] = NodeCondition("False", "Deleted", now_ms)
    else:
        conditions[EXISTS] = NodeCondition("True", "Restored", now_ms)
    return conditions


def _normal_status(kind: str) -> str:
    """Most conditions name a problem. Those that name a virtue can be told by their ending."""
    return "True" if kind.endswith(("Ready", "Healthy")) or kind == EXISTS else "False"


def _describe(node: NodeView, kind: str, condition: NodeCondition | None) -> str:
    if condition is None:
        return f"Node {node.name} no longer reports {kind}"
    if kind in (CORDONED, EXISTS):
        return f"Node {node.name} was {condition.reason.lower()}"
    because = f" ({condition.reason})" if condition.reason else ""
    return f"Node {node.name} has {kind}={condition.status}{because}"
