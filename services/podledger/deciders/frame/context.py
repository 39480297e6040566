"""A decider's whole world: what it may read, and the ways in which it may speak."""

from __future__ import annotations

from dataclasses import dataclass, field

from podledger.deciders.frame.facts import Facts
from podledger.deciders.frame.tables import Store
from podledger.deciders.frame.timers import Timers
from podledger.model.commands import COMMAND_LIFE_MS, Action, Command, Message, Notice
from podledger.model.decisions import Decision, Fact
from podledger.model.policy import Policy
from podledger.model.views import Ref


@dataclass(slots=True)
class Terms:
    """What holds for a whole epoch."""

    epoch: str = ""
    policy: Policy = field(default_factory=Policy)
    read_only: bool = True
    kinds: tuple[str, ...] = ()  # those that were listed completely
    namespace: str | None = None  # the only one that the connector serves, if any


@dataclass(slots=True)
class Clock:
    event: int = -1  # the number of the event being applied
    now_ms: int = 0
    ticked_ms: int = 0  # the last time at which every watch was known to be healthy
    last_command: int = 0


class Context:
    def __init__(self) -> None:
        self.store = Store()
        self.facts = Facts(self.store)
        self.timers = Timers(self.store)
        self.outstanding = self.store.table("command", Command)
        self.deciders: dict[str, object] = {}  # by name, as each is made
        self.terms = Terms()
        self.clock = Clock()
        self.trace: str | None = None
        self.is_woken = False  # a timer is firing
        self.actor: str | None = None  # who made the change being applied, where a log says
        self.messages: list[Message] = []
        self.decisions: list[Decision] = []


class Voice:
    """One decider's outputs."""

    def __init__(self, context: Context, decider: str) -> None:
        self._context, self._decider = context, decider

    def command(self, subject: Ref, action: Action) -> None:
        context = self._context
        assert not context.terms.read_only, "a command in a read-only epoch"
        context.clock.last_command += 1
        command = Command(
            epoch=context.terms.epoch,
            id=context.clock.last_command,
            decider=self._decider,
            subject=subject,
            action=action,
            deadline_ms=context.clock.now_ms + COMMAND_LIFE_MS,
            trace=context.trace,
        )
        context.outstanding.put(str(command.id), command)
        context.messages.append(command)

    def notice(self, subject: Ref, reason: str, message: str, *, warning: bool = False) -> None:
        context = self._context
        if not context.terms.read_only:
            context.messages.append(
                Notice(
                    epoch=context.terms.epoch,
                    decider=self._decider,
                    subject=subject,
                    warning=warning,
                    reason=reason,
                    message=message,
                )
            )

    def decision(self, subject: Ref, action: str, reason: str, message: str, **facts: Fact) -> None:
        context = self._context
        context.decisions.append(
            Decision(
                at_ms=context.clock.now_ms,
                decider=self._decider,
                subject=subject,
                action=action,
                reason=reason,
                message=message,
                facts=facts,
                epoch=context.terms.epoch,
                event=context.clock.event,
                trace=context.trace,
            )
        )

    def wake(self, key: str, at_ms: int | None) -> None:
        # A timer that handed its trace on to the next could keep it open for ever.
        trace = None if self._context.is_woken else self._context.trace
        self._context.timers.set(self._decider, key, at_ms, trace)
