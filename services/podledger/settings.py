"""Settings: a YAML file, overridden by PODLEDGER_* variables, overridden by --set."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, get_args

from pydantic import BaseModel, ByteSize, Field, ValidationError, field_validator, model_validator
from pydantic.fields import FieldInfo

from podledger.bus.kafka.settings import KafkaSettings
from podledger.errors import BadInput
from podledger.files.documents import Document, parse_value, read_documents
from podledger.model.durations import Duration
from podledger.model.policy import Policy, Section

VARIABLE_PREFIX = "PODLEDGER_"
# What Kubernetes puts in every pod's environment when a Service is named podledger or podledger-*.
SERVICE_LINK = re.compile(r"_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_\w+)?)$")
LARGEST_FILE_BYTES = 1024 * 1024
# A slip such as `password:hunter2` makes a value part of its key, so only this much is shown.
KEY_START = re.compile(r"[\w.-]{0,80}")
WEB_ADDRESS = re.compile(r"https?://[^/?#@\s]+([/?#].*)?")
SHORTEST_RETENTION = timedelta(minutes=1)


class LogSettings(Section):
    level: Literal["debug", "info", "warning", "error"] = "info"
    """The least that is logged. Every decision is logged at `debug`."""
    format: Literal["auto", "json", "text"] = "auto"
    """`auto` is text on a terminal and JSON Lines elsewhere."""


class HistorySettings(Section):
    retention: Duration = timedelta(days=30)
    """How long `get` and `explain` remember."""
    max_size: ByteSize = Field(default=ByteSize(2 * 1024**3), ge=1024**2)
    """The most disk that the history may take, such as `500MiB`. The oldest goes first."""

    @field_validator("max_size", mode="before")
    @classmethod
    def _accept_kubernetes_units(cls, size: object) -> object:
        return f"{size}B" if isinstance(size, str) and size.endswith("i") else size


class ListenSettings(Section):
    token_file: Path | None = None
    """A file with the bearer token that `--listen` asks for, on all but the health paths."""
    hosts: tuple[str, ...] = ()
    """Names that requests may have as their Host, besides `localhost` and IP addresses."""


class DashboardSettings(Section):
    trace_url: str | None = None
    """Where a trace is shown, such as `http://localhost:16686/trace/{trace_id}`."""

    @field_validator("trace_url")
    @classmethod
    def _lead_to_a_trace(cls, url: str | None) -> str | None:
        if url and not (WEB_ADDRESS.fullmatch(url) and "{trace_id}" in url):
            raise ValueError(
                "must be an http or https address with {trace_id} in it, and no user or password"
            )
        return url or None


class Settings(Policy):
    retention: Duration = timedelta(days=7)
    """How long the bus keeps events and decisions."""
    dashboard: DashboardSettings = Field(default_factory=DashboardSettings)
    history: HistorySettings = Field(default_factory=HistorySettings)
    kafka: KafkaSettings = Field(default_factory=KafkaSettings)
    listen: ListenSettings = Field(default_factory=ListenSettings)
    log: LogSettings = Field(default_factory=LogSettings)

    @field_validator("retention")
    @classmethod
    def _outlast_the_processor(cls, retention: timedelta) -> timedelta:
        if retention < SHORTEST_RETENTION:
            raise ValueError("must be at least 1m, or events could be deleted before they are read")
        return retention

    @model_validator(mode="after")
    def _permit_what_is_turned_on(self) -> Self:
        acts = {
            "kubeflow": self.kubeflow.mode == "act",
            "maintenance": self.maintenance.enabled,
            "placement": self.placement.enabled,
            "health": self.health.mode == "act",
        }
        for decider, is_on in acts.items():
            if is_on and not self.connector.permits(decider):
                raise ValueError(f"{decider} is turned on, but connector.permit lacks it")
        return self

    @property
    def policy(self) -> Policy:
        """The part that deciders read. Nothing else may reach the bus: it holds credentials."""
        return Policy(**{name: getattr(self, name) for name in Policy.model_fields})


class Given(NamedTuple):
    key: str
    value: Any
    place: str


def known_keys(model: type[BaseModel] = Settings, prefix: str = "") -> dict[str, FieldInfo]:
    keys: dict[str, FieldInfo] = {}
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys |= known_keys(field.annotation, f"{prefix}{name}.")
        else:
            keys[prefix + name] = field
    return keys


def load_settings(
    config: str | None = None,
    overrides: Sequence[str] = (),
    environment: Mapping[str, str] = os.environ,
) -> Settings:
    from_file = () if config is None else _from_file(config)
    given = {
        each.key: each
        for each in (*from_file, *_from_environment(environment), *map(_from_flag, overrides))
    }
    tree: dict[str, Any] = {}
    for key, value, place in given.values():
        _check_key(key, place)
        _check_value(key, value, place)
        *sections, name = key.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[name] = value
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        raise _explain(error, given) from None


def _from_file(path: str) -> Iterator[Given]:
    if not path:
        raise BadInput("--config: the file's name is empty")
    for document in read_documents(path, limit_bytes=LARGEST_FILE_BYTES):
        if not isinstance(document.value, dict):
            raise BadInput(f"{path}:{document.line}: settings must be a mapping of keys to values")
        yield from _flatten(path, document, document.value, ())


def _flatten(
    path: str, document: Document, section: dict[str, Any], steps: tuple[str, ...]
) -> Iterator[Given]:
    keys = known_keys()
    for name, value in section.items():
        key = ".".join((*steps, name))
        if isinstance(value, dict) and _is_section(key):
            yield from _flatten(path, document, value, (*steps, name))
        elif value is not None or not (key in keys or _is_section(key)):
            yield Given(key, value, f"{path}:{document.line_of((*steps, name))}")


def _from_environment(environment: Mapping[str, str]) -> Iterator[Given]:
    by_variable = {_variable(key): key for key in known_keys()}
    endings = [variable.removeprefix(VARIABLE_PREFIX) for variable in by_variable]
    for name, text in sorted(environment.items()):
        if not name.startswith(VARIABLE_PREFIX):
            continue
        if key := by_variable.get(re.sub("_+", "_", name)):
            yield Given(key, _read_text(text, name), name)
        elif not SERVICE_LINK.search(name):
            hint = _suggest(name.removeprefix(VARIABLE_PREFIX), endings, VARIABLE_PREFIX)
            raise BadInput(f"unknown variable {_shown(name)}{hint}")


def _from_flag(assignment: str) -> Given:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise BadInput("--set takes KEY=VALUE, such as jobs.backoff.base=5s")
    return Given(key.strip(), _read_text(text, f"--set {_shown(key)}"), "--set")


def _read_text(text: str, place: str) -> Any:
    """Lists and mappings are YAML. Anything else is text, which its field converts."""
    if not text.startswith(("[", "{")) or "password" in place.lower():
        return text
    try:
        return parse_value(text)
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from None


def _variable(key: str) -> str:
    return VARIABLE_PREFIX + key.replace(".", "_").upper()


def _is_section(key: str) -> bool:
    return any(known.startswith(f"{key}.") for known in known_keys())


def _check_key(key: str, place: str) -> None:
    keys = list(known_keys())
    if _is_section(key):
        example = next(known for known in keys if known.startswith(f"{key}."))
        raise BadInput(f"{place}: {key} is a section; set a key in it, such as {example}")
    if key not in keys:
        raise BadInput(f"{place}: unknown setting {_shown(key)!r}{_suggest(key, keys)}")


def _check_value(key: str, value: object, place: str) -> None:
    kind = known_keys()[key].annotation
    # pydantic would take `true` for the number 1.
    if isinstance(value, bool) and {int, ByteSize} & {kind, *get_args(kind)}:
        raise BadInput(f"{place}: {key}: takes a number, not true or false")


def _shown(key: str) -> str:
    start = KEY_START.findall(key)[0]
    return key if start == key else f"{start}..."


def _suggest(word: str, choices: list[str], prefix: str = "") -> str:
    nearest = difflib.get_close_matches(word[:80], choices, n=1, cutoff=0.5)
    return f"; did you mean {prefix}{nearest[0]}?" if nearest else ""


def _explain(error: ValidationError, given: dict[str, Given]) -> BadInput:
    problem = error.errors()[0]
    key = ".".join(map(str, problem["loc"]))
    related = (each for each in given.values() if _overlap(each.key, key))
    place = next((each.place for each in related), "settings")
    cause = problem["msg"].removeprefix("Value error, ")
    hint = "; put it in quotes" if problem["type"] == "string_type" else ""
    return BadInput(": ".join(filter(None, (place, key, cause + hint))))


def _overlap(one: str, other: str) -> bool:
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")
