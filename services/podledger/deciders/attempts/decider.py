"""Routes pods and nodes to their recorders, and tells later deciders what runs on a node."""

from __future__ import annotations

from typing import Any, NamedTuple

from podledger.deciders.attempts.ending import stopped_at_ms
from podledger.deciders.attempts.nodes import NodeRecorder
from podledger.deciders.attempts.pods import Ending, PodRecorder
from podledger.deciders.frame.context import Context
from podledger.deciders.frame.decider import Decider
from podledger.deciders.frame.facts import Known
from podledger.deciders.frame.guard import Guard
from podledger.deciders.frame.label_index import Groups
from podledger.model.views import PodView, Ref


class LiveAttempt(NamedTuple):
    pod: Ref
    owner: Ref  # the pod itself, if it has none
    started_at_ms: int | None  # None until the kubelet has taken it on
    gpus: int | None


class AttemptsDecider(Decider):
    name = "attempts"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._pods = PodRecorder(context, self.voice)
        self._nodes = NodeRecorder(context, self.voice)
        self._guard = Guard(self)
        self._live = Groups()  # pod UIDs by node name

    def live_on(self, node: str) -> list[LiveAttempt]:
        """The attempts on a node that are neither finished nor being deleted, by pod UID."""
        attempts, pods = self._pods.attempts.rows, self.context.facts.pods.rows
        return [
            LiveAttempt(pod.ref, attempts[pod.uid].subject, pod.started_at_ms, pod.gpus)
            for pod in (pods[uid].view for uid in sorted(self._live[node]))
        ]

    def subject_of(self, pod_uid: str) -> Ref | None:
        """What the pod is an attempt at, if it is one."""
        attempt = self._pods.attempts.get(pod_uid)
        return attempt.subject if attempt else None

    @property
    def endings(self) -> list[Ending]:
        """Those of the pod change or the sync that is being announced. Each comes once."""
        return self._pods.endings

    def rebuild(self) -> None:
        self._live = Groups()
        for known in self.context.facts.pods.rows.values():
            self._index(known, None)

    def synced(self) -> None:
        self._guard.reset()
        self._pods.endings = []
        facts = self.context.facts
        for node in sorted(facts.nodes.rows.values(), key=lambda each: each.view.uid):
            self._guard.run(node.view, self._nodes.see, node, None)
        for pod in sorted(facts.pods.rows.values(), key=_place_in_story):
            self._guard.run(pod.view, self._pods.see, pod, None)
        self.rebuild()

    def changed(self, known: Known[Any], before: Any) -> None:
        view = known.view
        if view.kind == "Pod":
            self._pods.endings = []
            self._guard.run(view, self._pods.see, known, before)
            self._index(known, before)
        elif view.kind == "Node":
            self._guard.run(view, self._nodes.see, known, before)

    def forget(self, known: Known[Any]) -> None:
        uid = known.view.uid
        self._pods.attempts.drop(uid)
        self._nodes.troubles.drop(uid)
        self._guard.forget(uid)

    def _index(self, known: Known[PodView], before: PodView | None) -> None:
        pod = known.view
        if before and before.node and before.node != pod.node:
            self._live.discard(before.node, pod.uid)
        if not pod.node or pod.uid not in self._pods.attempts.rows:
            return
        if known.gone_at_ms is None and pod.deleted_at_ms is None and not pod.finished:
            self._live.add(pod.node, pod.uid)
        else:
            self._live.discard(pod.node, pod.uid)


def _place_in_story(known: Known[PodView]) -> tuple[int, str]:
    """Outcomes come in order of finish time."""
    pod = known.view
    return (pod.finished and stopped_at_ms(pod)) or pod.created_at_ms, pod.uid
