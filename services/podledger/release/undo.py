"""Undoes marks that podledger left in a cluster, unless a running podledger would put them back."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Sequence
from typing import Protocol

from podledger.connector.kube.claims import ALL, Claim, overlapping_claims
from podledger.connector.kube.client import Client, Unreachable
from podledger.errors import Failure

AT_ONCE = 16


class Undo(Protocol):
    """One change to one object, safe to repeat. Its `str` names the object."""

    @property
    def kind(self) -> str:
        """What is removed, in the singular."""

    @property
    def decider(self) -> str:
        """The decider that would put it back."""

    async def apply(self, client: Client) -> None:
        """Raises `Failure` if the mark may still be there."""


async def acting_claims(
    client: Client, namespace: str | None, deciders: Collection[str]
) -> tuple[list[Claim], bool]:
    """The Leases under which one of `deciders` is acting, and whether all could be read."""
    claims, is_complete = await overlapping_claims(client, namespace)
    # Which words its holder takes for typing errors depends on its version, so none is counted on.
    return [
        claim
        for claim in claims
        if claim.is_live(client.clock.earliest_ms())
        and not (ALL in claim.brake or claim.brake.issuperset(deciders))
    ], is_complete


async def undo_all(client: Client, undos: Sequence[Undo]) -> list[tuple[Undo, str]]:
    """Those that failed, and why. Gives up on the rest once the server has stopped answering."""
    failures: list[tuple[Undo, str]] = []
    waiting = iter(undos)
    unanswered = 0

    async def work() -> None:
        nonlocal unanswered
        while unanswered < AT_ONCE and (undo := next(waiting, None)):
            try:
                await undo.apply(client)
                unanswered = 0
            except Failure as failure:
                failures.append((undo, str(failure)))
                unanswered = unanswered + 1 if isinstance(failure, Unreachable) else 0

    await asyncio.gather(*(work() for _ in range(AT_ONCE)))
    return failures + [(undo, "not tried, as the server keeps failing") for undo in waiting]
