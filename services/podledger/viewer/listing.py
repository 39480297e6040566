"""A page of one resource."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator

from podledger.errors import BadInput
from podledger.viewer.past import Json, Past, Row
from podledger.viewer.questions import NotFound, Scope, suggest
from podledger.viewer.resources import RESOURCES, Resource

ORDER = "cluster, namespace, name, id"
MOST_NAMES_COMPARED = 2000
READ_AHEAD = 500


def resource_named(name: str) -> Resource:
    for resource in RESOURCES:
        if name.lower() in resource.names:
            return resource
    plurals = [resource.names[0] for resource in RESOURCES]
    hint = suggest(name, plurals) or f"; there are {', '.join(plurals)}"
    kind = name.lower().partition(".")[0].removesuffix("s")
    if kind in ("pod", "po"):
        hint = "; `explain job/NAME` lists a workload's pods, and `explain pod/NAME` tells of one"
    elif kind.endswith(("job", "jobset", "workflow")):
        hint = "; `get workloads` lists the owners of pods, of every kind"
    raise BadInput(f"there is no resource {name[:80]!r}{hint}")


def list_page(
    past: Past, resource: Resource, scope: Scope, limit: int | None, after: str | None = None
) -> Json:
    """`after` is the `continue` of the page before."""
    scope = scope.checked()._replace(namespace=scope.namespace if resource.namespaced else None)
    if resource.arrange:
        whole = resource.arrange(past, scope)
        if scope.name and not whole["items"]:
            raise _not_found(past, resource, scope)
        return _part_of(whole, limit, after)
    where, arguments = scope.condition(), scope.arguments()
    if after:
        where += f" AND ({ORDER}) > (:k0, :k1, :k2, :k3)"
        arguments |= {f"k{place}": part for place, part in enumerate(_read_token(after))}
    keys = past.all(
        f"SELECT {ORDER} FROM ({resource.keys}) WHERE {where} ORDER BY {ORDER} LIMIT :limit",
        limit=-1 if limit is None else limit + 1,
        **arguments,
    )
    if scope.name and not (keys or after or resource.summarise):
        raise _not_found(past, resource, scope)
    page: Json = {
        "items": list(_items(past, resource, keys[:limit])),
        "continue": _token(list(keys[-2])) if limit and len(keys) > limit else None,
    }
    if resource.summarise and not after:
        page["summary"] = resource.summarise(past, scope.condition(), scope.arguments())
    return page


def _items(past: Past, resource: Resource, keys: list[Row]) -> Iterator[Json]:
    for start in range(0, len(keys), READ_AHEAD):
        some = keys[start : start + READ_AHEAD]
        if resource.topics:
            past.read_ahead([key["id"] for key in some], resource.topics)
        yield from (resource.describe(past, key) for key in some)


def _part_of(whole: Json, limit: int | None, after: str | None) -> Json:
    """Such an order changes as time passes, so a page can only go by position."""
    start = _read_token(after)[-1] if after else 0
    assert isinstance(start, int)
    end = len(whole["items"]) if limit is None else start + limit
    token = _token(["", "", "", end]) if end < len(whole["items"]) else None
    return ({} if after else whole) | {"items": whole["items"][start:end], "continue": token}


def _not_found(past: Past, resource: Resource, scope: Scope) -> NotFound:
    anything = scope._replace(name=None)
    names = past.all(
        f"SELECT name FROM ({resource.keys}) WHERE {anything.condition()} "
        f"ORDER BY id DESC LIMIT {MOST_NAMES_COMPARED}",
        **anything.arguments(),
    )
    hint = suggest(scope.name or "", [name for (name,) in names])
    return NotFound(f"the history has no {resource.names[1]} {scope.name}{scope.place()}{hint}")


def _token(key: list[object]) -> str:
    return base64.urlsafe_b64encode(json.dumps(key).encode()).decode()


def _read_token(token: str) -> list[object]:
    try:
        match json.loads(base64.urlsafe_b64decode(token)):
            case [str(cluster), str(namespace), str(name), int(id_)] if 0 <= id_ < 2**63:
                (cluster + namespace + name).encode()
                return [cluster, namespace, name, id_]
    except (ValueError, RecursionError):
        pass
    raise BadInput("`continue` is not a token from an earlier page")
