"""Looks up what a pod's volumes and its gang add to its demands."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from podledger.deciders.frame.facts import Known
from podledger.deciders.frame.wait import Wait
from podledger.deciders.placement.fitting.floor import Floor
from podledger.deciders.placement.fitting.need import Need, demands_of
from podledger.deciders.placement.gangs import Gang
from podledger.model.demands import NodeTerm, NodeTerms
from podledger.model.placement_views import ClaimView, PriorityClassView, VolumeView
from podledger.model.selectors import Requirement
from podledger.model.views import PodView

FurtherTerms = list[tuple[str, NodeTerms]]


class Catalogue:
    """The objects that pods refer to by name."""

    def __init__(self) -> None:
        self._views: dict[tuple[str, str, str], Any] = {}

    def see(self, known: Known[Any]) -> None:
        view = known.view
        key = view.kind, view.namespace, view.name
        if not known.gone:
            self._views[key] = view
        elif key in self._views and self._views[key].uid == view.uid:
            del self._views[key]

    def claim(self, namespace: str, name: str) -> ClaimView | None:
        return self._views.get(("PersistentVolumeClaim", namespace, name))

    def volume(self, name: str) -> VolumeView | None:
        return self._views.get(("PersistentVolume", "", name))

    def priority_class(self, name: str | None) -> PriorityClassView | None:
        return self._views.get(("PriorityClass", "", name or ""))


def need_of(
    pod: PodView,
    gang: Gang | None,
    catalogue: Catalogue,
    floor: Floor,
    leaving: Container[str] = (),
) -> Need | Wait:
    """A wait if no node can do. Members that are `leaving` do not tie the gang to their domain."""
    demands = demands_of(pod)
    if demands.unsupported:
        return Wait(
            "Unsupported", f"It uses {demands.unsupported}, which podledger does not handle"
        )
    terms = _gang_terms(gang, floor, leaving) if gang else []
    sole_claims = []
    for name in demands.claims:
        claim = catalogue.claim(pod.namespace, name)
        volume = catalogue.volume(claim.volume) if claim and claim.volume else None
        if claim is None or volume is None or claim.deleted_at_ms is not None:
            return Wait("VolumeNotReady", f"The PersistentVolumeClaim {name} {_trouble(claim)}")
        if volume.node_terms is not None:
            terms.append(
                ("node(s) didn't match PersistentVolume's node affinity", volume.node_terms)
            )
        if claim.for_one_pod:
            sole_claims.append(name)
    return Need(pod, tuple(terms), tuple(sole_claims))


def _trouble(claim: ClaimView | None) -> str:
    if claim is None:
        return "does not exist"
    if claim.deleted_at_ms is not None:
        return "is being deleted"
    if claim.volume:
        return f"is bound to the volume {claim.volume}, which does not exist"
    return "is unbound, and podledger neither binds volumes nor picks a node for them"


def _gang_terms(gang: Gang, floor: Floor, leaving: Container[str]) -> FurtherTerms:
    group, terms = gang.view, FurtherTerms()
    if group and group.node_terms is not None:
        terms.append(("node(s) didn't match the PodGroup's nodeSelector", group.node_terms))
    if group and group.required_keys:
        slots = (
            floor.slots.by_name[node] for uid, node in gang.nodes.items() if uid not in leaving
        )
        anchor = next(filter(None, map(floor.nodes.views.get, slots)), None)
        labels = anchor.labels if anchor else {}
        domain = tuple(
            Requirement(key, "In", (labels[key],)) if key in labels else Requirement(key, "Exists")
            for key in group.required_keys
        )
        terms.append(("node(s) were outside the PodGroup's topology domain", (NodeTerm(domain),)))
    return terms
