"""How to reach Kafka, and the shape of our topics."""

from __future__ import annotations

from datetime import timedelta
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from podledger.model.durations import Duration


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class TlsSettings(_Section):
    enabled: bool = Field(False, description="Connect with TLS. Naming any file below implies it.")
    ca_file: Path | None = Field(
        None, description="PEM certificates to trust instead of the system's."
    )
    cert_file: Path | None = Field(None, description="A PEM client certificate, for mutual TLS.")
    key_file: Path | None = Field(
        None, description="Its unencrypted PEM key, unless cert_file holds that too."
    )

    @property
    def in_use(self) -> bool:
        return self.enabled or self.ca_file is not None or self.cert_file is not None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self


class SaslSettings(_Section):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = Field(
        None, description="How to authenticate. Unset, SASL is not used."
    )
    username: str | None = Field(
        None, description="The user; with token_endpoint, the OAuth client ID."
    )
    password: SecretStr | None = Field(
        None, description="The password; with token_endpoint, the OAuth client secret."
    )
    password_file: Path | None = Field(None, description="A file that holds the password.")
    token_file: Path | None = Field(
        None, description="OAUTHBEARER: a file that holds the token, read for each connection."
    )
    token_endpoint: str | None = Field(
        None,
        pattern=r"^https?://[^\s@]+$",
        description="OAUTHBEARER: a URL that grants tokens for client credentials.",
    )
    scope: str | None = Field(None, description="The scope to ask token_endpoint for.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.mechanism is None:
            if given := [name for name, value in self if value is not None]:
                raise ValueError(f"{given[0]} needs a mechanism")
            return self
        if self.mechanism != "OAUTHBEARER":
            if self.token_file or self.token_endpoint or self.scope:
                raise ValueError("token_file, token_endpoint and scope are for OAUTHBEARER")
        elif bool(self.token_file) == bool(self.token_endpoint):
            raise ValueError("OAUTHBEARER needs one of token_file and token_endpoint")
        if not self.token_file and not (
            self.username and bool(self.password) != bool(self.password_file)
        ):
            raise ValueError(
                f"{self.mechanism} needs a username, and one of password and password_file"
            )
        return self


class KafkaSettings(_Section):
    prefix: str = Field(
        "podledger",
        pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$",
        description="Begins the name of every topic, consumer group and transactional ID.",
    )
    partitions: int = Field(
        4,
        ge=1,
        le=256,
        description="Partitions of each topic, when it is created; the most processors at work.",
    )
    replication: int | None = Field(
        None,
        ge=1,
        le=16,
        description="Copies of each topic, when it is created. Unset: 3, or one on each broker.",
    )
    session_timeout: Duration = Field(
        timedelta(seconds=6),
        description="How long a silent processor keeps its partitions before another takes them.",
    )
    tls: TlsSettings = Field(TlsSettings(), description="Encryption, and client certificates.")
    sasl: SaslSettings = Field(SaslSettings(), description="Authentication.")

    @field_validator("session_timeout")
    @classmethod
    def _check_session_timeout(cls, timeout: timedelta) -> timedelta:
        if not timedelta(seconds=1) <= timeout <= timedelta(minutes=5):
            raise ValueError("must be between 1s and 5m")
        return timeout
