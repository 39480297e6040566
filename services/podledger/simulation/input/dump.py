"""Takes nodes, pods and what constrains them from files that kubectl wrote."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from podledger.errors import BadInput
from podledger.files.documents import Document, read_documents
from podledger.model.convert import MalformedObject, view_of
from podledger.model.convert.metadata import Json
from podledger.model.maintenance_policy import PERCENTAGE
from podledger.model.maintenance_views import BudgetView, ConfigView, DaemonSetView
from podledger.model.views import NodeView, PodView, View

MOST_OBJECTS = 200_000
# What a look-first drain and placement read, and the model only passes on.
BYSTANDERS = ("PersistentVolumeClaim", "PersistentVolume", "Namespace", "PriorityClass")
KINDS = ("Node", "Pod", "PodDisruptionBudget", "MaintenanceOperatorConfig", *BYSTANDERS)


class Budget(NamedTuple):
    view: BudgetView
    min_available: int | str | None
    max_unavailable: int | str | None


@dataclass
class Dump:
    nodes: list[NodeView] = field(default_factory=list)
    pods: list[PodView] = field(default_factory=list)
    budgets: list[Budget] = field(default_factory=list)
    config: ConfigView | None = None
    others: list[View] = field(default_factory=list)
    newest_at_ms: int = 0
    notes: list[str] = field(default_factory=list)


def read_dump(paths: Sequence[Path]) -> Dump:
    found: dict[tuple[str, str, str], tuple[View, Json]] = {}  # the last of each name counts
    requests = strays = 0
    for path in paths:
        for kind, raw, place in _objects(path):
            requests += kind == "NodeMaintenance"
            if kind in KINDS:
                view = _view(kind, raw, place)
                found[kind, view.namespace, view.name] = view, raw
            if len(found) > MOST_OBJECTS:
                raise BadInput(f"{place}: a dump may hold at most {MOST_OBJECTS:,} objects")
    dump = Dump(newest_at_ms=max((view.created_at_ms for view, _ in found.values()), default=0))
    nodes = {name for kind, _, name in found if kind == "Node"}
    for _, (view, raw) in sorted(found.items(), key=lambda each: each[0]):
        if view.kind == "Pod" and view.node and view.node not in nodes:
            strays += 1
        else:
            _keep(dump, view, raw)
    dump.others += _daemon_sets(dump.pods)
    for count, what in (
        (strays, "pod{s} on a node that it lacks"),
        (requests, "NodeMaintenance request{s}; a cordoned node stays cordoned"),
    ):
        if count:
            dump.notes.append(
                f"Left out of the dump: {count:,} {what.format(s='s' * (count > 1))}."
            )
    if unplaced := sum(pod.node is None for pod in dump.pods):
        dump.notes.append(f"Pods that already had no node in the dump: {unplaced:,}.")
    return dump


def _objects(path: Path) -> Iterator[tuple[str, Json, _Place]]:
    document = None
    for document in read_documents(path):
        value, kind = document.value, ""
        steps: tuple[str, ...] = ()
        if isinstance(value, dict) and "items" in value:
            # The API server's own lists name the kind once, and not in each item.
            kind = str(value.get("kind", "")).removesuffix("List")
            value, steps = value["items"] or [], ("items",)
        for position, raw in enumerate(value if isinstance(value, list) else [value]):
            place = _Place(path, document, (*steps, position))
            if not isinstance(raw, dict) or not (raw.get("kind") or kind):
                raise BadInput(f"{place}: this is not a Kubernetes object")
            yield str(raw.get("kind") or kind), raw, place
    if document is None:
        raise BadInput(f"{path}: the file is empty; did kubectl fail?")


class _Place(NamedTuple):
    """Finding a line is costly, so it waits until there is an error."""

    path: Path
    document: Document
    steps: tuple[str | int, ...]

    def __str__(self) -> str:
        return f"{self.path}:{self.document.line_of(self.steps)}"


def _view(kind: str, raw: Json, place: _Place) -> View:
    metadata = raw.get("metadata")
    if isinstance(metadata, dict):
        # Dumps get edited, and a copied object keeps the UID of its original.
        uid = f"{kind}/{metadata.get('namespace') or ''}/{metadata.get('name')}"
        raw = raw | {"metadata": metadata | {"uid": uid, "resourceVersion": 0}}
    try:
        view = view_of(kind, raw, for_fitting=True)
    except MalformedObject as error:
        raise BadInput(f"{place}: {error}") from None
    if view.kind == "Node" and not view.allocatable:
        raise BadInput(f"{place}: Node has no status.allocatable, so nothing would fit on it")
    if view.kind == "PodDisruptionBudget" and not all(map(_is_limit, _limits(raw))):
        raise BadInput(f"{place}: a budget's limit must be a whole number or a percentage")
    return view


def _limits(budget: Json) -> tuple[Any, Any]:
    spec = budget.get("spec") or {}
    return spec.get("minAvailable"), spec.get("maxUnavailable")


def _is_limit(limit: object) -> bool:
    return limit is None or type(limit) is int or bool(PERCENTAGE.fullmatch(str(limit)))


def _keep(dump: Dump, view: View, raw: Json) -> None:
    if view.kind == "Node":
        dump.nodes.append(replace(view, cordoned_for=None, deleted_at_ms=None))
    elif view.kind == "Pod":
        if not view.finished and view.deleted_at_ms is None:
            dump.pods.append(replace(view, tracked=False, serial=None, disruption=None))
    elif view.kind == "PodDisruptionBudget":
        dump.budgets.append(Budget(replace(view, disrupted=()), *_limits(raw)))
    elif view.kind == "MaintenanceOperatorConfig":
        dump.config = view if view.name == "default" else dump.config
    else:
        dump.others.append(view)


def _daemon_sets(pods: list[PodView]) -> list[DaemonSetView]:
    """A drain would evict the pods of a DaemonSet that it cannot see."""
    owners = {
        (pod.namespace, pod.owner.name)
        for pod in pods
        if pod.owner and pod.owner.kind == "DaemonSet"
    }
    return [
        DaemonSetView(
            uid=f"DaemonSet/{namespace}/{name}",
            namespace=namespace,
            name=name,
            version=0,
            created_at_ms=0,
        )
        for namespace, name in sorted(owners)
    ]
