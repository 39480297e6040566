"""A Node's view. Heartbeats and messages are left out, so that routine updates are no news."""

from __future__ import annotations

from pydantic import TypeAdapter

from podledger.model.convert.metadata import LONGEST_TEXT, Json, common_fields
from podledger.model.names import CORDONED_FOR
from podledger.model.times import parse_time_ms
from podledger.model.views import NodeView

_validate = TypeAdapter(NodeView).validator.validate_python


def node_view(node: Json) -> NodeView:
    metadata, spec, status = node["metadata"], node.get("spec") or {}, node.get("status") or {}
    fields = common_fields(metadata)
    fields["namespace"] = ""
    fields["labels"] = metadata.get("labels") or {}
    fields["unschedulable"] = spec.get("unschedulable") or False
    fields["provider_id"] = spec.get("providerID")
    fields["system_uuid"] = (status.get("nodeInfo") or {}).get("systemUUID") or None
    annotations = metadata.get("annotations") or {}
    fields["cordoned_for"] = annotations.get(CORDONED_FOR)
    fields["annotations"] = {
        key: text[:LONGEST_TEXT]
        for key, text in annotations.items()
        if key.startswith("podledger.io/") and key != CORDONED_FOR
    }
    fields["taints"] = [
        {
            "key": taint["key"],
            "value": taint.get("value") or "",
            "effect": taint.get("effect") or "",
            "added_at_ms": parse_time_ms(taint.get("timeAdded")),
        }
        for taint in spec.get("taints") or ()
    ]
    fields["conditions"] = {
        condition["type"]: {
            "status": condition.get("status") or "Unknown",
            "reason": condition.get("reason") or "",
            "changed_at_ms": parse_time_ms(condition.get("lastTransitionTime")),
        }
        for condition in status.get("conditions") or ()
    }
    view: NodeView = _validate(fields)
    return view
