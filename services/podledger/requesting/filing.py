"""Files one request a node. Checks all that it can before it files the first."""

from __future__ import annotations

from collections.abc import Sequence

from podledger.connector.kube.bulk import apply_all
from podledger.connector.kube.client import MERGE_PATCH, Client
from podledger.errors import BadInput, Failure
from podledger.model.names import URGENCY
from podledger.requesting.order import Order
from podledger.requesting.resource import Request, list_requests, requests_path
from podledger.terminal import say

MOST_FAILURES_SHOWN = 20


async def already_filed(client: Client, order: Order, nodes: Sequence[str]) -> dict[str, Request]:
    """By node. Raises if something else is in the place of one."""
    by_name = {each.name: each for each in await list_requests(client, order.namespace)}
    found = {node: by_name[name] for node in nodes if (name := order.name_for(node)) in by_name}
    clashes = [why for node, each in found.items() if (why := _clash(order, node, each))]
    if clashes:
        more = f" ({len(clashes) - 1} more cannot be filed either)" if clashes[1:] else ""
        raise BadInput(f"nothing was filed: {clashes[0]}{more}")
    return found


async def file_all(
    client: Client, order: Order, nodes: Sequence[str], existing: dict[str, Request]
) -> list[Request]:
    filed = dict(existing)

    async def file(node: str) -> None:
        if node not in filed:
            filed[node] = await _create(client, order, node)
        await _set_urgency(client, filed[node], order.urgency)

    if failures := await apply_all(nodes, file):
        tell_failures(failures)
        raise Failure(
            f"{len(failures)} of {len(nodes)} nodes failed, and the other requests stand; "
            "it is safe to run this again"
        )
    return [filed[node] for node in nodes]


def tell_failures(failures: Sequence[tuple[object, str]]) -> None:
    say(*(f"{subject}: {why}" for subject, why in failures[:MOST_FAILURES_SHOWN]))
    if len(failures) > MOST_FAILURES_SHOWN:
        say(f"... and {len(failures) - MOST_FAILURES_SHOWN} more")


def _clash(order: Order, node: str, request: Request) -> str | None:
    if not order.has_filed(request) or request.node != node:
        return f"the name {request} is taken by a request from elsewhere; use another --requestor"
    if request.is_deleted:
        return f"{request} is still being withdrawn; wait for that with --withdraw --wait"
    # Changing it quietly could drop a --wait-for, and evict the pods that it was sparing.
    if fields := order.differences(request):
        return (
            f"{request} was filed with another {', '.join(fields)}; "
            "give the same flags, withdraw it first, or change it with kubectl edit"
        )
    return None


async def _create(client: Client, order: Order, node: str) -> Request:
    path = requests_path(order.namespace)
    response = await client.request("POST", path, order.manifest(node))
    if response.status == 409:
        response = await client.request("GET", f"{path}/{order.name_for(node)}")
        if response.ok and (why := _clash(order, node, Request.of(response.body))):
            raise Failure(why)
    if not response.ok:
        raise response.failure("file its request")
    return Request.of(response.body)


async def _set_urgency(client: Client, request: Request, urgency: int | None) -> None:
    wanted = str(urgency) if urgency else None
    if urgency is None or request.annotations.get(URGENCY) == wanted:
        return
    patch = {"metadata": {"annotations": {URGENCY: wanted}}}
    response = await client.request("PATCH", request.path, patch, content_type=MERGE_PATCH)
    if not response.ok:
        raise response.failure("change its urgency")
