"""Reads and merges kubeconfig files as kubectl does. They are never written.

These files hold secrets, so an error names a place and a cause and quotes no value.
"""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from podledger.errors import BadInput
from podledger.files.documents import read_documents
from podledger.files.text import MIB, read_text

LARGEST_FILE_BYTES = 16 * MIB
_PEM_AS_BASE64 = "LS0tLS1CRUdJTi"  # -----BEGIN


def _beside_kubeconfig(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "") / path


File = Annotated[Path, AfterValidator(_beside_kubeconfig)]


class Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"),
        frozen=True,
        coerce_numbers_to_str=True,
        defer_build=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_absent(cls, fields: object) -> object:
        if not isinstance(fields, dict):
            return fields
        return {key: value for key, value in fields.items() if value is not None and value != ""}

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return []


class Named(Section):
    name: str = ""
    value: str = ""
    extension: Any = None


class Cluster(Section):
    server: str
    certificate_authority: File | None = None
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str | None = None
    proxy_url: str | None = None
    extensions: list[Named] = []


def _command_path(command: str, info: ValidationInfo) -> str:
    return str(Path(info.context or "") / command) if "/" in command else command


class Plugin(Section):
    command: Annotated[str, AfterValidator(_command_path)]
    api_version: str = Field(alias="apiVersion")
    args: list[str] = []
    env: list[Named] = []
    install_hint: str = Field("", alias="installHint")
    interactive_mode: str = Field("", alias="interactiveMode")
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")


class OidcConfig(Section):
    id_token: str = ""
    refresh_token: str = ""
    client_id: str = ""
    client_secret: str = ""
    idp_issuer_url: str = ""
    idp_certificate_authority: File | None = None
    idp_certificate_authority_data: str = ""


class AuthProvider(Section):
    name: str
    config: OidcConfig = Field(default_factory=OidcConfig)


class User(Section):
    token: str = ""
    token_file: File | None = Field(None, alias="tokenFile")
    client_certificate: File | None = None
    client_certificate_data: str = ""
    client_key: File | None = None
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    plugin: Plugin | None = Field(None, alias="exec")
    auth_provider: AuthProvider | None = None
    as_user: str = Field("", alias="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class Context(Section):
    cluster: str
    user: str = ""
    namespace: str = "default"


S = TypeVar("S", bound=Section)


@dataclass
class Kubeconfig:
    """Several files as one: the first to give a name, or a current context, wins."""

    paths: Sequence[Path]
    current_context: str = ""
    _entries: dict[tuple[str, str], tuple[Path, object]] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        for path in self.paths:
            document = _parse(path)
            current = document.get("current-context") or ""
            if not isinstance(current, str):
                raise BadInput(f"{path}: current-context must be a name")
            self.current_context = self.current_context or current
            for kind in ("cluster", "context", "user"):
                self._add(path, kind, document.get(f"{kind}s") or [])

    def __str__(self) -> str:
        return ", ".join(map(str, self.paths))

    def _add(self, path: Path, kind: str, entries: object) -> None:
        if not isinstance(entries, list):
            raise BadInput(f"{path}: {kind}s must be a list")
        for position, entry in enumerate(entries, start=1):
            if not isinstance(entry, dict) or not isinstance(entry.get("name"), str):
                raise BadInput(f"{path}: entry {position} of {kind}s needs a name, as text")
            self._entries.setdefault((kind, entry["name"]), (path, entry.get(kind) or {}))

    def section(self, model: type[S], name: str) -> S:
        """Only what is asked for is checked: a broken entry for another cluster does no harm."""
        kind = model.__name__.lower()
        if (kind, name) not in self._entries:
            raise BadInput(f"{self}: there is no {kind} {name!r}{self.hint(kind, name)}")
        path, fields = self._entries[kind, name]
        try:
            return model.model_validate(fields, context=path.absolute().parent)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or kind
            cause = "must be a mapping" if first["type"] == "model_type" else first["msg"].lower()
            raise BadInput(f"{path}: {kind} {name!r}: {place}: {cause}") from None

    def hint(self, kind: str, name: str = "") -> str:
        names = [known for its_kind, known in self._entries if its_kind == kind]
        if nearest := difflib.get_close_matches(name, names, n=1):
            return f"; did you mean {nearest[0]!r}?"
        return f"; it has {', '.join(map(repr, names[:10]))}" if names else ""


def read_named_file(key: str, path: Path) -> str:
    """The text of the file that a kubeconfig names under `key`."""
    # A key pasted where its file's name belongs must not be echoed.
    if not str(path).isprintable() or _PEM_AS_BASE64 in str(path) or len(path.name) > 200:
        raise BadInput(f"{key} must name a file, but seems to hold a file's content")
    try:
        return read_text(path, LARGEST_FILE_BYTES)
    except BadInput as error:
        raise BadInput(f"{key} {error}") from None


def _parse(path: Path) -> dict[str, Any]:
    document = next(read_documents(path, limit_bytes=LARGEST_FILE_BYTES), None)
    if document is None:
        return {}
    if not isinstance(document.value, dict):
        raise BadInput(f"{path}: not a kubeconfig: expected clusters, contexts and users")
    return document.value
