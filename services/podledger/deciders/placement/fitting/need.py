"""A pod to find room for, and a unit of pods that go together or not at all."""

from __future__ import annotations

from dataclasses import dataclass, field

import orjson

from podledger.model.demands import Demands, NodeTerms
from podledger.model.placement_views import PodGroupView
from podledger.model.views import PodView


def demands_of(pod: PodView) -> Demands:
    assert pod.demands is not None
    return pod.demands


class Need:
    __slots__ = ("demands", "further_terms", "pod", "sole_claims", "welcome_key")

    def __init__(
        self,
        pod: PodView,
        further_terms: tuple[tuple[str, NodeTerms], ...] = (),
        sole_claims: tuple[str, ...] = (),
    ) -> None:
        """`further_terms` come from its volumes and its gang, each with what to say of a node
        that fails them. `sole_claims` are those that only one pod may use."""
        demands = self.demands = demands_of(pod)
        self.pod, self.further_terms, self.sole_claims = pod, further_terms, sole_claims
        self.welcome_key = orjson.dumps(
            (demands.node_selector, demands.node_terms, demands.tolerations, further_terms)
        )

    @property
    def shape(self) -> bytes:
        """Equal for needs that the same nodes have room for."""
        return self.welcome_key + orjson.dumps((self.demands.requests, self.demands.ports))


@dataclass(slots=True)
class Unit:
    needs: list[Need]
    quorum: int = 1
    group: PodGroupView | None = None
    first_choices: dict[str, int] = field(default_factory=dict)  # slots, by pod UID
