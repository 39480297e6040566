"""TLS and SASL settings, turned into what a Kafka client takes."""

from __future__ import annotations

import base64
import codecs
import ssl
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus, urlsplit

from aiokafka.abc import AbstractTokenProvider

from podledger.bus.kafka.settings import KafkaSettings, SaslSettings, TlsSettings
from podledger.errors import BadInput

MAX_SECRET_BYTES = 64 * 1024
TOKEN_TIMEOUT_S = 10


class TokenUnavailable(OSError):
    """An OSError, so that aiokafka takes it for a failed connection and tries again."""


class TokenRefused(TokenUnavailable):
    """Trying again will not help until someone changes something."""


@dataclass(frozen=True)
class Security:
    context: ssl.SSLContext | None
    mechanism: str | None
    username: str | None
    password: str | None = field(repr=False)
    tokens: AbstractTokenProvider | None

    def client_options(self) -> dict[str, Any]:
        if self.mechanism is None:
            protocol = "SSL" if self.context else "PLAINTEXT"
            return {"security_protocol": protocol, "ssl_context": self.context}
        return {
            "security_protocol": "SASL_SSL" if self.context else "SASL_PLAINTEXT",
            "ssl_context": self.context,
            "sasl_mechanism": self.mechanism,
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.password,
            "sasl_oauth_token_provider": self.tokens,
        }


def load_security(settings: KafkaSettings) -> Security:
    sasl = settings.sasl
    password = sasl.password.get_secret_value() if sasl.password else None
    if sasl.password_file:
        password = _read_secret("kafka.sasl.password_file", sasl.password_file)
    tokens: AbstractTokenProvider | None = None
    if sasl.token_file:
        tokens = _TokenFile(sasl.token_file)
    elif sasl.token_endpoint:
        tokens = _TokenEndpoint(sasl, password or "")
    context = _tls_context(settings.tls) if settings.tls.in_use else None
    return Security(context, sasl.mechanism, sasl.username, password, tokens)


def _tls_context(tls: TlsSettings) -> ssl.SSLContext:
    trusted = _read_secret("kafka.tls.ca_file", tls.ca_file, 4 * 2**20) if tls.ca_file else None
    try:
        # Bundles may have comments in any script, and only ASCII is taken for PEM.
        pem = trusted and trusted.encode("ascii", "replace").decode()
        context = ssl.create_default_context(cadata=pem)
    except ssl.SSLError:
        raise BadInput(f"kafka.tls.ca_file: {tls.ca_file} holds no PEM certificate") from None
    if tls.cert_file:
        try:
            # Without a password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(tls.cert_file, tls.key_file, password="")
        except OSError as error:
            cause = "they are not a PEM certificate and its unencrypted key"
            raise BadInput(
                f"kafka.tls.cert_file and key_file ({tls.cert_file}, {tls.key_file or 'unset'}): "
                f"{cause if isinstance(error, ssl.SSLError) else error.strerror}"
            ) from None
    return context


def _read_secret(setting: str, path: Path, max_bytes: int = MAX_SECRET_BYTES) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
        if len(data) > max_bytes:
            raise BadInput(f"{setting}: {path} is larger than {max_bytes:,} bytes")
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if wide else "utf-8-sig").strip("\r\n")
    except OSError as error:
        raise BadInput(f"{setting}: cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise BadInput(f"{setting}: {path} is not text") from None
    if not text:
        raise BadInput(f"{setting}: {path} is empty")
    return text


class _TokenFile(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, path: Path) -> None:
        self._path = path

    async def token(self) -> str:
        try:
            return _read_secret("kafka.sasl.token_file", self._path).strip()
        except BadInput as error:
            raise TokenRefused(str(error)) from None


class _TokenEndpoint(AbstractTokenProvider):  # type: ignore[misc]
    """OAuth's client credentials grant. Faust calls from its own thread, so no loop is kept."""

    def __init__(self, sasl: SaslSettings, secret: str) -> None:
        self._url = sasl.token_endpoint or ""
        self._client = (quote_plus(sasl.username or ""), quote_plus(secret))
        self._form = {"grant_type": "client_credentials"}
        if sasl.scope:
            self._form["scope"] = sasl.scope
        self._token = ""
        self._renew_at_s = float("-inf")

    async def token(self) -> str:
        if time.monotonic() >= self._renew_at_s:
            self._token, lifetime_s = await self._fetch()
            self._renew_at_s = time.monotonic() + lifetime_s / 2
        return self._token

    async def _fetch(self) -> tuple[str, float]:
        import aiohttp

        place = f"kafka.sasl.token_endpoint ({urlsplit(self._url).netloc})"
        basic = base64.b64encode(":".join(self._client).encode()).decode()
        try:
            async with aiohttp.request(
                "POST",
                self._url,
                data=self._form,
                headers={"Authorization": f"Basic {basic}"},
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(TOKEN_TIMEOUT_S),
            ) as response:
                if response.status != 200:
                    passing = response.status >= 500 or response.status == 429
                    kind = TokenUnavailable if passing else TokenRefused
                    raise kind(f"{place} answered HTTP {response.status}")
                grant = await response.json(content_type=None)
            return str(grant["access_token"]), float(grant.get("expires_in") or 60)
        except aiohttp.ClientSSLError:
            raise TokenRefused(f"{place} failed the TLS handshake") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise TokenUnavailable(f"{place} is unreachable ({type(error).__name__})") from None
        except (ValueError, KeyError, TypeError):
            raise TokenRefused(f"{place} answered without an access_token") from None
