"""The modelled clock and API server. Objects are views, and every change is an event."""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any, TypeVar

from podledger.model.events import Event, Gone, Refusal, Seen
from podledger.model.objects import ObjectView
from podledger.model.views import View

Kind = TypeVar("Kind", bound=ObjectView)


class Refused(Exception):
    def __init__(self, refusal: Refusal, message: str = "", view: View | None = None) -> None:
        self.refusal, self.message, self.view = refusal, message, view


class Server:
    def __init__(self, now_ms: int) -> None:
        self.now_ms = now_ms
        self.objects: dict[str, Any] = {}  # views, by UID
        self.events: deque[Event] = deque()  # those that the engine has yet to see
        self.agenda: list[tuple[int, int, Callable[..., object], tuple[Any, ...]]] = []
        self._serials = count(1)

    def at(self, at_ms: int, happening: Callable[..., object], *arguments: Any) -> None:
        """Those of one moment happen in the order in which they were asked for."""
        entry = max(at_ms, self.now_ms), next(self._serials), happening, arguments
        heapq.heappush(self.agenda, entry)

    def after(self, delay_ms: int, happening: Callable[..., object], *arguments: Any) -> None:
        self.at(self.now_ms + delay_ms, happening, *arguments)

    def new_uid(self) -> str:
        return f"uid-{next(self._serials):09}"

    def get(self, uid: str, version: int | None = None) -> Any:
        view = self.objects.get(uid)
        if view is None:
            raise Refused("NotFound")
        if version is not None and version != view.version:
            raise Refused("Conflict", "the object has been modified", view)
        return view

    def put(self, view: Kind) -> Kind:
        """The view must be one that nobody has seen yet."""
        view.version = next(self._serials)
        stored = self.objects[view.uid] = view
        self.events.append(Seen(view=stored))  # type: ignore[arg-type]
        return view

    def change(self, view: Kind, **changes: Any) -> Kind:
        return self.put(replace(view, **changes))

    def remove(self, uid: str) -> None:
        self.events.append(Gone(view=replace(self.objects.pop(uid), version=next(self._serials))))
