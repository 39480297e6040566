"""The kinds of value in a scenario: shares, quantities, and ranges to draw from."""

from __future__ import annotations

import re
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from podledger.model.durations import WHOLE
from podledger.model.maintenance_policy import Span
from podledger.model.quantities import QUANTITY

MOST_PODS_A_JOB = 1000
_PERCENTAGE = r"[0-9]{1,3}(\.[0-9]{1,9})? ?%"
Value = TypeVar("Value")


def _read_share(share: object) -> float:
    if isinstance(share, str) and re.fullmatch(_PERCENTAGE, share.strip()):
        share = float(share.strip()[:-1]) / 100
    if isinstance(share, bool) or not isinstance(share, int | float) or not 0 <= share <= 1:
        raise ValueError("must be a share from 0% to 100%, such as 30% or 0.3")
    return share


def _read_quantity(quantity: object) -> str:
    text = str(quantity).strip()
    if len(text) > 40 or text.startswith("-") or not QUANTITY.fullmatch(text):
        raise ValueError("must be a quantity such as 4, 500m or 16Gi")
    return text


def _read_range(value: object) -> object:
    if not isinstance(value, list | tuple):
        return value, value
    if len(value) != 2:
        raise ValueError("takes one value, or the least and the most as [LEAST, MOST]")
    return value


def _check_order(ends: tuple[Any, Any]) -> tuple[Any, Any]:
    if ends[0] > ends[1]:
        raise ValueError("the least comes first")
    return ends


def _one_or_two(one: dict[str, Any]) -> WithJsonSchema:
    two = {"type": "array", "items": one, "minItems": 2, "maxItems": 2}
    return WithJsonSchema({"anyOf": [one, two]})


_SHARE = {"type": ["number", "string"], "minimum": 0, "maximum": 1, "pattern": f"^{_PERCENTAGE}$"}
_Range = Annotated[tuple[Value, Value], BeforeValidator(_read_range), AfterValidator(_check_order)]

Count = Annotated[int, Field(strict=True, ge=0)]
Rate = Annotated[float, Field(strict=True, ge=0, le=1_000_000)]
Name = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$")]
FileName = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
Share = Annotated[float, BeforeValidator(_read_share), WithJsonSchema(_SHARE)]
Quantity = Annotated[
    str, BeforeValidator(_read_quantity), WithJsonSchema({"type": ["number", "string"]})
]
Shares = Annotated[_Range[Share], _one_or_two(_SHARE)]
Spans = Annotated[_Range[Span], _one_or_two({"type": "string", "pattern": WHOLE})]
Sizes = Annotated[
    _Range[Annotated[Count, Field(ge=1, le=MOST_PODS_A_JOB)]],
    _one_or_two({"type": "integer", "minimum": 1, "maximum": MOST_PODS_A_JOB}),
]
