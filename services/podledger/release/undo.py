"""Undoes marks that podledger left in a cluster, unless a running podledger would put them back."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Protocol

from podledger.connector.kube.claims import ALL, Claim, overlapping_claims
from podledger.connector.kube.client import Client


class Undo(Protocol):
    """The changes for one pod or node, safe to repeat. Its `str` names that."""

    @property
    def marks(self) -> Sequence[str]:
        """What is removed, each in the singular."""

    @property
    def deciders(self) -> Collection[str]:
        """Those that would put it back."""

    async def apply(self, client: Client) -> None:
        """Raises `Failure` if the mark may still be there."""


async def live_claims(client: Client, namespace: str | None) -> tuple[list[Claim], bool]:
    """The Leases that a podledger holds now, and whether all could be read."""
    claims, is_complete = await overlapping_claims(client, namespace)
    return [claim for claim in claims if claim.is_live(client.clock.earliest_ms())], is_complete


def unbraked(claims: Sequence[Claim], deciders: Collection[str]) -> list[Claim]:
    """Those under which one of `deciders` may act."""
    # Which words its holder takes for typing errors depends on its version, so none is counted on.
    return [each for each in claims if not (ALL in each.brake or each.brake.issuperset(deciders))]
