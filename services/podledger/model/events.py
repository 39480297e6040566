"""Events: facts about one cluster, numbered within the epoch of the connector that saw them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Discriminator

from podledger.model.policy import Policy
from podledger.model.views import View


@dataclass(slots=True, kw_only=True)
class Stamped:
    epoch: str = ""
    number: int = 0  # from 0 in each epoch
    at_ms: int = 0  # by the API server's clock
    trace: str | None = None  # a W3C traceparent


@dataclass(slots=True, kw_only=True)
class SyncStarted(Stamped):
    """Opens an epoch. Every object follows, then Synced."""

    type: Literal["sync_started"] = "sync_started"
    policy: Policy
    sender: str  # the same across restarts of one connector
    read_only: bool = False
    cluster_uid: str | None = None  # of kube-system, if the connector may read it
    namespace: str | None = None  # the only one watched


@dataclass(slots=True, kw_only=True)
class Synced(Stamped):
    type: Literal["synced"] = "synced"
    kinds: tuple[str, ...]  # listed completely: objects of these kinds that were not seen are gone


@dataclass(slots=True, kw_only=True)
class Seen(Stamped):
    type: Literal["seen"] = "seen"
    view: View
    actor: str | None = None  # who made the change, where a log says


@dataclass(slots=True, kw_only=True)
class Gone(Stamped):
    type: Literal["gone"] = "gone"
    view: View  # its last state
    actor: str | None = None


@dataclass(slots=True, kw_only=True)
class Tick(Stamped):
    """Time has passed, and every watch was healthy."""

    type: Literal["tick"] = "tick"


# Why a command was refused. Any reason but Denied means that the API server found no fault with it.
Refusal = Literal[
    "Denied",  # by validation, admission, quota or RBAC
    "Conflict",  # the object has changed, or the name is taken; the result shows the object
    "NotFound",
    "NamespaceTerminating",
    "NotSent",  # too late, braked, or the server could not be reached
]


@dataclass(slots=True, kw_only=True)
class Result(Stamped):
    type: Literal["result"] = "result"
    command: int
    outcome: Literal["done", "refused", "unknown"]
    refusal: Refusal | None = None
    message: str = ""
    view: View | None = None


Event = Annotated[SyncStarted | Synced | Seen | Gone | Tick | Result, Discriminator("type")]
