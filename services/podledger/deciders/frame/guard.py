"""Keeps an error in deciding for one object from stopping the engine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from podledger.deciders.frame.decider import Decider, describe_error
from podledger.model.views import ObjectView


@dataclass(slots=True)
class SetAside:
    error: str


class Guard:
    """Make one in the decider's `__init__`; call `reset` in `synced` and `forget` in `forget`.

    A step that may fail halfway must `put` a row before it changes it in place. Whatever has to
    happen even for an object that is set aside, such as keeping an index, belongs outside `run`.
    """

    def __init__(self, decider: Decider, *, warns: Callable[[Any], bool] | None = None) -> None:
        """`warns` says of a view whether its object gets a Kubernetes Event when set aside."""
        self._voice, self._warns = decider.voice, warns
        self._table = decider.context.store.table(f"{decider.name}.aside", SetAside)

    def run(self, view: ObjectView, step: Callable[..., None], *arguments: Any) -> bool:
        """Takes the step, unless one has failed for this object since the last sync.

        Returns whether the step was taken to its end.
        """
        if view.uid in self._table.rows:
            return False
        try:
            step(*arguments)
        except Exception as error:
            self._set_aside(view, describe_error(error))
            return False
        return True

    def has_set_aside(self, uid: str) -> bool:
        return uid in self._table.rows

    def reset(self) -> None:
        for uid in list(self._table.rows):
            self._table.drop(uid)

    def forget(self, uid: str) -> None:
        self._table.drop(uid)

    def _set_aside(self, view: ObjectView, error: str) -> None:
        self._table.put(view.uid, SetAside(error))
        message = (
            f"podledger stopped deciding for this {view.kind} until its next sync, after {error}"
        )
        self._voice.decision(view.ref, "set-aside", "InternalError", message)
        if self._warns and self._warns(view):
            self._voice.notice(view.ref, "SetAside", message, warning=True)
