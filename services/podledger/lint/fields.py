"""Reads an object that nobody has validated, keeping the path of every field for messages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

FieldPath = tuple[str | int, ...]

_GO_ESCAPES = dict(zip('\a\b\f\n\r\t\v"\\', 'abfnrtv"\\', strict=True))


class MapKey(str):
    """A key that the user chose. Paths show it in brackets."""


class WrongType(ValueError):
    """The API server would refuse this field. The message names it and never quotes its value."""

    def __init__(self, path: FieldPath, cause: str) -> None:
        super().__init__(f"{format_path(path) or 'the object'}: {cause}")
        self.path = path


class Hit(NamedTuple):
    """What a rule found."""

    code: str
    text: str
    path: FieldPath


class Field:
    """A value and its place. Null is the same as absent, and both read as the type's zero."""

    __slots__ = ("path", "value")

    def __init__(self, value: Any, path: FieldPath = ()) -> None:
        self.value = value
        self.path = path

    def __str__(self) -> str:
        return format_path(self.path)

    def __getitem__(self, name: str) -> Field:
        return Field(self.mapping().get(name), (*self.path, name))

    def __iter__(self) -> Iterator[Field]:
        if self.value is not None and not isinstance(self.value, list):
            raise self.wrong_type("a list")
        for position, value in enumerate(self.value or ()):
            yield Field(value, (*self.path, position))

    def entry(self, key: str) -> Field:
        return self[MapKey(key)]

    def mapping(self) -> dict[str, Any]:
        if isinstance(self.value, dict):
            return self.value
        if self.value is None:
            return {}
        raise self.wrong_type("a mapping")

    def has(self, name: str) -> bool:
        """Whether it holds a mapping of that name, even an empty one."""
        if self.mapping().get(name) is None:
            return False
        self[name].mapping()
        return True

    def text(self) -> str:
        if isinstance(self.value, str):
            return self.value
        if self.value is None:
            return ""
        raise self.wrong_type("text" if isinstance(self.value, dict | list) else "text in quotes")

    def integer(self, default: int = 0) -> int:
        value = self.value
        if value is None:
            return default
        # kubectl sends 3.0 as 3.
        is_whole = type(value) is int or (isinstance(value, float) and value.is_integer())
        if not is_whole or abs(value) > 2**63:
            raise self.wrong_type("a whole number")
        return int(value)

    def hit(self, code: str, message: str) -> Hit:
        return Hit(code, f"{self}: {message}", self.path)

    def wrong_type(self, expected: str) -> WrongType:
        return WrongType(self.path, f"expected {expected}, but found {describe(self.value)}")


def describe(value: object) -> str:
    if isinstance(value, bool):
        return "a boolean"
    if isinstance(value, int | float):
        return "a number"
    words: dict[type, str] = {str: "text", list: "a list", dict: "a mapping"}
    return words.get(type(value), "something else")


def format_path(path: FieldPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int | MapKey) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def quote(text: str) -> str:
    """As Go's %q writes it."""
    if text.isprintable():
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return '"' + "".join(map(_escape, text)) + '"'


def _escape(character: str) -> str:
    if character in _GO_ESCAPES:
        return "\\" + _GO_ESCAPES[character]
    if character.isprintable():
        return character
    code = ord(character)
    if code < 0x80:
        return f"\\x{code:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
