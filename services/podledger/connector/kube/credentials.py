"""Finds the clusters to talk to, and keeps what proves who we are to each of them fresh."""

from __future__ import annotations

import asyncio
import base64
import math
import os
import re
import ssl
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import structlog
from yarl import URL

from podledger.connector.kube.clock import steady_ms
from podledger.connector.kube.kubeconfig import Cluster, Context, Kubeconfig, User, read_named_file
from podledger.connector.kube.oidc import OidcTokens, expiry_s
from podledger.connector.kube.plugin import Issued, check_plugin, run_plugin
from podledger.connector.kube.proxy import find_proxy
from podledger.connector.kube.tls import read_pem, tls_context
from podledger.errors import BadInput, Failure

log = structlog.get_logger()

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
REREAD_FILES_MS = 60_000
RENEW_AHEAD_MS = 60_000
RETRY_MS = 2000  # a plugin that fails, or whose tokens are refused, is run no more often


@dataclass(frozen=True)
class Target:
    """One cluster, and how to reach it."""

    name: str
    namespace: str
    server: str
    proxy: URL | None = field(repr=False)
    cluster: Cluster = field(repr=False)
    user: User = field(repr=False)
    kubeconfigs: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Proof:
    """What a request carries to say who sends it."""

    tls: ssl.SSLContext
    headers: tuple[tuple[str, str], ...] = field(repr=False)


def find_targets(kubeconfig: Path | None, contexts: Sequence[str]) -> list[Target]:
    """Looks where kubectl does: the flag, $KUBECONFIG, ~/.kube/config, the pod's own account."""
    listed = [Path(each) for each in os.environ.get("KUBECONFIG", "").split(os.pathsep) if each]
    candidates = listed or [Path("~/.kube/config")]
    if kubeconfig is not None:
        paths = [_expand(kubeconfig)]
    else:
        paths = [path for path in map(_expand, candidates) if os.access(path, os.F_OK)]
    if not paths:
        if os.environ.get("KUBERNETES_SERVICE_HOST") and not contexts:
            return [_in_cluster_target()]
        looked = ("$KUBECONFIG names " if listed else "") + ", ".join(map(str, candidates))
        raise BadInput(f"found no kubeconfig ({looked}: no such file); give one with --kubeconfig")
    config = Kubeconfig(paths)
    if not contexts and not config.current_context:
        hint = config.hint("context")
        raise BadInput(f"{config}: no current-context is set, and no --context given{hint}")
    return [_target(config, name) for name in dict.fromkeys(contexts or [config.current_context])]


def _expand(path: Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's raises for a user with no home


def _target(config: Kubeconfig, name: str) -> Target:
    context = config.section(Context, name)
    cluster = config.section(Cluster, context.cluster)
    user = config.section(User, context.user) if context.user else User()
    try:
        return _checked_target(name, context.namespace, cluster, user, tuple(config.paths))
    except BadInput as error:
        raise BadInput(f"{config}: context {name!r}: {error}") from None


def _in_cluster_target() -> Target:
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT") or "443"
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    authority = SERVICE_ACCOUNT / "ca.crt"
    cluster = Cluster.model_validate({"server": server, "certificate-authority": authority})
    user = User.model_validate({"tokenFile": SERVICE_ACCOUNT / "token"})
    try:
        namespace = read_named_file("namespace", SERVICE_ACCOUNT / "namespace").strip()
        return _checked_target("default", namespace, cluster, user, ())
    except BadInput as error:
        raise BadInput(f"found no kubeconfig, and no usable service account: {error}") from None


def _checked_target(
    name: str, namespace: str, cluster: Cluster, user: User, kubeconfigs: tuple[Path, ...]
) -> Target:
    server = _server_url(cluster.server.strip())
    if server.scheme == "http":
        user = User()  # like kubectl, send no secret in the clear
    if user.plugin:
        check_plugin(user.plugin)
    if user.auth_provider and (provider := user.auth_provider.name) != "oidc":
        raise BadInput(f"auth-provider {provider!r} is gone from Kubernetes; use its exec plugin")
    proxy = find_proxy(server, cluster.proxy_url)
    _check_host("server", server.raw_host or "")
    _check_host("the proxy", (proxy.raw_host if proxy else None) or "")
    _check_host("tls-server-name", cluster.tls_server_name or "")
    target = Target(name, namespace, str(server).rstrip("/"), proxy, cluster, user, kubeconfigs)
    _proof(target, Issued())  # so that a missing or damaged file is reported at start-up
    return target


def _server_url(text: str) -> URL:
    try:
        url = URL(text if "://" in text else f"https://{text}")
    except ValueError:
        url = URL()
    is_plain = not (url.user or url.password or url.query_string or url.fragment or " " in text)
    if url.scheme not in ("http", "https") or not url.host or not is_plain:
        raise BadInput("server must be a URL such as https://host:6443, with no password or query")
    return url


def _check_host(what: str, host: str) -> None:
    """The resolver and TLS refuse such a name only when a request is made, and not as OSError."""
    try:
        is_valid = host.encode("idna").decode().isprintable()
    except UnicodeError:
        is_valid = False
    if not is_valid:
        raise BadInput(f"{what}: {host[:80]!r} is not the name of a host")


def _authority(cluster: Cluster) -> str:
    data, file = cluster.certificate_authority_data, cluster.certificate_authority
    return read_pem("certificate-authority", data, file)


def _proof(target: Target, issued: Issued) -> Proof:
    user = target.user
    certificate = issued.certificate or read_pem(
        "client-certificate", user.client_certificate_data, user.client_certificate
    )
    key = issued.key or read_pem("client-key", user.client_key_data, user.client_key)
    verify = not target.cluster.insecure_skip_tls_verify
    headers = [
        ("Authorization", _authorization(user, issued.token)),
        ("Impersonate-User", user.as_user),
        ("Impersonate-Uid", user.as_uid),
        *(("Impersonate-Group", group) for group in user.as_groups),
        *(
            (f"Impersonate-Extra-{quote(extra, safe='')}", value)
            for extra, values in user.as_user_extra.items()
            for value in values
        ),
    ]
    if not all(value.isprintable() for _, value in headers):
        raise BadInput("the user to impersonate has a control character in its name or groups")
    return Proof(
        tls_context(_authority(target.cluster), certificate, key, verify=verify),
        tuple(header for header in headers if header[1]),
    )


def _authorization(user: User, token: str) -> str:
    if not token and user.token_file:
        token = read_named_file("tokenFile", user.token_file).strip()
        if not token:
            raise BadInput(f"tokenFile {user.token_file} is empty")
    if token := (token or user.token).strip():
        if not re.fullmatch(r"[ -~]+", token):
            raise BadInput("the token holds a line break or a character that is not ASCII")
        return f"Bearer {token}"
    if user.username:
        return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    return ""


class Credentials:
    """One target's proof. One reload runs at a time, and all who need it share its outcome."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._proof: Proof | None = None
        self._problem = ""
        self._oidc: OidcTokens | None = None
        self._reload_at_ms = self._expires_at_ms = self._heed_rejection_at_ms = -math.inf
        self._reloading: asyncio.Task[None] | None = None

    async def current(self) -> Proof:
        """Waits only if there is no valid proof, so that a slow plugin holds up no request."""
        now_ms = steady_ms()
        if now_ms >= self._reload_at_ms:
            self._start_reload(rejected=False)
        if now_ms >= self._expires_at_ms and self._reloading:
            await asyncio.shield(self._reloading)
        if self._proof is None or (self._problem and now_ms >= self._expires_at_ms):
            raise Failure(self._problem)
        return self._proof

    async def replace(self, rejected: Proof) -> bool:
        """After a 401: says whether there is now another proof to try."""
        if self._proof == rejected and steady_ms() >= self._heed_rejection_at_ms:
            self._start_reload(rejected=True)
        if self._proof == rejected and self._reloading:
            await asyncio.shield(self._reloading)
        return self._proof != rejected

    async def close(self) -> None:
        if self._reloading:
            self._reloading.cancel()
            await asyncio.wait([self._reloading])

    def _start_reload(self, rejected: bool) -> None:
        if self._reloading is None:
            self._reloading = asyncio.create_task(self._reload(rejected))

    async def _reload(self, rejected: bool) -> None:
        try:
            if self._proof is not None:
                await self._reread_kubeconfig()
            issued, life_ms = await self._issue(rejected)
            self._proof, self._problem = _proof(self._target, issued), ""
            self._plan_reload(life_ms)
        except Failure as failure:
            if self._proof is not None and str(failure) != self._problem:
                log.warning("cannot renew credentials", context=self._target.name, why=str(failure))
            self._problem = str(failure)
            self._reload_at_ms = steady_ms() + RETRY_MS
        finally:
            self._reloading = None
            if rejected:
                self._heed_rejection_at_ms = steady_ms() + RETRY_MS

    async def _reread_kubeconfig(self) -> None:
        old = self._target
        if not old.kubeconfigs or not all(map(os.path.isfile, old.kubeconfigs)):
            return  # a pipe can be read only once
        try:
            new = await asyncio.to_thread(lambda: _target(Kubeconfig(old.kubeconfigs), old.name))
        except BadInput:
            return  # caught half written, perhaps; what it said before may still work
        # If the context now means another cluster, its secrets are not for this server.
        if new.server == old.server:
            self._target = new

    async def _issue(self, rejected: bool) -> tuple[Issued, float]:
        """What a plugin or an identity provider gives, and for how many milliseconds."""
        cluster, user = self._target.cluster, self._target.user
        if user.plugin:
            issued = await run_plugin(user.plugin, cluster, _authority(cluster))
            ends_at_s = issued.expires_at.timestamp() if issued.expires_at else math.inf
        elif user.auth_provider:
            if self._oidc is None or self._oidc.config != user.auth_provider.config:
                self._oidc, rejected = OidcTokens(user.auth_provider.config), False
            issued = Issued(token=await self._oidc.id_token(rejected))
            ends_at_s = expiry_s(issued.token)
        else:
            issued, ends_at_s = Issued(), math.inf
        return issued, (ends_at_s - time.time()) * 1000

    def _plan_reload(self, life_ms: float) -> None:
        now_ms = steady_ms()
        life_ms = max(life_ms, RETRY_MS)
        self._expires_at_ms = now_ms + life_ms
        self._reload_at_ms = now_ms + max(life_ms - RENEW_AHEAD_MS, life_ms / 2)
        if not self._target.user.plugin:
            self._reload_at_ms = min(self._reload_at_ms, now_ms + REREAD_FILES_MS)
