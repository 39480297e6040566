"""Reads the annotations of Gödel's API."""

from __future__ import annotations

from collections.abc import Callable

import orjson

from podledger.model import godel
from podledger.model.convert.metadata import Json, whole_number

MOST_CONSTRAINTS, MOST_VICTIMS, LONGEST_NAME, LONGEST_NOMINATION = 64, 256, 253, 65_536
POOL_OF_QOS = {
    "dedicated_cores": "guaranteed",
    "shared_cores": "guaranteed",
    "reclaimed_cores": "best-effort",
}


class _Objection(Exception):
    """Completes a sentence that begins with the annotation."""


def read_godel(annotations: Json, fields: Json) -> None:
    """Every annotation is read, so that one bad value cannot cost a pod its protection."""
    if pool := POOL_OF_QOS.get(annotations.get(godel.QOS_LEVEL, "")):
        annotations = annotations | {godel.RESOURCE_TYPE: pool}
    for key, read in _READERS.items():
        if key in annotations:
            try:
                read(annotations[key], fields)
            except _Objection as objection:
                fields.setdefault("objection", f"The annotation {key} {objection}")


def protection_ms(text: str) -> int | None:
    seconds = whole_number(text.strip())
    return None if seconds is None else seconds * 1000


def _one_of(handled: str, other: str) -> Callable[[str, Json], None]:
    def read(text: str, fields: Json) -> None:
        if text != handled:
            fields["preemptible"] = False  # it holds nothing that a pod of ours could use
        if text == other:
            raise _Objection(f"is {other}, and podledger handles only {handled}")
        if text != handled:
            raise _Objection(f"must be {handled} or {other}, not {text[:40]!r}")

    return read


def _weights(text: str) -> dict[str, int]:
    items = text.split(",", MOST_CONSTRAINTS)
    if len(items) > MOST_CONSTRAINTS:
        raise _Objection(f"has more than {MOST_CONSTRAINTS} items")
    weights = {}
    for number, item in enumerate(items, start=1):
        name, colon, digits = (part.strip() for part in item.partition(":"))
        weight = whole_number(digits) if colon else 1
        if not name or not weight:
            raise _Objection(
                f"has a bad item {number}, {item[:40]!r}: "
                "write Plugin or Plugin:weight, with a whole weight of at least 1"
            )
        weights[name[:LONGEST_NAME]] = weight
    return weights


def _hard(text: str, fields: Json) -> None:
    fields["hard_constraints"] = list(_weights(text))


def _soft(text: str, fields: Json) -> None:
    fields["soft_constraints"] = _weights(text)


def _preemptible(text: str, fields: Json) -> None:
    if text:
        fields["preemptible"] = text == "true"
    if text not in ("", "true", "false"):
        raise _Objection(f"must be true or false, not {text[:40]!r}")


def _protection(text: str, fields: Json) -> None:
    fields["protection_ms"] = protection_ms(text)
    if fields["protection_ms"] is None:
        fields["preemptible"] = False
        raise _Objection(f"must be a whole number of seconds, not {text[:40]!r}")


def _nomination(text: str, fields: Json) -> None:
    if len(text) > LONGEST_NOMINATION:
        raise _Objection(f"has more than {LONGEST_NOMINATION} characters")
    try:
        choice = orjson.loads(text)
        node, victims = choice["node"], [each["uid"] for each in choice.get("victims") or ()]
    except (orjson.JSONDecodeError, KeyError, TypeError):
        node, victims = None, []
    if not all(
        isinstance(each, str) and 0 < len(each) <= LONGEST_NAME for each in (node, *victims)
    ):
        raise _Objection('must be JSON such as {"node": "a", "victims": [{"uid": "..."}]}')
    if len(victims) > MOST_VICTIMS:
        raise _Objection(f"names more than {MOST_VICTIMS} victims")
    fields["nomination"] = {"node": node, "victims": victims}


def _group(text: str, _: Json) -> None:
    if len(text) > LONGEST_NAME:
        raise _Objection(f"has more than {LONGEST_NAME} characters, so it names no PodGroup")


# In this order, because whatever protects a pod must have the last word.
_READERS: dict[str, Callable[[str, Json], None]] = {
    godel.PREEMPTIBLE: _preemptible,
    godel.RESOURCE_TYPE: _one_of("guaranteed", "best-effort"),
    godel.LAUNCHER: _one_of("kubelet", "node-manager"),
    godel.PROTECTION: _protection,
    godel.HARD_CONSTRAINTS: _hard,
    godel.SOFT_CONSTRAINTS: _soft,
    godel.NOMINATED_NODE: _nomination,
    godel.GROUP: _group,
}
