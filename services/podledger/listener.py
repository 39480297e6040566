"""The one port of `podledger run`: health, metrics, the API and the dashboard, all read-only."""

from __future__ import annotations

import hmac
import ipaddress
import logging
import os
import re
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

import structlog
from aiohttp import BasicAuth, web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler, Middleware

from podledger.errors import BadInput, Failure
from podledger.files.text import read_text
from podledger.settings import ListenSettings

LOOPBACK = "127.0.0.1"
ADDRESS = re.compile(
    r"(?:(?:\[(?P<v6>[0-9A-Fa-f:.]+)\]|(?P<host>[\w.-]*)):)?(?P<port>\d{1,5})", re.A
)
HOST_HEADER = re.compile(r"(?:\[(?P<v6>[^\]]+)\]|(?P<host>[^:]+))(?::\d*)?")
TOKEN = re.compile(r"[!-~]{16,}")
LARGEST_TOKEN_BYTES = 8000  # aiohttp takes no longer header
PUBLIC_PATHS = ("/healthz", "/readyz")
PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"
LAST_ANSWER_S = 0.5
log = structlog.get_logger()


class Address(NamedTuple):
    host: str
    port: int

    @staticmethod
    def parse(text: str) -> Address:
        match = ADDRESS.fullmatch(text)
        if match is None or int(match["port"]) > 65535:
            raise BadInput(
                f"--listen: {text[:80]!r} is not an address; give PORT or :PORT for loopback, "
                "or HOST:PORT such as 0.0.0.0:8080 or [::]:8080"
            )
        return Address(match["v6"] or match["host"] or LOOPBACK, int(match["port"]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def health_routes(check: Callable[[], tuple[bool, str]]) -> list[web.RouteDef]:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        is_ready, detail = check()
        lines = filter(None, ["ok" if is_ready else "not ready", detail])
        return web.Response(status=200 if is_ready else 503, text="\n".join(lines) + "\n")

    return [web.get("/healthz", healthz), web.get("/readyz", readyz)]


def metrics_route(scrape: Callable[[], bytes]) -> web.RouteDef:
    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=scrape(), headers={"Content-Type": PROMETHEUS_TEXT})

    return web.get("/metrics", metrics)


@asynccontextmanager
async def listening(
    address: Address, settings: ListenSettings, routes: Iterable[web.RouteDef]
) -> AsyncIterator[Address]:
    """Gives the address as bound, which differs if the port was 0."""
    gate = _Gate(settings)
    app = web.Application(middlewares=[gate.middleware()])
    app.add_routes(routes)
    logging.getLogger("aiohttp.server").addFilter(_is_about_us)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=LAST_ANSWER_S)
    await runner.setup()
    try:
        await _bind(runner, address)
        bound = [Address(*each[:2]) for each in runner.addresses]
        gate.is_exposed = not all(map(_is_loopback, bound))
        gate.hosts.add(address.host.lower())
        log.info("listening", address=str(bound[0]))
        if gate.is_exposed and settings.token_file is None:
            log.warning(
                "listening beyond loopback without authentication: whoever can connect can read "
                "the history and the metrics; set listen.token_file, or put a proxy in front",
                address=str(address),
            )
        yield bound[0]
    finally:
        await runner.cleanup()


async def _bind(runner: web.AppRunner, address: Address) -> None:
    try:
        await web.TCPSite(runner, address.host, address.port).start()
    except OSError as error:
        number = error.errno or 0  # below zero if a name was not found
        cause = os.strerror(number) if number > 0 else error.strerror or error
        raise Failure(f"cannot listen on {address}: {cause}") from None
    except UnicodeError:
        raise BadInput(f"--listen: {address.host[:80]!r} is not the name of a host") from None


class _Gate:
    def __init__(self, settings: ListenSettings) -> None:
        self.is_exposed = False
        self.hosts = {"localhost", *(host.lower() for host in settings.hosts)}
        self._settings = settings
        self._trouble: str | None = None
        if settings.token_file:
            _read_token(settings.token_file)

    def middleware(self) -> Middleware:
        @web.middleware
        async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
            if request.path not in PUBLIC_PATHS:
                self._check_host(request.headers.get("Host", "localhost"))
                self._check_token(request)
            return await handler(request)

        return admit

    def _check_host(self, header: str) -> None:
        """A web page can point its own name at this address, but it cannot send another name."""
        if self.is_exposed and not self._settings.hosts:
            return
        match = HOST_HEADER.fullmatch(header)
        host = (match["v6"] or match["host"]).lower().removesuffix(".") if match else ""
        if host not in self.hosts and not _is_ip_address(host):
            raise web.HTTPForbidden(text="this Host is not served; add it to listen.hosts\n")

    def _check_token(self, request: web.Request) -> None:
        if self._settings.token_file is None:
            return
        try:
            token = _read_token(self._settings.token_file)  # each time, so that it can be rotated
        except BadInput as error:
            if self._trouble != str(error):
                log.error("refusing requests until the token can be read", why=str(error))
            self._trouble = str(error)
            raise web.HTTPServiceUnavailable(text="the token file cannot be read\n") from None
        self._trouble = None
        given = _token_in(request.headers.get("Authorization", ""))
        if not hmac.compare_digest(given.encode(errors="replace"), token.encode()):
            # A browser cannot be made to send a bearer token, but it will ask for a password.
            scheme = "Basic" if "text/html" in request.headers.get("Accept", "") else "Bearer"
            raise web.HTTPUnauthorized(
                text="send the token as Authorization: Bearer TOKEN, or as any user's password\n",
                headers={"WWW-Authenticate": f'{scheme} realm="podledger"'},
            )


def _token_in(header: str) -> str:
    scheme, _, given = header.partition(" ")
    if scheme.lower() == "bearer":
        return given.strip()
    try:
        return str(BasicAuth.decode(header).password)
    except ValueError:
        return ""


def _read_token(path: Path) -> str:
    try:
        token = read_text(path.absolute(), LARGEST_TOKEN_BYTES).strip()
    except BadInput as error:
        raise BadInput(f"listen.token_file: {error}") from None
    if not TOKEN.fullmatch(token):
        raise BadInput(
            f"listen.token_file: {path} must hold one token of at least 16 ASCII characters "
            "without spaces; `openssl rand -hex 32` makes one"
        )
    return token


def _is_loopback(bound: Address) -> bool:
    return ipaddress.ip_address(bound.host).is_loopback


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _is_about_us(record: logging.LogRecord) -> bool:
    """aiohttp logs a malformed request with a traceback and its bytes, which may hold the token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
