"""Reads YAML and JSON documents as kubectl would, and remembers the line of everything in them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from podledger.errors import BadInput
from podledger.files._json import parse_json, skip_gap
from podledger.files._parsed import Broken, Lines, OverLimit, Parsed, ParseFloat
from podledger.files._yaml import YamlParser
from podledger.files.text import MIB, FilePath, display_name, read_text

MOST_FILE_BYTES = 128 * MIB
MOST_BROKEN_DOCUMENTS = 100

# YAML forbids these lines inside any value, so a file can be cut at them before it is parsed.
_SECTION_START = re.compile(r"^(?:%(?:YAML|TAG) .*\n){0,16}---(?=\s|\Z)", re.MULTILINE)
_HELM_SOURCE = re.compile(r"^# Source: (.*\S)", re.MULTILINE)
_JSON_START = re.compile(r'(?:\[\s*)*+(?:\{\s*["}]|\])|\[\s*"')


@dataclass(frozen=True, slots=True)
class Document:
    """`value` holds only JSON's types, with text for keys. Aliases share objects: do not edit."""

    value: Any
    line: int
    helm_source: str | None  # the template named by the comment that `helm template` writes
    _lines: Callable[[], Lines | None] = field(repr=False, compare=False)

    def line_of(self, path: Iterable[str | int]) -> int:
        """The line of a nested key or list item, or else of its nearest ancestor that exists."""
        line, lines = self.line, self._lines()
        for step in path:
            if lines is None or step not in lines:
                break
            line, lines = lines[step]
        return line


def read_documents(
    path: FilePath,
    *,
    limit_bytes: int = MOST_FILE_BYTES,
    on_broken: Callable[[BadInput], object] | None = None,
    parse_float: ParseFloat = float,
) -> Iterator[Document]:
    """Yields the documents of a file, or of standard input for `-`, skipping empty ones.

    A broken document raises BadInput, or is passed to `on_broken` so that reading goes on.
    A fault of the whole file always raises. `parse_float` is given each number with a point or an
    exponent as it was written, for callers to whom a float is not exact enough.
    """
    name = display_name(path)
    broken_count = 0
    for item in _parse(read_text(path, limit_bytes), parse_float):
        if isinstance(item, Document):
            yield item
            continue
        error = BadInput(f"{name}:{item.line}: {item.cause}")
        if on_broken is None:
            raise error
        on_broken(error)
        broken_count += 1
        if broken_count == MOST_BROKEN_DOCUMENTS:
            raise BadInput(f"{name}:{item.line}: gave up after {broken_count} broken documents")


def parse_value(text: str) -> Any:
    """One YAML value from a command line. The caller adds the flag's name to a BadInput."""
    values = []
    for item in _parse(text, float):
        if isinstance(item, Broken):
            raise BadInput(item.cause)
        values.append(item.value)
    if len(values) > 1:
        raise BadInput("expected one value, but found several")
    return values[0] if values else None


def _parse(text: str, parse_float: ParseFloat) -> Iterator[Document | Broken]:
    yaml = YamlParser(parse_float)
    # Joining files with `cat` leaves their byte order marks at the starts of lines.
    for section, body_at, first_line in _sections(text.replace("\n\ufeff", "\n")):
        value_at = skip_gap(section, body_at)
        if value_at == len(section):
            continue
        source = _HELM_SOURCE.search(section, 0, value_at)
        for item in _parse_section(section, value_at, first_line, yaml):
            if isinstance(item, Broken):
                yield item
            elif item.value is not None:
                yield Document(item.value, item.line, source[1] if source else None, item.lines)


def _sections(text: str) -> Iterator[tuple[str, int, int]]:
    """Each section's text, the length of its opening marker, and its first line."""
    start, marker_length, line = 0, 0, 1
    for marker in _SECTION_START.finditer(text):
        section = text[start : marker.start()]
        yield section, marker_length, line
        start, marker_length, line = marker.start(), len(marker[0]), line + section.count("\n")
    yield text[start:], marker_length, line


def _parse_section(
    section: str, value_at: int, first_line: int, yaml: YamlParser
) -> Iterator[Parsed | Broken]:
    if not _JSON_START.match(section, value_at):
        yield from _parse_yaml(section, first_line, yaml)
        return
    value_line = first_line + section.count("\n", 0, value_at)
    items = parse_json(section[value_at:], value_line, yaml.parse_float)
    first = next(items)
    if isinstance(first, Broken) and not isinstance(first, OverLimit):
        # YAML's flow style looks like JSON, and allows comments and trailing commas.
        as_yaml = list(_parse_yaml(section, first_line, yaml))
        if isinstance(as_yaml[-1], Parsed | OverLimit):
            yield from as_yaml
            return
    yield first
    yield from items


def _parse_yaml(section: str, first_line: int, yaml: YamlParser) -> Iterator[Parsed | Broken]:
    try:
        yield from yaml.parse(section, first_line)
    except Broken as broken:
        yield broken
