"""What a pod asks of the node that runs it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Literal

import orjson
from pydantic import AfterValidator

from podledger.model.selectors import Requirement, Selector

Amounts = dict[str, int]  # by resource: CPU in thousandths, all else in whole units
GroupKind = Literal["GodelPodGroup", "PodGroup"]  # Gödel's, and that of scheduler-plugins
MOST_SHARED = 4096


@dataclass(slots=True)
class NodeTerm:
    labels: tuple[Requirement, ...] = ()
    name: tuple[Requirement, ...] = ()


NodeTerms = tuple[NodeTerm, ...]  # a node must match one of them


@dataclass(slots=True)
class Toleration:
    key: str  # empty for any
    value: str | None  # None for any
    effect: str  # empty for any


@dataclass(slots=True)
class HostPort:
    port: int
    protocol: str
    ip: str


@dataclass(slots=True)
class PodTerm:
    """Some pods, and the node label that says what counts as near them."""

    topology_key: str
    selector: Selector | None  # None matches no pod
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector | None = None


@dataclass(slots=True)
class Spread:
    term: PodTerm
    max_skew: int
    is_hard: bool
    min_domains: int = 1
    honours_affinity: bool = True
    honours_taints: bool = False


@dataclass(slots=True)
class Nomination:
    node: str
    victims: tuple[str, ...] = ()  # UIDs


@dataclass(slots=True, kw_only=True)
class Demands:
    scheduler: str = "default-scheduler"
    requests: Amounts = field(default_factory=dict)  # effective, with a count of one under `pods`
    ports: tuple[HostPort, ...] = ()
    claims: tuple[str, ...] = ()
    gated: bool = False

    node_selector: dict[str, str] = field(default_factory=dict)
    node_terms: NodeTerms | None = None
    tolerations: tuple[Toleration, ...] = ()
    near: tuple[PodTerm, ...] = ()
    apart: tuple[PodTerm, ...] = ()
    spread: tuple[Spread, ...] = ()

    node_wishes: tuple[tuple[int, NodeTerm], ...] = ()  # with their weights
    pod_wishes: tuple[tuple[int, PodTerm], ...] = ()  # a negative weight is for anti-affinity
    soft_constraints: dict[str, int] = field(default_factory=dict)  # weights, by plugin
    hard_constraints: tuple[str, ...] = ()

    priority: int = 0
    priority_class: str | None = None
    preempts: bool = True
    preemptible: bool | None = None  # None leaves it to the PriorityClass
    protection_ms: int | None = None
    nomination: Nomination | None = None
    group_kind: GroupKind | None = None  # of the group that the pod's view names

    unsupported: str | None = None  # a need of which podledger cannot tell where it is met
    objection: str | None = None  # an annotation that is malformed, or asks for what it lacks


_shared: dict[bytes, Demands] = {}


def share(demands: Demands) -> Demands:
    """The pods of a workload ask for the same, so one copy in memory will do."""
    if len(_shared) >= MOST_SHARED:
        _shared.clear()
    return _shared.setdefault(orjson.dumps(demands), demands)


SharedDemands = Annotated[Demands, AfterValidator(share)]
