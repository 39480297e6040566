"""The course of `podledger request`, and what it tells the user."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import aclosing

from podledger.connector.kube.bulk import check_namespace
from podledger.connector.kube.client import Client
from podledger.connector.kube.credentials import Target
from podledger.errors import Failure
from podledger.manifests import manifest_text
from podledger.requesting.filing import already_filed, file_all
from podledger.requesting.following import follow
from podledger.requesting.nodes import MOST_NAMED, Choice, check_selector, cordoned_among, some
from podledger.requesting.order import Order
from podledger.requesting.progress import Progress
from podledger.requesting.resource import FAILED, Request, is_installed, list_requests
from podledger.requesting.withdrawing import requests_on, withdraw_all
from podledger.terminal import say

DRY_RUN = "This was a dry run: nothing was changed."


async def file(target: Target, order: Order, choice: Choice, *, dry_run: bool, wait: bool) -> None:
    async with Client(target, read_only=dry_run) as client:
        await _check_cluster(client, order)
        for flag, given in (("--pod-selector", order.pod_selector), ("--wait-for", order.wait_for)):
            if given is not None:
                await check_selector(client, flag, given)
        nodes = await choice.nodes(client)
        existing = await already_filed(client, order, nodes)
        summary = f"{_requests(len(nodes) - len(existing))} {_where(target, order)}"
        summary += f"; {len(existing)} had been filed before." if existing else "."
        if dry_run:
            _print("".join(f"---\n{manifest_text(order.manifest(node))}" for node in nodes))
            say(f"Would file {summary} {DRY_RUN}")
            return
        requests = await file_all(client, order, nodes, existing)
        steps = "cordoned and drained" if order.drain else "cordoned, but not drained,"
        say(f"Filed {summary}", f"Each node is {steps} in its turn, and stays so until --withdraw.")
        if wait:
            await _wait_until_ready(client, requests)


async def withdraw(
    target: Target, order: Order, choice: Choice, *, dry_run: bool, wait: bool
) -> None:
    async with Client(target, read_only=dry_run) as client:
        await _check_cluster(client, order)
        listed = await list_requests(client, order.namespace)
        filed = {request.node: request for request in listed if order.has_filed(request)}
        nodes = await choice.nodes(client, excused=filed)
        chosen = [filed[node] for node in nodes if node in filed]
        # A broken node goes back into service only when someone names it.
        kept = [each.node for each in chosen if each.phase == FAILED]
        kept = [node for node in kept if node not in choice.names]
        chosen = [each for each in chosen if each.node not in kept]
        summary = f"{_requests(len(chosen))} {_where(target, order)}."
        if dry_run:
            _print("".join(f"{request.node}\n" for request in chosen))
            say(f"Would withdraw {summary} {DRY_RUN}")
        else:
            await withdraw_all(client, chosen)
            say(f"Withdrew {summary}")
        if kept:
            say(f"Kept, as the work on them failed; name them to withdraw: {some(kept)}")
        await _tell_of_others(client, [node for node in nodes if node not in filed])
        if wait and chosen:
            await _wait_until_given_back(client, chosen)


async def _check_cluster(client: Client, order: Order) -> None:
    await check_namespace(client, order.namespace)
    if not await is_installed(client):
        raise Failure(
            f"context {client.target.name} has no NodeMaintenance resource; "
            "install the CRDs first, with kubectl apply -f infra/crds"
        )


async def _wait_until_ready(client: Client, requests: Sequence[Request]) -> None:
    progress = Progress(len(requests))
    async with aclosing(follow(client, requests)) as states:
        async for alive, gone in states:
            turned_ready, lines = progress.update(alive.values(), gone)
            say(*lines)
            _print("".join(f"{node}\n" for node in turned_ready))
            if progress.is_over:
                break
    if progress.lost:
        raise Failure(f"failed, or deleted before Ready: {some(sorted(progress.lost))}")


async def _wait_until_given_back(client: Client, requests: Sequence[Request]) -> None:
    """The controller lets a request go only after it has uncordoned the node."""
    said: set[str] = set()
    async with aclosing(follow(client, requests)) as states:
        async for alive, _ in states:
            if not alive:
                break
            lines = {
                f"{request.node}: still in use by {some(request.sharers)}"
                for request in alive.values()
                if request.sharers
            } or {"Waiting for the controller to give the nodes back."}
            say(*sorted(lines - said))
            said |= lines
    if cordoned := await cordoned_among(client, [request.node for request in requests]):
        say(f"Still cordoned, from before or for another request: {some(cordoned)}")
    else:
        say("None of these nodes is cordoned now.")


async def _tell_of_others(client: Client, nodes: list[str]) -> None:
    """A forgotten -n or --requestor must not pass for a node given back."""
    if not nodes:
        return
    say(f"Had no such request: {some(nodes)}")
    for request in (await requests_on(client, set(nodes)))[:MOST_NAMED]:
        say(f"{request.node} still has the request {request} of requestor {request.requestor}.")


def _where(target: Target, order: Order) -> str:
    return f"as {order.requestor} in namespace {order.namespace} of context {target.name}"


def _requests(count: int) -> str:
    return f"{count} request{'s' * (count != 1)}"


def _print(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except OSError as error:
        message = f"cannot write to standard output: {error.strerror}; what was filed still stands"
        raise Failure(message) from None
