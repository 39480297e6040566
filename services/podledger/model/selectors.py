"""Label selectors."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

LONGEST_SELECTOR = 4096
NUMBER = re.compile(r"[0-9]{1,18}")
_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_PART = r"[a-z0-9]++(?:-++[a-z0-9]++)*+"
_KEY = rf"(?:(?=[^/]{{1,253}}+/){_PART}(?:\.{_PART})*+/)?{_NAME}"
LABEL_KEY = re.compile(_KEY)
_VALUE = re.compile(f"(?:{_NAME})?")
_TERM = re.compile(
    rf"\s*+(?:!\s*+(?P<absent>{_KEY})|(?P<key>{_KEY})"
    r"(?:\s*+(?P<sign>==|!=|[=<>])\s*+(?P<value>[^\s,]*+)"
    r"|\s++(?P<word>in|notin)\s*+\((?P<values>[^()]*+)\))?)\s*+(?P<end>,|\Z)"
)


@dataclass(slots=True)
class Requirement:
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.operator in ("In", "NotIn"):
            return (labels.get(self.key) in self.values) == (self.operator == "In")
        if self.operator in ("Gt", "Lt"):
            if not NUMBER.fullmatch(labels.get(self.key, "")):
                return False
            difference = int(labels[self.key]) - int(self.values[0])
            return difference > 0 if self.operator == "Gt" else difference < 0
        return (self.key in labels) == (self.operator == "Exists")


@dataclass(slots=True)
class Selector:
    labels: dict[str, str] = field(default_factory=dict)
    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        if not self.labels.items() <= labels.items():
            return False
        return not self.requirements or all(each.matches(labels) for each in self.requirements)


def parse_selector(text: str) -> Selector:
    """Reads a selector as kubectl's -l takes it. An empty one matches everything."""
    if len(text) > LONGEST_SELECTOR:
        raise ValueError(f"a selector may have at most {LONGEST_SELECTOR} characters")
    requirements, position, has_more = [], 0, bool(text.strip())
    while has_more:
        term = _TERM.match(text, position)
        requirement = term and _requirement(term)
        if not term or not requirement:
            shown = text[position : position + 40]
            raise ValueError(f"not a label selector, from character {position + 1}: {shown!r}")
        requirements.append(requirement)
        position, has_more = term.end(), bool(term["end"])
    return Selector(requirements=tuple(requirements))


def _requirement(term: re.Match[str]) -> Requirement | None:
    key, sign, word = term["key"], term["sign"], term["word"]
    if not (sign or word):
        return Requirement(key, "Exists") if key else Requirement(term["absent"], "DoesNotExist")
    values = (term["value"],) if sign else tuple(map(str.strip, term["values"].split(",")))
    if not all((NUMBER if sign in ("<", ">") else _VALUE).fullmatch(each) for each in values):
        return None
    if sign in ("<", ">"):
        return Requirement(key, "Lt" if sign == "<" else "Gt", values)
    return Requirement(key, "NotIn" if sign == "!=" or word == "notin" else "In", values)
