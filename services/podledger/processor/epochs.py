"""Which events count: one connector's, in order, with none missing."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from podledger.deciders.frame.context import Context, Terms, Voice
from podledger.model.commands import Reject, Resync
from podledger.model.events import Event, SyncStarted
from podledger.model.views import Ref

SILENCE_MS = 30_000  # three missed ticks: the connector is taken to be gone
ASK_AGAIN_MS = 5000
MOST_BYSTANDERS = 16


@dataclass(slots=True)
class Following:
    phase: Literal["lost", "syncing", "live"] = "lost"
    sender: str = ""
    cluster_uid: str | None = None
    namespace: str | None = None
    synced_at_ms: int | None = None
    bystanders: list[str] = field(default_factory=list)  # epochs turned away, oldest first
    asked: tuple[str, int] | None = None  # the epoch last asked to resync, and when


class Epochs:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._voice = Voice(context, "engine")
        self.following = Following()

    def admits(self, event: Event) -> bool:
        """Whether to apply the event. If so, the terms and the clock have moved to it."""
        context = self._context
        if event.epoch != context.terms.epoch:
            return self._begin(event) if event.type == "sync_started" else self._turn_away(event)
        clock = context.clock
        if event.number <= clock.event:
            return False
        if event.number > clock.event + 1 or self.following.phase == "lost":
            self.lose("events are missing", event.at_ms)
            return False
        clock.event, clock.now_ms = event.number, max(clock.now_ms, event.at_ms)
        return True

    def lose(self, why: str, at_ms: int) -> None:
        """Decide nothing more until a new epoch."""
        if self.following.phase != "lost":
            self.report("Lost", f"Waiting for a new sync: {why}")
        self.following.phase = "lost"
        if self._context.terms.epoch:
            self._ask_to_resync(self._context.terms.epoch, why, at_ms)

    def report(self, reason: str, message: str) -> None:
        following, facts = self.following, self._context.facts
        self._voice.decision(
            Ref("Cluster", "", "", following.cluster_uid or ""),
            "follow",
            reason,
            message,
            read_only=self._context.terms.read_only,
            namespace=following.namespace,
            first=following.synced_at_ms is None,
            jobs=len(facts.jobs.rows),
            pods=len(facts.pods.rows),
        )

    def _begin(self, event: SyncStarted) -> bool:
        context, old = self._context, self.following
        if objection := self._objection(event):
            context.messages.append(Reject(epoch=event.epoch, why=objection))
        if objection or (event.read_only and self._has_other_sender(event)):
            old.bystanders = [*old.bystanders, event.epoch][-MOST_BYSTANDERS:]
            return False
        self.following = Following(
            phase="syncing",
            sender=event.sender,
            cluster_uid=event.cluster_uid or old.cluster_uid,
            namespace=event.namespace,
            synced_at_ms=old.synced_at_ms,
            bystanders=old.bystanders,
        )
        context.terms = Terms(event.epoch, event.policy, event.read_only, namespace=event.namespace)
        context.clock.event, context.clock.now_ms = event.number, event.at_ms
        return True

    def _objection(self, event: SyncStarted) -> str | None:
        old = self.following
        if old.cluster_uid and event.cluster_uid and old.cluster_uid != event.cluster_uid:
            return (
                f"the name belongs to another cluster, whose kube-system has UID {old.cluster_uid} "
                f"(this one has {event.cluster_uid}); give this one its own name with --cluster"
            )
        both_write = not event.read_only and not self._context.terms.read_only
        apart = None not in (old.namespace, event.namespace) and old.namespace != event.namespace
        if both_write and apart and self._has_other_sender(event):
            return (
                f"the name is in use by a connector for namespace {old.namespace}; "
                "give each namespace its own name with --cluster"
            )
        return None

    def _has_other_sender(self, event: SyncStarted) -> bool:
        return self.following.sender not in ("", event.sender) and self._is_heard(event.at_ms)

    def _is_heard(self, at_ms: int) -> bool:
        return at_ms - self._context.clock.now_ms < SILENCE_MS

    def _turn_away(self, event: Event) -> bool:
        if event.epoch not in self.following.bystanders or not self._is_heard(event.at_ms):
            self._ask_to_resync(event.epoch, "the processor follows another epoch", event.at_ms)
        return False

    def _ask_to_resync(self, epoch: str, why: str, at_ms: int) -> None:
        asked = self.following.asked
        if asked is None or asked[0] != epoch or at_ms - asked[1] >= ASK_AGAIN_MS:
            self.following.asked = (epoch, at_ms)
            self._context.messages.append(Resync(epoch=epoch, why=why))
