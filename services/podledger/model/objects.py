"""What the views of all kinds have in common."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(slots=True)
class Ref:
    kind: str
    namespace: str
    name: str
    uid: str


@dataclass(slots=True)
class Owner:
    api_version: str
    kind: str
    name: str
    uid: str


@dataclass(slots=True, weakref_slot=True, kw_only=True)
class ObjectView:
    kind: str
    uid: str
    namespace: str
    name: str
    version: int = field(compare=False)  # resourceVersion, comparable only within one epoch
    created_at_ms: int
    deleted_at_ms: int | None = None  # when deletion was asked for, not when its grace ends
    owner: Owner | None = None  # the controlling one

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.namespace, self.name, self.uid)
