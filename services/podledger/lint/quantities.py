"""The warning about quantities that are not a whole number of bytes."""

from __future__ import annotations

import decimal
import re
from collections.abc import Iterator
from typing import Self

from podledger.lint.fields import Field, Hit, WrongType
from podledger.model.quantities import QUANTITY, exact_value, power_of_ten

_MOST_DIGITS_KEPT = 18
_MOST_DIGITS = 22  # the server caps a quantity at 2^63, which is whole


class WrittenNumber(float):
    """A number whose `str` is as written: as a quantity, its digits and its form both matter."""

    _written: str

    def __new__(cls, written: str) -> Self:
        number = super().__new__(cls, written)
        number._written = written
        return number

    def __str__(self) -> str:
        return self._written


def fractional_bytes(resources: Field, name: str) -> Iterator[Hit]:
    if resources.mapping().get(name) is None:
        return
    field = resources.entry(name)
    quantity = _parse(field)
    thousandths = _thousandths(quantity)
    if thousandths % 1000:
        shown = f"{thousandths}{'e-3' if quantity['exponent'] else 'm'}"
        shown = quantity[0] if _keeps_its_spelling(quantity) else shown
        message = f'fractional byte value "{shown}" is invalid, must be an integer'
        yield field.hit("fractional-bytes", message)


def _parse(field: Field) -> re.Match[str]:
    if isinstance(field.value, bool) or not isinstance(field.value, str | int | float):
        raise field.wrong_type("a quantity such as 512Mi")
    if quantity := QUANTITY.fullmatch(str(field.value).strip()):
        return quantity
    raise WrongType(field.path, "expected a quantity such as 512Mi or 2G")


def _keeps_its_spelling(quantity: re.Match[str]) -> bool:
    """The server repeats a quantity as written if its last digit is thousandths, as in 1.234."""
    whole, _, fraction = quantity["number"].lstrip("+-0").partition(".")
    is_in_thousandths = power_of_ten(quantity) - len(fraction) == -3 and not quantity["binary"]
    return is_in_thousandths and bool(whole) and len(whole + fraction) <= _MOST_DIGITS_KEPT


def _thousandths(quantity: re.Match[str]) -> int:
    """Exact, and rounded up as the server's defaulting does."""
    value = exact_value(quantity, 3)
    if value.adjusted() >= _MOST_DIGITS:
        return 0
    return int(value.to_integral_value(decimal.ROUND_UP))
