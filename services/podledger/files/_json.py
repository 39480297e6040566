"""Reads JSON values that follow one another, on one line or many."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from podledger.files._parsed import (
    MOST_NESTING,
    TOO_DEEP,
    Broken,
    Lines,
    OverLimit,
    Parsed,
    ParseFloat,
)

_GAP = re.compile(r"(?:\s+|#.*|^\.\.\.$)*+", re.MULTILINE)
_NEXT_OBJECT = re.compile(r"^\{", re.MULTILINE)
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[][{}\n]|[^][{}\s,:]+')


def parse_json(text: str, first_line: int, parse_float: ParseFloat) -> Iterator[Parsed | Broken]:
    """After a broken value, goes on at the next line that starts with a brace."""
    decoder = json.JSONDecoder(parse_float=parse_float)
    line, counted_to, end = first_line, 0, 0
    while (start := skip_gap(text, end)) < len(text):
        line += text.count("\n", counted_to, start)
        counted_to = start
        try:
            value, end = _decode(decoder, text, start, line)
        except Broken as broken:
            yield broken
            following = _NEXT_OBJECT.search(text, start + 1)
            end = following.start() if following else len(text)
        else:
            yield Parsed(value, line, cache(partial(_find_lines, text, start, end, line)))


def skip_gap(text: str, start: int) -> int:
    """Where the next value begins, after white space, comments and YAML's end marker."""
    gap = _GAP.match(text, start)
    return gap.end() if gap else start


def _decode(decoder: json.JSONDecoder, text: str, start: int, line: int) -> tuple[Any, int]:
    try:
        value, end = decoder.raw_decode(text, start)
    except RecursionError:
        raise OverLimit(line, TOO_DEEP) from None
    except json.JSONDecodeError as error:
        # A value that is cut off fails at whatever follows it, which is not where to look.
        if error.pos == len(text) or _NEXT_OBJECT.match(text, error.pos):
            raise Broken(line, "not valid JSON: the value that starts here is cut off") from None
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        line += text.count("\n", start, error.pos)
        raise Broken(line, f"not valid JSON: {cause[0].lower()}{cause[1:]}") from None
    except ValueError:
        raise OverLimit(line, "a number has too many digits") from None
    if _is_too_deep(value):
        raise OverLimit(line, TOO_DEEP)
    return value, end


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MOST_NESTING):
        if not level:
            break
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    return bool(level)


def _find_lines(text: str, start: int, end: int, line: int) -> Lines | None:
    """Walks a value that is known to be valid, since the decoder keeps no positions."""
    top: Lines = {}
    parents = [(top, False)]  # each with whether it is an object
    key: tuple[str, int] | None = None
    for match in _TOKEN.finditer(text, start, end):
        token = match[0]
        lines, is_object = parents[-1]
        if token == "\n":
            line += 1
        elif token in ("}", "]"):
            parents.pop()
        elif is_object and key is None:
            key = (json.loads(token) if "\\" in token else token[1:-1], line)
        else:
            inner: Lines | None = {} if token in ("{", "[") else None
            step, step_line = key or (len(lines), line)
            lines[step], key = (step_line, inner), None
            if inner is not None:
                parents.append((inner, token == "{"))
    return top[0][1]
