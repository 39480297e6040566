"""What the views of all kinds share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter

from podledger.model.times import parse_time_ms

Json = dict[str, Any]
LARGEST_INT32 = 2**31 - 1
LONGEST_TEXT = 1024


def common_fields(metadata: Json) -> Json:
    deleted_at_ms = parse_time_ms(metadata.get("deletionTimestamp"))
    if deleted_at_ms is not None:
        deleted_at_ms -= (metadata.get("deletionGracePeriodSeconds") or 0) * 1000
    return {
        "uid": metadata["uid"],
        "namespace": metadata.get("namespace") or "",
        "name": metadata["name"],
        "version": metadata.get("resourceVersion") or 0,
        "created_at_ms": parse_time_ms(metadata.get("creationTimestamp")) or 0,
        "deleted_at_ms": deleted_at_ms,
        "owner": _controlling_owner(metadata),
    }


def converter(view_type: type, own_fields: Callable[[Json], Json]) -> Callable[[Json], Any]:
    validate = TypeAdapter[Any](view_type).validate_python
    return lambda raw: validate(common_fields(raw["metadata"]) | own_fields(raw))


def _controlling_owner(metadata: Json) -> Json | None:
    for owner in metadata.get("ownerReferences") or ():
        if owner.get("controller"):
            return {**owner, "api_version": owner["apiVersion"]}
    return None


def whole_number(text: str | None, largest: int = LARGEST_INT32) -> int | None:
    """An annotation's number, or None if it is missing, malformed, negative or too large."""
    if text is None:
        return None
    digits = text.removeprefix("+")
    if digits.isascii() and digits.isdecimal() and len(digits) < 20 and int(digits) <= largest:
        return int(digits)
    return None
