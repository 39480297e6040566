"""Cuts a stream into JSON values, in memory bounded by the largest one.

Values may be one a line, indented, back to back, behind a timestamp, or the items of an array or
list of any length. One a line is by far the fastest.
"""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import orjson

from podledger.errors import BadInput
from podledger.files.text import MIB

MOST_RECORD_BYTES = 16 * MIB
MOST_IDLE_LINES = 100_000  # in a row: blank ones and comments
_PIECE_BYTES = 64 * 1024
_LONGEST_OPENING = 4096

# CloudWatch's exports and container runtimes put these before each line.
_STAMP = r"\d{4}-\d\d-\d\d[T ][\d:.]+(?:Z|[+-][\d:]+)?[ \t]+(?:std(?:out|err) F )?(?=\{)"
_STAMPED_LINE = re.compile(_STAMP.encode())
_GAP = re.compile(rf"(?:[\s,\ufeff]+|#.*|//.*|---|{_STAMP})*+")
_FLAT = r'(?:"[^"\\]*+"|[\w.-]++|\{[^{}]*+\})'
_LIST_OPENING = re.compile(
    rf'(\{{(?:\s*"\w+"\s*:\s*{_FLAT}\s*,)*+)\s*"(?:items|events|entries)"\s*:\s*\['
)
_LIST_KIND = re.compile(r'"kind"\s*:\s*"(\w+)List"')
_decode = json.JSONDecoder().raw_decode


@dataclass(slots=True)
class Unreadable:
    cause: str
    cut_off: bool = False


def json_values(stream: BinaryIO) -> Iterator[tuple[int, Any]]:
    """Each value, or an Unreadable, with the line on which it starts."""
    readline, loads, number = stream.readline, orjson.loads, 0
    last_used = 0
    while line := readline(MIB):
        number += 1
        try:
            value = loads(line)
        except orjson.JSONDecodeError:
            value = _behind_stamp(line)
        if value is not None and line[-1] == ord("\n"):
            last_used = number
            yield number, value
        elif number - last_used > MOST_IDLE_LINES:
            cause = f"it follows more than the limit of {MOST_IDLE_LINES:,} lines with no record"
            yield number, Unreadable(f"{cause}, so the rest of the file is left unread")
            return
        elif not line.isspace():
            scanner = _Scanner(stream, line, number)
            for found in scanner.values():
                last_used = scanner.line
                yield found
            number = scanner.line - 1


def _behind_stamp(line: bytes) -> Any:
    stamp = _STAMPED_LINE.match(line)
    try:
        return stamp and orjson.loads(line[stamp.end() :])
    except orjson.JSONDecodeError:
        return None


class _Scanner:
    """Reads until it is between values at the end of a line."""

    def __init__(self, stream: BinaryIO, start: bytes, line: int) -> None:
        self.line = line
        self._stream = stream
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._text, self._at = self._decoder.decode(start), 0
        self._column = 0
        self._fault: BadInput | None = None
        self._arrays = 0  # that are open
        self._in_list = False  # the outermost of them is a field of an object
        self._item_kind: str | None = None

    def values(self) -> Iterator[tuple[int, Any]]:
        is_cut_off = False
        while self._skip_gap():
            if not self._step_in_or_out():
                line, value = self.line, self._value()
                is_cut_off = isinstance(value, Unreadable) and value.cut_off
                if self._item_kind and isinstance(value, dict):
                    value.setdefault("kind", self._item_kind)
                yield line, value
        if self._fault and not is_cut_off:
            raise self._fault
        if self._arrays and not is_cut_off:
            yield self.line, Unreadable("the list is cut off", cut_off=True)

    def _skip_gap(self) -> bool:
        """Whether anything follows."""
        while True:
            gap = _GAP.match(self._text, self._at)
            self._move_to(gap.end() if gap else self._at)
            is_line_whole = self._text.endswith("\n")
            if self._at == len(self._text) and is_line_whole and not self._arrays:
                return False
            if self._at < len(self._text) and is_line_whole:
                return True
            if len(self._text) - self._at > _LONGEST_OPENING or not self._read_more():
                return self._at < len(self._text)

    def _step_in_or_out(self) -> bool:
        mark = self._text[self._at]
        if mark == "[" and not self._arrays:
            self._arrays = 1
        elif mark == "]" and self._arrays:
            self._arrays = 0
        else:
            return mark == "{" and not self._arrays and self._enter_list()
        self._move_to(self._at + 1)
        if mark == "]" and self._in_list:
            # What is left of the list's object is read as an object of its own.
            self._text, self._at = '{"":0' + self._text[self._at :], 0
            self._in_list, self._item_kind = False, None
            self._value()
        return True

    def _enter_list(self) -> bool:
        if len(self._text) - self._at <= len("{ \r\n"):  # only its first line has been read
            self._read_more()
        opening = _LIST_OPENING.match(self._text, self._at, self._at + _LONGEST_OPENING)
        if opening:
            kind = _LIST_KIND.search(opening[1])
            self._arrays, self._in_list, self._item_kind = 1, True, kind[1] if kind else None
            self._move_to(opening.end())
        return bool(opening)

    def _value(self) -> Any:
        while True:
            try:
                end = _decode(self._text, self._at)[1]
                # The first parser finds the end; what counts as JSON is for the second to say.
                value = orjson.loads(self._text[self._at : end])
            except RecursionError:
                return self._give_up("it is nested deeper than the limit of about 1,000 levels")
            except orjson.JSONDecodeError:
                return self._give_up("it is not valid JSON")
            except json.JSONDecodeError as error:
                if problem := self._problem_after_reading_more(error):
                    return problem
            except ValueError:
                return self._give_up("a number has too many digits")
            else:
                self._move_to(end)
                return value

    def _problem_after_reading_more(self, error: json.JSONDecodeError) -> Unreadable | None:
        text, at = self._text, error.pos
        ends_early = error.msg.startswith("Unterminated") or len(text) - at < len("\\ud800\\udc00")
        if ends_early and len(text) - self._at > MOST_RECORD_BYTES:
            return self._give_up(f"it is longer than the limit of {MOST_RECORD_BYTES // MIB} MiB")
        if ends_early and self._read_more():
            return None
        ends_early &= text[at : at + 1] not in ("}", "]")
        meets_next = text[at : at + 1] in "\r\n" or text[at - 1 : at + 1] == "\n{"
        if text[self._at] == "{" and (ends_early or meets_next):
            return self._give_up("the record is cut off", cut_off=True)
        return self._give_up("it is not valid JSON")

    def _give_up(self, cause: str, *, cut_off: bool = False) -> Unreadable:
        """Goes on at the next line that is indented no further than the broken value."""
        if self._column == 1 and not self._in_list:
            self._arrays = 0  # the bracket began a line of prose, such as "[INFO] ..."
        following = re.compile(rf"\n[ \t]{{0,{min(self._column, 16)}}}(?=[^\s}}\]])")
        while not (found := following.search(self._text, self._at)):
            last_line_end = self._text.rfind("\n", max(self._at, len(self._text) - 32))
            self._move_to(len(self._text) if last_line_end < 0 else last_line_end)
            if not self._read_more():
                break
        self._move_to(found.end() if found else len(self._text))
        if self._at > _PIECE_BYTES:  # each error costs a count of the lines before it
            self._text, self._at = self._text[self._at :], 0
        if not found and not cut_off:
            self._arrays = 0
        return Unreadable(cause, cut_off)

    def _move_to(self, end: int) -> None:
        if lines := self._text.count("\n", self._at, end):
            self.line += lines
            self._column = end - self._text.rfind("\n", self._at, end) - 1
        else:
            self._column += end - self._at
        self._at = end

    def _read_more(self) -> bool:
        """At least doubles what is unread, and stops at the end of a line if one is near."""
        pieces, wanted = [], min(max(_PIECE_BYTES, len(self._text) - self._at), MOST_RECORD_BYTES)
        try:
            while wanted > 0 and not self._fault and (piece := self._stream.read1(wanted)):  # type: ignore[attr-defined]
                pieces.append(piece)
                wanted -= len(piece)
            if not self._fault:
                pieces.append(self._stream.readline(_PIECE_BYTES))
        except BadInput as fault:
            self._fault = fault
        data = b"".join(pieces)
        if data:
            self._text, self._at = self._text[self._at :] + self._decoder.decode(data), 0
        return bool(data)
