"""The hard constraints that depend on other objects: ports, volumes, pod affinity and spread."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from podledger.model.demands import Demands, HostPort, PodTerm, Spread
from podledger.model.views import PodView, View
from podledger.simulation.cluster.nodes import Mask, Nodes, matches_terms

EVERY_ADDRESS = ("", "0.0.0.0")
Placed = dict[str, tuple[PodView, Demands]]  # by UID


class Neighbours:
    def __init__(self, nodes: Nodes, others: list[View]) -> None:
        self._nodes = nodes
        self._others = {(view.kind, view.namespace, view.name): view for view in others}
        self._by_namespace: defaultdict[str, Placed] = defaultdict(dict)
        self._with_ports: Placed = {}
        # By the id of an anti-affinity term, which alike pods share: their number in each domain.
        self._shunning: dict[int, tuple[PodTerm, Counter[str]]] = {}

    def add(self, pod: PodView, demands: Demands) -> None:
        self.refresh(pod, demands)
        if demands.ports:
            self._with_ports[pod.uid] = pod, demands
        self._shun(pod, demands, 1)

    def refresh(self, pod: PodView, demands: Demands) -> None:
        self._by_namespace[pod.namespace][pod.uid] = pod, demands

    def discard(self, pod: PodView, demands: Demands) -> None:
        del self._by_namespace[pod.namespace][pod.uid]
        self._with_ports.pop(pod.uid, None)
        self._shun(pod, demands, -1)

    def allowed(self, pod: PodView, demands: Demands) -> Mask | None:
        """None if they rule out no node."""
        masks = [*self._own_rules(pod, demands), *self._rules_of_others(pod, demands)]
        return np.logical_and.reduce(masks) if masks else None

    def _own_rules(self, pod: PodView, demands: Demands) -> Iterator[Mask]:
        for name in demands.claims:
            claim = self._others.get(("PersistentVolumeClaim", pod.namespace, name))
            bound = claim.volume if claim and claim.kind == "PersistentVolumeClaim" else None
            volume = self._others.get(("PersistentVolume", "", bound or ""))
            if volume and volume.kind == "PersistentVolume" and volume.node_terms:
                yield np.array([matches_terms(volume.node_terms, n) for n in self._nodes.views])
        for term in demands.apart:
            yield ~self._in_domains(term, self._count(term))
        for term in demands.near:
            counts = self._count(term)
            if counts or not self._picks(term, pod):  # the first of its kind may go anywhere
                yield self._in_domains(term, counts)
        for spread in demands.spread:
            if spread.is_hard:
                yield self._within_skew(spread, pod, demands)

    def _rules_of_others(self, pod: PodView, demands: Demands) -> Iterator[Mask]:
        if demands.ports:
            taken = [
                self._nodes.positions[other.node or ""]
                for other, theirs in self._with_ports.values()
                if any(_clash(mine, port) for mine in demands.ports for port in theirs.ports)
            ]
            yield ~np.isin(np.arange(len(self._nodes.views)), taken)
        for term, domains in self._shunning.values():
            if self._picks(term, pod):
                yield ~self._in_domains(term, +domains)

    def _shun(self, pod: PodView, demands: Demands, change: int) -> None:
        for term in demands.apart:
            domain = self._nodes[pod.node or ""].labels.get(term.topology_key)
            if domain is not None:
                self._shunning.setdefault(id(term), (term, Counter()))[1][domain] += change

    def _within_skew(self, spread: Spread, pod: PodView, demands: Demands) -> Mask:
        key, nodes, outlook = spread.term.topology_key, self._nodes, self._nodes.outlook(demands)
        eligible = outlook.is_open if spread.honours_taints else outlook.matches
        domains = {
            node.labels[key]
            for node, is_eligible in zip(nodes.views, eligible, strict=True)
            if key in node.labels and (is_eligible or not spread.honours_affinity)
        }
        counts = self._count(spread.term, counts_leaving=False)
        fewest = min((counts[domain] for domain in domains), default=0)
        most = fewest * (len(domains) >= spread.min_domains) + spread.max_skew
        most -= self._picks(spread.term, pod)
        return np.array([key in n.labels and counts[n.labels[key]] <= most for n in nodes.views])

    def _count(self, term: PodTerm, *, counts_leaving: bool = True) -> Counter[str]:
        """The pods that the term picks, by domain."""
        domains = (
            self._nodes[pod.node or ""].labels.get(term.topology_key)
            for namespace, placed in self._by_namespace.items()
            if self._covers(term, namespace)
            for pod, _ in placed.values()
            if term.selector and term.selector.matches(pod.labels)
            if counts_leaving or pod.deleted_at_ms is None
        )
        return Counter(domain for domain in domains if domain is not None)

    def _in_domains(self, term: PodTerm, domains: Counter[str]) -> Mask:
        return np.array([n.labels.get(term.topology_key) in domains for n in self._nodes.views])

    def _picks(self, term: PodTerm, pod: PodView) -> bool:
        matches = term.selector is not None and term.selector.matches(pod.labels)
        return matches and self._covers(term, pod.namespace)

    def _covers(self, term: PodTerm, namespace: str) -> bool:
        if namespace in term.namespaces or term.namespace_selector is None:
            return namespace in term.namespaces
        view = self._others.get(("Namespace", "", namespace))
        labels = view.labels if view and view.kind == "Namespace" else {}
        return term.namespace_selector.matches({"kubernetes.io/metadata.name": namespace} | labels)


def _clash(one: HostPort, other: HostPort) -> bool:
    overlap = one.ip == other.ip or one.ip in EVERY_ADDRESS or other.ip in EVERY_ADDRESS
    return overlap and (one.port, one.protocol) == (other.port, other.protocol)
