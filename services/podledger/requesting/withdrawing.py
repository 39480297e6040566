"""Deletes the requests that `podledger request` filed."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from podledger.connector.kube.bulk import apply_all
from podledger.connector.kube.client import Client, Refused
from podledger.errors import Failure
from podledger.requesting.filing import tell_failures
from podledger.requesting.resource import Request, list_requests


async def withdraw_all(client: Client, requests: Sequence[Request]) -> None:
    """Those that wait go first, or each freed slot would start a drain that nobody wants."""

    async def delete(request: Request) -> None:
        options = {"preconditions": {"uid": request.uid}}
        response = await client.request("DELETE", request.path, options)
        if not response.ok and response.status not in (404, 409):
            raise response.failure("withdraw it")

    for has_started in (False, True):
        turn = [each for each in requests if each.has_started == has_started]
        if failures := await apply_all(turn, delete):
            tell_failures(failures)
            raise Failure("not every request was withdrawn; it is safe to run this again")


async def requests_on(client: Client, nodes: Collection[str]) -> list[Request]:
    """Anyone's, in any namespace. None, for a user who may not look everywhere."""
    try:
        return [each for each in await list_requests(client, None) if each.node in nodes]
    except Refused:
        return []
