"""What `--wait` says as requests move: every step of those in progress, and the rest in sum."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable

from podledger.requesting.nodes import some
from podledger.requesting.resource import FAILED, READY, UNINITIALISED, Request

MOST_REASONS = 5
NOT_TAKEN_UP = "no controller has answered yet (if this lasts, check maintenance.enabled)"
KEEPS_SLOT = (
    "A Ready node keeps its slot until its request is withdrawn, so the others may be waiting for "
    "you: do its work, then run this command for that node with --withdraw."
)


class Progress:
    def __init__(self, total: int) -> None:
        self.total = total
        self.ready: set[str] = set()  # nodes that have been Ready, withdrawn since or not
        self.lost: set[str] = set()  # nodes that failed, or whose request went before it was Ready
        self._said: dict[str, str] = {}
        self._reasons: set[str] = set()
        self._has_hinted = False

    @property
    def is_over(self) -> bool:
        return len(self.ready | self.lost) == self.total

    def update(
        self, alive: Collection[Request], gone: Iterable[Request]
    ) -> tuple[list[str], list[str]]:
        """The nodes that can now be worked on, each only ever once, and the lines to show."""
        turned_ready, lines = [], []
        for request in gone:
            lines.append(self._note_gone(request))
        for request in alive:
            if request.phase == FAILED:
                self.lost.add(request.node)
            elif request.phase == READY and not request.is_deleted:
                self.lost.discard(request.node)
                if request.node not in self.ready:
                    self.ready.add(request.node)
                    turned_ready.append(request.node)
            if request.has_started and not request.is_deleted:
                lines += self._step(request)
        waiting = [request for request in alive if not request.has_started]
        lines += self._why(waiting, again=bool(turned_ready))
        if turned_ready and waiting and not self._has_hinted:
            self._has_hinted = True
            lines.append(KEEPS_SLOT)
        return turned_ready, lines

    def _note_gone(self, request: Request) -> str:
        if request.node in self.ready:
            return f"{request.node}: withdrawn"
        self.lost.add(request.node)
        return f"{request.node}: its request was deleted before it could be handed over"

    def _step(self, request: Request) -> list[str]:
        step = f"{request.phase}: {request.message}" if request.message else request.phase
        if self._said.get(request.uid) == step:
            return []
        self._said[request.uid] = step
        count = f" ({len(self.ready)} of {self.total})" if request.phase == READY else ""
        return [f"{request.node}: {step}{count}"]

    def _why(self, waiting: list[Request], *, again: bool) -> list[str]:
        """A line for each reason that is new, or with `again` for each, the commonest first."""
        nodes_by_reason = defaultdict(list)
        for request in waiting:
            unsaid = NOT_TAKEN_UP if request.phase == UNINITIALISED else "no reason is given"
            nodes_by_reason[request.message or unsaid].append(request.node)
        new = [why for why in nodes_by_reason if again or why not in self._reasons]
        self._reasons = set(nodes_by_reason)
        new.sort(key=lambda why: -len(nodes_by_reason[why]))
        lines = [f"{some(nodes_by_reason[why])}: waiting: {why}" for why in new[:MOST_REASONS]]
        if others := sum(len(nodes_by_reason[why]) for why in new[MOST_REASONS:]):
            lines.append(f"{others} more wait for other reasons: see kubectl get nodemaintenances")
        return lines
