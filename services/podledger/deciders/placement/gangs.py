"""The members of each pod group, and how far each has come."""

from __future__ import annotations

from collections import Counter
from typing import Literal

from sortedcontainers import SortedDict

from podledger.deciders.placement.fitting.slots import Vector
from podledger.deciders.placement.rows import GangRow, PodRow
from podledger.model.placement_views import PodGroupView
from podledger.model.views import PodView

Standing = Literal[
    "gated", "waiting", "nominated", "held", "sent", "void",
    "bound", "running", "succeeded", "failed"
]  # fmt: skip
SEATED: tuple[Standing, ...] = ("held", "sent", "bound", "running")
# Gödel's controller reads all of these as Scheduled.
SCHEDULED_PHASES = ("Scheduled", "Running", "Finished", "Failed")


def gang_key(kind: str, namespace: str, name: str) -> str:
    return f"{kind}/{namespace}/{name}"


def gang_key_of(pod: PodView) -> str | None:
    if pod.gang and pod.demands and pod.demands.group_kind:
        return gang_key(pod.demands.group_kind, pod.namespace, pod.gang)
    return None


def standing_of(pod: PodView, row: PodRow | None) -> Standing | None:
    if pod.node and pod.finished:
        return "succeeded" if pod.phase == "Succeeded" else "failed"
    if pod.deleted_at_ms is not None or pod.finished:
        return None
    if pod.node:
        return "running" if pod.phase == "Running" else "bound"
    if row is None:
        return "gated"
    if row.hold is None:
        return "waiting"
    if row.hold.stage == "binding":
        return "sent" if row.errand.sent else "held"
    return "sent" if row.hold.stage == "accepted" else row.hold.stage


class Gang:
    def __init__(self, key: str) -> None:
        self.key, self.name = key, key.split("/", 2)[2]
        self.view: PodGroupView | None = None
        self.row = GangRow()
        self.standings: dict[str, Standing] = {}  # by pod UID
        self.counts: Counter[Standing] = Counter()
        self.nodes: SortedDict[str, str] = SortedDict()  # of the seated members, by UID
        self.ours: set[str] = set()  # the members that name this scheduler
        self.reserved_room: dict[str, tuple[Vector, Vector]] = {}  # slots and amounts, by resource

    def file(self, uid: str, standing: Standing | None, node: str | None) -> None:
        if old := self.standings.pop(uid, None):
            self.counts[old] -= 1
            self.nodes.pop(uid, None)
        if standing:
            self.standings[uid] = standing
            self.counts[standing] += 1
        if node and standing in SEATED:
            self.nodes[uid] = node

    def count(self, *standings: Standing) -> int:
        return sum(self.counts[each] for each in standings)

    def members(self, *standings: Standing) -> list[str]:
        return sorted(uid for uid, standing in self.standings.items() if standing in standings)

    @property
    def short(self) -> int:
        """How many more members must get a node."""
        return (self.view.min_member if self.view else 1) - self.count(*SEATED, "succeeded")

    @property
    def outlook(self) -> object:
        """What its waiting members' chances depend on. Seated members tie it to their domain."""
        return self.short, self.count("void"), bool(self.nodes)

    @property
    def is_forming(self) -> bool:
        """Whether its waiting members go together. Otherwise each goes alone."""
        return self.view is None or (self.short > 0 and self.row.final_phase != "Scheduled")

    @property
    def is_partly_seated(self) -> bool:
        return bool(self.nodes) and self.short > 0
