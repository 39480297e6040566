"""Selectors and affinity terms."""

from __future__ import annotations

from podledger.model.convert.metadata import Json
from podledger.model.selectors import NUMBER


def label_selector(selector: Json | None) -> Json | None:
    if selector is None:
        return None
    return {
        "labels": selector.get("matchLabels") or {},
        "requirements": _requirements(selector.get("matchExpressions")),
    }


def node_terms(selector: Json | None) -> list[Json] | None:
    if selector is None:
        return None
    return list(filter(None, map(node_term, selector.get("nodeSelectorTerms") or ())))


def node_term(term: Json) -> Json | None:
    """None for one that no node matches: it is empty, or compares with what is no number."""
    labels, name = map(_requirements, (term.get("matchExpressions"), term.get("matchFields")))
    bounds = (each["values"] for each in labels if each["operator"] in ("Gt", "Lt"))
    if not (labels or name) or not all(len(v) == 1 and NUMBER.fullmatch(v[0]) for v in bounds):
        return None
    return {"labels": labels, "name": name}


def pod_term(term: Json, metadata: Json) -> Json:
    selector = label_selector(term.get("labelSelector"))
    labels = metadata.get("labels") or {}
    # Before 1.34 the API server leaves a spread constraint's keys for the scheduler to look up.
    for key in term.get("matchLabelKeys") or ():
        if selector and key in labels and all(key != r["key"] for r in selector["requirements"]):
            selector["requirements"].append({"key": key, "operator": "In", "values": [labels[key]]})
    namespace_selector = label_selector(term.get("namespaceSelector"))
    own = [metadata.get("namespace") or ""] if namespace_selector is None else []
    return {
        "topology_key": term.get("topologyKey") or "",
        "selector": selector,
        "namespaces": term.get("namespaces") or own,
        "namespace_selector": namespace_selector,
    }


def _requirements(expressions: list[Json] | None) -> list[Json]:
    return [
        {"key": each["key"], "operator": each["operator"], "values": each.get("values") or ()}
        for each in expressions or ()
    ]
