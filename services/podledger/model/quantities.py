"""Kubernetes' quantities, such as 250m and 2Gi."""

from __future__ import annotations

import decimal
import math
import re
from collections.abc import Mapping
from functools import lru_cache

from podledger.model.demands import Amounts

QUANTITY = re.compile(
    r"(?P<number>[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+))"
    r"(?:[eE](?P<exponent>[-+]?[0-9]{1,9})|(?P<binary>[KMGTPE])i|(?P<decimal>[numkMGTPE]))?"
)
LARGEST_AMOUNT = 2**52  # 4 PiB: a node's pods still add up within 64 bits
_POWERS_OF_TEN = dict(zip("num kMGTPE", range(-9, 19, 3), strict=True))
# VENDOR/gpu, and the devices that are named otherwise. A slice or a share counts as one.
_GPU = re.compile(
    r".+/gpu(\.shared)?|nvidia\.com/mig-.+|gpu\.intel\.com/(i915|xe)|habana\.ai/gaudi"
)


def power_of_ten(quantity: re.Match[str]) -> int:
    return int(quantity["exponent"] or _POWERS_OF_TEN[quantity["decimal"] or " "])


def exact_value(quantity: re.Match[str], decimals: int) -> decimal.Decimal:
    """With the point moved so many places to the right."""
    exact = decimal.Context(len(quantity[0]) + 30, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
    value = decimal.Decimal(quantity["number"]).scaleb(power_of_ten(quantity) + decimals, exact)
    if quantity["binary"]:
        value = exact.multiply(value, 1024 ** " KMGTPE".index(quantity["binary"]))
    return value


def amounts_of(quantities: Mapping[str, object] | None) -> Amounts:
    """Rounded up, as the scheduler does."""
    return {name: _amount(str(text), name == "cpu") for name, text in (quantities or {}).items()}


@lru_cache(maxsize=4096)
def _amount(text: str, in_thousandths: bool) -> int:
    quantity = QUANTITY.fullmatch(text.strip())
    if quantity is None:
        raise ValueError("not a quantity")
    value = exact_value(quantity, 3 if in_thousandths else 0)
    return 0 if value <= 0 else math.ceil(min(value, decimal.Decimal(LARGEST_AMOUNT)))


def format_amount(resource: str, amount: int) -> str:
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if amount and (resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages")):
        for power, unit in ((40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")):
            if amount % 2**power == 0:
                return f"{amount >> power}{unit}"
    return str(amount)


@lru_cache(maxsize=256)
def is_gpu(resource: str) -> bool:
    return _GPU.fullmatch(resource) is not None
