"""What the engine asks of a decider."""

from __future__ import annotations

from typing import Any, ClassVar, TypeVar

from podledger.deciders.frame.context import Context, Voice
from podledger.deciders.frame.facts import Known
from podledger.model.commands import Command
from podledger.model.events import Result

Earlier = TypeVar("Earlier", bound="Decider")


def describe_error(error: Exception) -> str:
    """Names the error and the function that raised it. Its text could hold anything."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    place = f" in {trace.tb_frame.f_code.co_name}, line {trace.tb_lineno}" if trace else ""
    return type(error).__name__ + place


class Decider:
    """Whatever a decider keeps outside its rows, `rebuild` must derive again from rows and facts.

    During a sync no method is called. Otherwise each event calls the methods that concern it and
    then `decide`, decider by decider in the engine's order.
    """

    name: ClassVar[str]

    def __init__(self, context: Context) -> None:
        self.context = context
        self.voice = Voice(context, self.name)
        context.deciders[self.name] = self

    def earlier(self, kind: type[Earlier]) -> Earlier:
        """A decider to query. Ask in `__init__`, when only those before this one exist."""
        decider = self.context.deciders[kind.name]
        assert isinstance(decider, kind)
        return decider

    def rebuild(self) -> None:
        """After a restart: derive indexes, changing no row and saying nothing."""

    def synced(self) -> None:
        """The facts are whole and new. No command is outstanding, and no timer is set."""

    def changed(self, known: Known[Any], before: Any) -> None:
        """An object has changed or gone. `before` is its previous view, or None."""

    def resolved(self, command: Command, result: Result) -> None:
        """One of its commands has a result, whose view is already among the facts."""

    def timer_fired(self, key: str) -> None:
        """One of its timers has fired, and is no longer set."""

    def decide(self) -> None:
        """Draw the conclusions."""

    def needs(self, known: Known[Any]) -> bool:
        """Whether this tombstone must stay."""
        return False

    def forget(self, known: Known[Any]) -> None:
        """This tombstone is going: drop the rows that rest on it."""
