"""Undoes marks that podledger left in a cluster, unless a running podledger would put them back."""

from __future__ import annotations

from collections.abc import Collection
from typing import Protocol

from podledger.connector.kube.claims import ALL, Claim, overlapping_claims
from podledger.connector.kube.client import Client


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
