"""Reads a scenario file, and says where in it a fault lies."""

from __future__ import annotations

import difflib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from podledger.errors import BadInput
from podledger.files.documents import Document, read_documents
from podledger.files.text import MIB, display_name
from podledger.simulation.input.scenario import Scenario

LARGEST_SCENARIO_BYTES = MIB
Place = tuple[str | int, ...]
_CAUSES = {
    "missing": "is missing",
    "model_type": "must be a mapping of keys to values",
    "tuple_type": "must be a list",
    "string_type": "must be text; put it in quotes",
    "timezone_aware": "needs a time zone, as in 2026-01-05T00:00:00Z",
}


@dataclass(frozen=True)
class Source:
    """A scenario, with the file that it came from."""

    scenario: Scenario
    path: str = "scenario"
    document: Document | None = None

    def file(self, name: str) -> Path:
        """A file that the scenario names. A relative name starts from the scenario's folder."""
        return Path(self.path).absolute().parent / name

    def error(self, place: Place, cause: str) -> BadInput:
        return _error(self.path, self.document, place, cause)


def read_scenario(path: str) -> Source:
    documents = list(read_documents(path, limit_bytes=LARGEST_SCENARIO_BYTES))
    if not documents:
        raise BadInput(f"{display_name(path)}: the scenario is empty")
    if len(documents) > 1:
        raise _error(path, documents[1], (), "a scenario is one document, and this is a second")
    document = documents[0]
    if isinstance(document.value, dict) and "apiVersion" in document.value:
        raise _error(path, document, (), "this is no scenario; name it in one, under `dump`")
    try:
        return Source(Scenario.model_validate(document.value), path, document)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the spelling is the better thing to hear of.
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = problem["loc"]
    cause = _CAUSES.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        cause = _unknown_key(place)
    elif problem["type"] == "string_pattern_mismatch" and place[-1] == "name":
        cause = "must be up to 40 lower-case letters, digits and hyphens"
    raise _error(path, document, place, cause)


def _error(path: str, document: Document | None, place: Place, cause: str) -> BadInput:
    line = f":{document.line_of(place)}" if document else ""
    steps = _written(place, document.value) if document else place
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:60]}" for step in steps)
    return BadInput(f"{display_name(path)}{line}: {key.lstrip('.') or 'the scenario'}: {cause}")


def _written(place: Place, value: Any) -> Place:
    """Without the position within a range that was written as one value."""
    for depth, step in enumerate(place):
        if isinstance(step, int) and not isinstance(value, list):
            return place[:depth]
        value = value.get(step) if isinstance(value, dict) else value and value[step]
    return place


def _unknown_key(place: Place) -> str:
    model: type[BaseModel] = Scenario
    for step in place[:-1]:
        if isinstance(step, str):
            kind = model.model_fields[step].annotation
            kinds = (each for each in (kind, *get_args(kind)) if isinstance(each, type))
            model = next((each for each in kinds if issubclass(each, BaseModel)), model)
    keys = list(model.model_fields)
    section, dot, rest = str(place[-1])[:80].partition(".")
    if dot and section in keys:
        return f"unknown key; nest it, as in {section}: {{{rest}: ...}}"
    if nearest := difflib.get_close_matches(section, keys, n=1):
        return f"unknown key; did you mean {nearest[0]}?"
    return f"unknown key; the keys here are {', '.join(keys)}"
