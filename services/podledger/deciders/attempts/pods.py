"""Says, once each, that an attempt started, was placed, restarted and ended."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from podledger.deciders.attempts import ending, identity
from podledger.deciders.frame.context import Context, Voice
from podledger.deciders.frame.facts import Known
from podledger.model.decisions import Fact
from podledger.model.views import Container, Owner, PodView, Ref


@dataclass(slots=True)
class Attempt:
    """What has been said of a pod, and what its view cannot hold."""

    subject: Ref  # kept when the pod is orphaned
    parent: Owner | None = None
    placed: bool = False
    restarts: dict[str, int] = field(default_factory=dict)  # by container, where there are any
    actor: str | None = None  # who disrupted or deleted it
    ended: bool = False


class Ending(NamedTuple):
    """An attempt has ended, or for the first time one of its containers has crashed in place."""

    pod: PodView
    attempt: Attempt
    outcome: ending.Outcome
    at_ms: int | None
    restarted: Container | None = None


class PodRecorder:
    def __init__(self, context: Context, voice: Voice) -> None:
        self._context, self._voice = context, voice
        self.attempts = context.store.table("attempts.pod", Attempt)
        self.endings: list[Ending] = []

    def see(self, known: Known[PodView], before: PodView | None) -> None:
        """`before` is None unless this change was watched as it happened."""
        pod = known.view
        attempt = self.attempts.get(pod.uid)
        if attempt is None:
            if not identity.runs_to_completion(pod):
                return
            attempt = self._start(pod, Attempt(identity.subject_of(pod)), "Created")
        elif attempt.ended:
            return
        elif pod.owner and pod.owner.uid != attempt.subject.uid:
            self._start(pod, Attempt(identity.subject_of(pod), actor=attempt.actor), "Adopted")
            attempt = self.attempts.rows[pod.uid]
        if pod.node and not attempt.placed:
            self._place(pod, attempt)
        for container in pod.containers:
            if container.restarts and container.restarts > attempt.restarts.get(container.name, 0):
                self._restart(pod, attempt, container)
        if attempt.actor or (before and self._context.actor):
            self._note_actor(known, attempt, before)
        if known.gone_at_ms is not None or pod.finished:
            self._end(known, attempt, was_watched=before is not None)

    def _start(self, pod: PodView, attempt: Attempt, reason: str) -> Attempt:
        self.attempts.put(pod.uid, attempt)
        attempt.placed = bool(pod.node)
        message = f"Pod {pod.name} was {reason.lower()}{_on_node(pod)}"
        self._voice.decision(attempt.subject, "start", reason, message, **self._facts(pod, attempt))
        return attempt

    def _place(self, pod: PodView, attempt: Attempt) -> None:
        self.attempts.put(pod.uid, attempt)
        attempt.placed = True
        message = f"Pod {pod.name} was placed{_on_node(pod)}"
        facts = self._facts(pod, attempt)
        self._voice.decision(attempt.subject, "place", "Scheduled", message, **facts)

    def _restart(self, pod: PodView, attempt: Attempt, container: Container) -> None:
        self.attempts.put(pod.uid, attempt)
        last = container.last
        if last and last.exit_code and container.role != "sidecar" and not attempt.restarts:
            self.endings.append(Ending(pod, attempt, "Failed", last.finished_at_ms, container))
        attempt.restarts[container.name] = container.restarts
        after = f", after exit code {last.exit_code}" if last else ""
        self._voice.decision(
            attempt.subject,
            "restart",
            (last and last.reason) or "Unknown",
            f"Container {container.name} of pod {pod.name} was restarted in place "
            f"(restart {container.restarts}{after})",
            pod=pod.name,
            pod_uid=pod.uid,
            node=pod.node,
            container=container.name,
            restarts=container.restarts,
            exit_code=last.exit_code if last else None,
            finished_at_ms=last.finished_at_ms if last else None,
        )

    def _note_actor(self, known: Known[PodView], attempt: Attempt, before: PodView | None) -> None:
        """Whoever first marks the pod is the cause. Later writers only finish the work."""
        pod, actor = known.view, attempt.actor
        if not (known.gone or _is_doomed(pod)):
            actor = None  # the disruption was called off
        elif before and not _is_doomed(before) and not _is_kubelet_echo(pod, self._context.actor):
            actor = self._context.actor
        if actor != attempt.actor:
            self.attempts.put(pod.uid, attempt)
            attempt.actor = actor

    def _end(self, known: Known[PodView], attempt: Attempt, *, was_watched: bool) -> None:
        pod = known.view
        outcome = "Unknown" if self._lacks_evidence(known) else ending.outcome_of(pod)
        finished_at_ms = None if outcome == "Unknown" else self._end_time_ms(pod, was_watched)
        container, disruption = ending.telling_container(pod), ending.disruption_of(pod)
        disrupted_by = attempt.actor if disruption or outcome == "Deleted" else None
        self.attempts.put(pod.uid, attempt)
        facts = self._facts(pod, attempt)
        facts.update(
            started_at_ms=pod.started_at_ms,
            finished_at_ms=finished_at_ms,
            container=container.name if container else None,
            exit_code=container.exit_code if container else None,
            exit_reason=pod.reason or (container.reason if container else None),
            restarts=sum(attempt.restarts.values()) if pod.containers else None,
            disruption=disruption.reason if disruption else None,
            disruption_message=(disruption.message or None) if disruption else None,
            disrupted_by=disrupted_by or (ending.disrupter_of(disruption) if disruption else None),
            gpu_hours=ending.gpu_hours(pod, finished_at_ms),
        )
        message = _describe_end(pod, outcome, facts)
        self._voice.decision(attempt.subject, "end", outcome, message, **facts)
        attempt.ended = True
        self.endings.append(Ending(pod, attempt, outcome, finished_at_ms))

    def _lacks_evidence(self, known: Known[PodView]) -> bool:
        pod = known.view
        if pod.finished:
            return False
        if known.epoch != self._context.terms.epoch:
            return True  # it went while nobody was watching
        # Some audit logs omit all that kubelets write, so a pod may have run and finished unseen.
        never_reported = pod.phase == "Pending" and not (pod.started_at_ms or pod.containers)
        return bool(self._context.actor and pod.node and never_reported and not pod.disruption)

    def _end_time_ms(self, pod: PodView, was_watched: bool) -> int | None:
        if stopped_at_ms := ending.stopped_at_ms(pod):
            return stopped_at_ms
        if was_watched:
            return self._context.clock.now_ms
        return pod.disruption.at_ms if pod.disruption else None

    def _facts(self, pod: PodView, attempt: Attempt) -> dict[str, Fact]:
        """The caller must have put the row: a Job can be seen after its pod."""
        parent = attempt.parent = identity.parent_of(pod, self._context.facts) or attempt.parent
        return {
            "pod": pod.name,
            "pod_uid": pod.uid,
            "index": identity.index_of(pod),
            "role": identity.role_of(pod),
            "node": pod.node,
            "created_at_ms": pod.created_at_ms or None,
            "gpus": pod.gpus,
            "parent_kind": parent.kind if parent else None,
            "parent_name": parent.name if parent else None,
            "parent_uid": (parent.uid or None) if parent else None,
        }


def _is_doomed(pod: PodView) -> bool:
    return pod.deleted_at_ms is not None or pod.disruption is not None


def _is_kubelet_echo(pod: PodView, actor: str | None) -> bool:
    """A kubelet's write can be the first in a log to show what someone else did."""
    is_own_doing = pod.disruption is not None and pod.disruption.reason == "TerminationByKubelet"
    return actor is not None and actor.startswith("system:node:") and not is_own_doing


def _on_node(pod: PodView) -> str:
    return f" on {pod.node}" if pod.node else ""


def _describe_end(pod: PodView, outcome: ending.Outcome, facts: dict[str, Fact]) -> str:
    if outcome == "Unknown":
        return f"Pod {pod.name}{_on_node(pod)} is gone, and how it ended was not seen"
    if outcome == "Succeeded":
        return f"Pod {pod.name} succeeded{_on_node(pod)}"
    text = f"Pod {pod.name} {'failed' if outcome == 'Failed' else f'was {outcome.lower()}'}"
    text += _on_node(pod)
    if facts["disrupted_by"]:
        text += f" by {facts['disrupted_by']}"
    if facts["exit_code"] is not None:
        text += f": container {facts['container']} exited with code {facts['exit_code']}"
    cause = facts["disruption"] or facts["exit_reason"]
    return f"{text} ({cause})" if cause else text
