"""Turns names and a selector into the nodes of a cluster."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from podledger.connector.kube.bulk import list_items
from podledger.connector.kube.client import Client, Params
from podledger.errors import BadInput

NODES = "/api/v1/nodes"
MOST_NAMED = 5


@dataclass(frozen=True)
class Choice:
    names: Sequence[str]
    selector: str | None

    def __post_init__(self) -> None:
        if not self.names and self.selector is None:
            raise BadInput("name at least one node, or select some with -l")
        for name in self.names:
            if not re.fullmatch(r"[a-z0-9][-.a-z0-9]{0,252}", name):
                raise BadInput(f"{name[:70]!r} is not a node's name")

    async def nodes(self, client: Client, *, excused: Collection[str] = ()) -> list[str]:
        """Each once. Raises for a name that is neither a node's nor `excused`."""
        if named := [name for name in self.names if name not in excused]:
            await _check_names(client, named)
        selected: dict[str, bool] = {}
        if self.selector is not None:
            await check_selector(client, "--selector", self.selector)
            selected = await _list(client, {"labelSelector": self.selector})
            if not selected:
                raise BadInput(f"--selector: no node matches {self.selector[:200]!r}")
        return list(dict.fromkeys([*self.names, *selected]))


async def check_selector(client: Client, flag: str, selector: str) -> None:
    """Has the API server parse it. Its syntax is the same for every kind."""
    if not selector.strip():
        # An unset shell variable must not select everything.
        raise BadInput(f"{flag}: the selector is empty")
    if not selector.isprintable():
        raise BadInput(f"{flag}: {selector[:70]!r} is not a label selector")
    response = await client.request("GET", NODES, params={"labelSelector": selector, "limit": 1})
    if response.status == 400:
        raise BadInput(f"{flag}: {selector[:70]!r} is not a label selector: {response.message}")
    if not response.ok:
        raise response.failure("list nodes")


async def cordoned_among(client: Client, names: Sequence[str]) -> list[str]:
    found = await _list(client, _narrowed_to(names))
    return [name for name in names if found.get(name)]


def some(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


async def _check_names(client: Client, names: Sequence[str]) -> None:
    found = await _list(client, _narrowed_to(names))
    if unknown := [name for name in names if name not in found]:
        nearest = difflib.get_close_matches(unknown[0], await _list(client, {}), n=1)
        hint = f" (did you mean {nearest[0]}?)" if nearest else ""
        where = f"context {client.target.name}"
        raise BadInput(f"{where} has no node {some(unknown)}{hint}; nothing was changed")


def _narrowed_to(names: Sequence[str]) -> Params:
    return {"fieldSelector": f"metadata.name={names[0]}"} if len(names) == 1 else {}


async def _list(client: Client, params: Params) -> dict[str, bool]:
    """Whether each node is cordoned, by name."""
    return {
        node["metadata"]["name"]: bool(node.get("spec", {}).get("unschedulable"))
        async for node in list_items(client, NODES, params)
    }
