"""Finds the files that were named, and reads each as JSON or YAML."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from podledger.errors import BadInput
from podledger.files.documents import MOST_FILE_BYTES, Document, read_documents
from podledger.files.text import STANDARD_INPUT, display_name, open_utf8
from podledger.history.coverage import Coverage
from podledger.history.reading.forms import Forms, Sink
from podledger.history.reading.json_stream import Unreadable, json_values
from podledger.history.reading.objects import Views

MOST_BROKEN_BEFORE_A_RECORD = 10_000
_HEAD_BYTES = 64 * 1024
_YAML_START = re.compile(
    rb"(?:\s+|#.*)*+(?:---|%YAML|- |\{\s*[A-Za-z]|[\"']?[A-Za-z][\w.-]*[\"']? *:\s)"
)
_JSON_LINE = re.compile(rb'^\{"', re.MULTILINE)
_LOOKS = (
    (rb"\s*\Z", "an empty file"),
    (rb"\s*<", "HTML or XML"),
    (rb"\s*(NAMESPACE|NAME|EVENT|LAST SEEN) ", "kubectl's table; add -o json"),
    (rb"\s*Name: ", "the output of kubectl describe; use kubectl get -o json"),
    (rb"[IWEF]\d{4} ", "a component's own log, not its audit log"),
    (rb"\s*\[\s*\]\s*\Z|(?s:.{0,200})\b(items|events)\"?: *\[\]", "an empty list"),
    (rb'\s*(\{\s*["}]|\[\s*[][{"\d])', "JSON that is broken or of another kind"),
    (_YAML_START.pattern, "YAML that is broken or of another kind"),
    (rb'[\w" .@-]+([,;\t][\w" .@-]+)+\r?\n', "CSV; export the log as JSON"),
    (rb"", "plain text"),
)


@dataclass(frozen=True, slots=True)
class Input:
    path: str
    folder: str | None  # that was named, if the file was not
    size_bytes: int | None  # None if it can be read only once


def find_inputs(paths: Sequence[str]) -> list[Input]:
    inputs: list[Input] = []
    for path in dict.fromkeys(paths):
        if path != STANDARD_INPUT and os.path.isdir(path):  # noqa: PTH112 (Path's can raise)
            found = [Input(file, path, _size(file)) for file in _files_in(path)]
            inputs += [each for each in found if each.size_bytes is not None]
            if not inputs or inputs[-1].folder != path:
                raise BadInput(f"{path}: the folder holds no files")
        else:
            inputs.append(Input(path, None, _size(path)))
    return inputs


def read_inputs(
    inputs: Sequence[Input],
    sink: Sink,
    views: Views,
    coverage: Coverage,
    on_progress: Callable[[int], object],
) -> None:
    """A folder may hold other files too, such as containers' logs. A named file must be of use."""
    epoch_ranks: dict[str, int] = {}
    barren_folders = dict.fromkeys(each.folder for each in inputs if each.folder)
    for each in inputs:
        forms = Forms(display_name(each.path), sink, views, epoch_ranks)
        try:
            _read_file(each.path, forms, on_progress)
        except _NothingUsable:
            if each.folder is None:
                raise
            coverage.skipped_files += 1
        else:
            coverage.add(forms.coverage)
            barren_folders.pop(each.folder or "", None)
    for folder in barren_folders:
        raise BadInput(f"{folder}: no file in the folder holds Kubernetes objects or audit events")


class _NothingUsable(BadInput):
    pass


def _read_file(path: str, forms: Forms, on_progress: Callable[[int], object]) -> None:
    name, head = display_name(path), b""
    values = _values(path, forms, on_progress)
    try:
        head = next(values)
    except BadInput as error:
        raise _NothingUsable(str(error)) from None
    for line, value in values:
        forms.take(line, value)
        if not forms.recognised and forms.coverage.broken > MOST_BROKEN_BEFORE_A_RECORD:
            break
    if not forms.recognised:
        looks = next(words for pattern, words in _LOOKS if re.match(pattern, head))
        first = "".join(f" ({problem})" for problem in forms.coverage.problems[:1])
        cause = f"holds no Kubernetes objects or audit events; it looks like {looks}{first}"
        raise _NothingUsable(f"{name}: {cause}")


def _values(path: str, forms: Forms, on_progress: Callable[[int], object]) -> Iterator[Any]:
    """The file's first bytes, then each value with its line."""
    with open_utf8(path, on_progress) as stream:
        head = stream.peek(_HEAD_BYTES)[:_HEAD_BYTES]  # type: ignore[attr-defined]
        yield head
        try:
            if _YAML_START.match(head) and not _JSON_LINE.search(head):
                yield from _yaml_values(stream, display_name(path), forms)
            else:
                yield from json_values(stream)
        except BadInput as fault:  # what came before it stands
            forms.note_broken(str(fault), cut_off="cut off" in str(fault))


def _yaml_values(stream: BinaryIO, name: str, forms: Forms) -> Iterator[tuple[int, Any]]:
    with tempfile.NamedTemporaryFile() as copy:  # the stream may be a pipe

        def renamed(error: BadInput) -> str:
            return str(error).replace(copy.name, name, 1)

        try:
            while copy.tell() <= MOST_FILE_BYTES and (piece := stream.read1(_HEAD_BYTES)):  # type: ignore[attr-defined]
                copy.write(piece)
        except BadInput as fault:
            forms.note_broken(str(fault), cut_off="cut off" in str(fault))
        copy.flush()
        documents = read_documents(copy.name, on_broken=lambda e: forms.note_broken(renamed(e)))
        try:
            for document in documents:
                yield from _items_of(document)
        except BadInput as error:
            raise BadInput(renamed(error)) from None


def _items_of(document: Document) -> Iterator[tuple[int, Any]]:
    value = document.value
    if not (isinstance(value, dict) and isinstance(value.get("items"), list)):
        yield document.line, _as_json(value)
        return
    for number, item in enumerate(value["items"]):
        alone = {"kind": value.get("kind"), "items": [item]}
        yield document.line_of(("items", number)), _as_json(alone)


def _as_json(value: Any) -> Any:
    """A copy, because aliases share objects and importers edit them."""
    try:
        return orjson.loads(orjson.dumps(value))
    except TypeError:
        return Unreadable("it holds a value that JSON cannot")


def _files_in(folder: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise BadInput(f"{error.filename}: cannot be read: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (str(Path(parent, name)) for name in sorted(names) if not name.startswith("."))


def _size(path: str) -> int | None:
    with suppress(OSError):
        if path != STANDARD_INPUT and Path(path).is_file():
            return Path(path).stat().st_size
    return None
