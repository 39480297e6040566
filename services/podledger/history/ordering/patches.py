"""Applies a logged patch. The log does not name its type, so its shape must tell."""

from __future__ import annotations

from typing import Any

from podledger.model.convert.metadata import Json

_ORDER, _REMOVE = "$setElementOrder/", "$deleteFromPrimitiveList/"
# The lists that a strategic patch merges, among those that views are made from.
_MERGE_KEYS = {
    "conditions": "type",
    "ownerReferences": "uid",
    "containers": "name",
    "initContainers": "name",
}


def patched(target: Json, patch: Any, *, strategic: bool) -> Json:
    """May edit `target`. A patch that does not fit raises LookupError, TypeError or ValueError."""
    if isinstance(patch, list):
        for operation in patch:
            _operate(target, operation)
        return target
    return _merge(target, patch, strategic)


def _merge(target: Any, patch: Json, strategic: bool) -> Json:
    if not isinstance(target, dict) or patch.get("$patch") == "replace":
        target = {}
    if "$retainKeys" in patch:
        target = {key: value for key, value in target.items() if key in patch["$retainKeys"]}
    for key, value in patch.items():
        if key.startswith("$"):
            continue
        if value is None or (isinstance(value, dict) and value.get("$patch") == "delete"):
            target.pop(key, None)
        elif isinstance(value, dict):
            target[key] = _merge(target.get(key), value, strategic)
        elif isinstance(value, list) and strategic:
            target[key] = _merge_list(key, target.get(key) or [], value, patch.get(_ORDER + key))
        else:
            target[key] = value
    _follow_list_directives(target, patch)
    result: Json = target
    return result


def _merge_list(field: str, old: list[Any], new: list[Any], order: list[Any] | None) -> list[Any]:
    if order and not isinstance(order[0], dict):
        return old + [each for each in new if each not in old]
    key = next(iter(order[0])) if order else _MERGE_KEYS.get(field)
    if {"$patch": "replace"} in new:
        old, new = [], [each for each in new if each != {"$patch": "replace"}]
    if key is None:
        return new
    merged = {each[key]: each for each in old}
    for each in new:
        if each.get("$patch") == "delete":
            merged.pop(each[key], None)
        else:
            merged[each[key]] = _merge(merged.get(each[key]), each, strategic=True)
    return list(merged.values())


def _follow_list_directives(target: Json, patch: Json) -> None:
    for directive, listed in patch.items():
        field = directive.partition("/")[2]
        if not listed or not target.get(field):
            continue
        if directive.startswith(_REMOVE):
            target[field] = [each for each in target[field] if each not in listed]
        elif directive.startswith(_ORDER):
            _sort_as(target[field], listed)


def _sort_as(items: list[Any], order: list[Any]) -> None:
    key = next(iter(order[0])) if isinstance(order[0], dict) else None
    ranks = {each[key] if key else each: rank for rank, each in enumerate(order)}
    items.sort(key=lambda each: ranks.get(each[key] if key else each, len(ranks)))


def _operate(target: Json, operation: Json) -> None:
    """One step of RFC 6902. A `test` passed, or the request would have been refused."""
    action, value = operation["op"], operation.get("value")
    if action == "test":
        return
    if action in ("move", "copy"):
        parent, step = _locate(target, operation["from"])
        if action == "copy" and isinstance(parent[step], dict | list):
            # Each could double the object.
            raise ValueError("a patch copies more than a single value")
        value = parent.pop(step) if action == "move" else parent[step]
    parent, step = _locate(target, operation["path"])
    if action == "remove":
        del parent[step]
    elif action != "replace" and isinstance(parent, list):
        parent.insert(step, value)
    else:
        parent[step] = value


def _locate(target: Any, pointer: str) -> tuple[Any, Any]:
    *steps, last = (step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:])
    for step in steps:
        target = target[int(step)] if isinstance(target, list) else target.setdefault(step, {})
    if isinstance(target, list):
        return target, len(target) if last == "-" else int(last)
    return target, last
