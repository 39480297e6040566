"""Gives an unquoted YAML scalar the type that kubectl gives it.

That is YAML 1.1 without timestamps and base 60, and with `1e3` and `0o17` as numbers.
"""

from __future__ import annotations

import math
import re

from podledger.files._parsed import ParseFloat

Scalar = str | int | float | bool | None

_MEANINGS: dict[str, Scalar] = {
    **dict.fromkeys(("y", "yes", "true", "on"), True),
    **dict.fromkeys(("n", "no", "false", "off"), False),
    **dict.fromkeys(("", "~", "null"), None),
}
_WORDS: dict[str, Scalar] = {
    spelling: meaning
    for word, meaning in _MEANINGS.items()
    for spelling in (word, word.capitalize(), word.upper())
} | {
    **{
        sign + word: float(sign + "inf")
        for sign in ("", "+", "-")
        for word in (".inf", ".Inf", ".INF")
    },
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
}
_INTEGER = re.compile(
    r"[-+]?(?:(?P<octal>0[0-7]{1,22})|0|[1-9][0-9]{0,19}"
    r"|0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,22}|0[bB][01]{1,64})"
)
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


def resolve(text: str, parse_float: ParseFloat) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if integer := _INTEGER.fullmatch(digits):
        return int(digits, 8 if integer["octal"] else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := parse_float(digits)):
        return number
    return text


def as_key(scalar: Scalar) -> str:
    """Keys are always text, as in the JSON that kubectl sends."""
    if isinstance(scalar, str):
        return scalar
    return "null" if scalar is None else str(scalar).lower()
