"""Builds values from libyaml's events.

PyYAML's own composer recurses in C, so deep input would overflow the stack before any limit could
be tested, and it has no bound on what aliases expand to.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from podledger.files._parsed import (
    MOST_NESTING,
    TOO_DEEP,
    Broken,
    Lines,
    OverLimit,
    Parsed,
    ParseFloat,
)
from podledger.files._scalars import as_key, resolve
from podledger.files.text import MIB

MOST_ALIASED_BYTES = 16 * MIB
_NODE_BYTES = 16  # what a value is charged besides its text
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@dataclass(slots=True)
class _Node:
    value: Any
    lines: Lines | None = None
    size_bytes: int = _NODE_BYTES
    height: int = 0
    is_merge_key: bool = False


class YamlParser:
    """One for each file, whose documents share the allowance for aliases."""

    def __init__(self, parse_float: ParseFloat) -> None:
        self.parse_float = parse_float
        self._aliased_bytes = 0
        self._anchors: dict[str, _Node] = {}
        self._first_line = 1

    def parse(self, text: str, first_line: int) -> Iterator[Parsed]:
        self._first_line = first_line
        data = text.encode(errors="surrogatepass")
        try:
            events = yaml.parse(data, _Loader)
            for event in events:
                if isinstance(event, yaml.DocumentStartEvent):
                    yield self._document(events)
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error, text) from None
        except yaml.reader.ReaderError as error:
            line = first_line + data.count(b"\n", 0, error.position)
            raise Broken(line, f"not valid YAML: {error.reason}") from None
        except UnicodeDecodeError:
            raise Broken(first_line, "not valid YAML: a tag is not UTF-8") from None

    def _document(self, events: Iterator[Any]) -> Parsed:
        self._anchors = {}
        first = next(events)
        root = self._node(first, events, 0)
        next(events)  # the document's end, which is where trailing rubbish is noticed
        return Parsed(root.value, self._line(first), lambda: root.lines)

    def _node(self, event: Any, events: Iterator[Any], depth: int) -> _Node:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            node = _scalar(event, self.parse_float)
        elif kind is yaml.AliasEvent:
            return self._alias(event, depth)
        elif depth >= MOST_NESTING:
            raise OverLimit(self._line(event), TOO_DEEP)
        elif kind is yaml.MappingStartEvent:
            node = self._mapping(events, depth + 1)
        else:
            node = self._sequence(events, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, event: Any, depth: int) -> _Node:
        node = self._anchors.get(event.anchor)
        if node is None:
            cause = "an alias has no finished anchor before it; quote text that starts with *"
            raise Broken(self._line(event), f"not valid YAML: {cause}")
        if depth + node.height > MOST_NESTING:
            raise OverLimit(self._line(event), TOO_DEEP)
        self._aliased_bytes += node.size_bytes
        if self._aliased_bytes > MOST_ALIASED_BYTES:
            cause = f"aliases expand to more than the limit of {MOST_ALIASED_BYTES // MIB} MiB"
            raise OverLimit(self._line(event), cause)
        return node

    def _sequence(self, events: Iterator[Any], depth: int) -> _Node:
        lines: Lines = {}
        node = _Node([], lines, height=1)
        while type(event := next(events)) is not yaml.SequenceEndEvent:
            item = self._node(event, events, depth)
            lines[len(lines)] = (self._line(event), item.lines)
            node.value.append(item.value)
            node.size_bytes += item.size_bytes
            node.height = max(node.height, item.height + 1)
        return node

    def _mapping(self, events: Iterator[Any], depth: int) -> _Node:
        """A repeated key replaces the earlier one, as in kubectl."""
        lines: Lines = {}
        node = _Node({}, lines, height=1)
        while type(event := next(events)) is not yaml.MappingEndEvent:
            line = self._line(event)
            key = self._node(event, events, depth)
            if key.lines is not None:
                raise Broken(line, "a key is a mapping or a list; is this an unrendered template?")
            item = self._node(next(events), events, depth)
            if key.is_merge_key:
                _merge(item, node.value, lines, line)
            else:
                name = as_key(key.value)
                node.value[name], lines[name] = item.value, (line, item.lines)
            node.size_bytes += key.size_bytes + item.size_bytes
            node.height = max(node.height, item.height + 1)
        return node

    def _line(self, event: Any) -> int:
        line: int = event.start_mark.line
        return self._first_line + line

    def _syntax_error(self, error: yaml.MarkedYAMLError, text: str) -> Broken:
        last = text.rstrip().count("\n")
        at = min(error.problem_mark.line, last) if error.problem_mark else 0
        if "nesting depth" in (error.problem or ""):  # libyaml reads ahead and may notice first
            return OverLimit(self._first_line + at, TOO_DEEP)
        # libyaml's words are fixed. Those of the pure Python fallback quote the input.
        cause = "not valid YAML" + (f": {error.problem}" if yaml.__with_libyaml__ else "")
        if error.context_mark and error.context_mark.line < at:
            cause += f" ({error.context} from line {self._first_line + error.context_mark.line})"
        written = text.split("\n", at + 1)[at].lstrip(" ")
        if written.startswith("\t"):
            cause += "; indent with spaces, not tabs"
        elif "{{" in written:
            cause += "; is this an unrendered template?"
        return Broken(self._first_line + at, cause)


def _scalar(event: Any, parse_float: ParseFloat) -> _Node:
    text = event.value
    is_plain = event.tag is None and not event.style
    value = resolve(text, parse_float) if is_plain or event.tag in _TYPED_TAGS else text
    return _Node(value, None, _NODE_BYTES + len(text), 0, is_plain and text == "<<")


def _merge(source: _Node, values: dict[str, Any], lines: Lines, line: int) -> None:
    parts = [(source.value, source.lines)]
    if isinstance(source.value, list) and source.lines is not None:
        parts = [(value, source.lines[at][1]) for at, value in enumerate(source.value)]
    for value, value_lines in reversed(parts):
        if not isinstance(value, dict):
            raise Broken(line, "not valid YAML: << needs a mapping or a list of mappings")
        values.update(value)
        lines.update(value_lines or {})
