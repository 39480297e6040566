"""Views of the kinds that only placement reads."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from podledger.model.demands import Amounts, GroupKind, NodeTerms
from podledger.model.objects import ObjectView


@dataclass(slots=True)
class GroupStatus:
    phase: str = ""
    running: int = 0
    succeeded: int = 0
    failed: int = 0


@dataclass(slots=True, kw_only=True)
class PodGroupView(ObjectView):
    kind: GroupKind
    min_member: int = 1
    min_resources: Amounts = field(default_factory=dict)
    priority_class: str | None = None
    timeout_ms: int | None = None  # from its creation
    required_keys: tuple[str, ...] = ()  # node labels on which all members must agree
    preferred_keys: tuple[str, ...] = ()
    node_terms: NodeTerms | None = None
    objection: str | None = None
    status: GroupStatus = field(default_factory=GroupStatus)


@dataclass(slots=True, kw_only=True)
class PriorityClassView(ObjectView):
    kind: Literal["PriorityClass"] = "PriorityClass"
    value: int = 0
    preemptible: bool = False
    protection_ms: int = 0


@dataclass(slots=True, kw_only=True)
class ClaimView(ObjectView):
    kind: Literal["PersistentVolumeClaim"] = "PersistentVolumeClaim"
    volume: str | None = None  # set once it is fully bound
    for_one_pod: bool = False


@dataclass(slots=True, kw_only=True)
class VolumeView(ObjectView):
    kind: Literal["PersistentVolume"] = "PersistentVolume"
    node_terms: NodeTerms | None = None


@dataclass(slots=True, kw_only=True)
class NamespaceView(ObjectView):
    kind: Literal["Namespace"] = "Namespace"
    labels: dict[str, str] = field(default_factory=dict)


PlacementView = PodGroupView | PriorityClassView | ClaimView | VolumeView | NamespaceView
