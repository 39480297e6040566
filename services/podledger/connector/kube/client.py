"""Requests to one API server. A write is sent twice only if the server refused the first."""

from __future__ import annotations

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Self
from urllib.parse import quote, urlencode

import aiohttp
import orjson
from aiohttp.connector import Connection
from yarl import URL

from podledger.connector.kube.clock import ServerClock, steady_ms
from podledger.connector.kube.credentials import Credentials, Proof, Target
from podledger.errors import Failure

MOST_IN_FLIGHT = 64
JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"

Params = Mapping[str, str | int]


class Unreachable(Failure):
    """No usable answer came. If `maybe_sent`, the server may have acted all the same."""

    def __init__(self, message: str, maybe_sent: bool = False) -> None:
        super().__init__(message)
        self.maybe_sent = maybe_sent


class Refused(Failure):
    """The server understood, and said no."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    body: dict[str, Any]

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def message(self) -> str:
        return str(self.body.get("message") or f"HTTP {self.status}")

    def failure(self, doing: str) -> Failure:
        """For callers that cannot go on: `Unreachable` if trying again may help."""
        if self.status >= 500 or self.status == 429:
            return Unreachable(f"cannot {doing}: {self.message}", maybe_sent=True)
        return Refused(f"cannot {doing}: {self.message}", self.status)


@dataclass(slots=True)
class _Call:
    method: str
    path: str
    params: Params
    timeout_s: float
    data: bytes | None = None
    content_type: str = JSON
    guard: Callable[[], None] | None = None
    traceparent: str | None = None
    is_stream: bool = False
    waits_out_429: bool = True
    sent_at_ms: float | None = None  # None while the server cannot have acted
    deadline_ms: float = 0


class _Stopped(Exception):
    """Carries a guard's exception past the handlers for transport errors."""


_call: ContextVar[_Call] = ContextVar("call")


class _Connector(aiohttp.TCPConnector):
    """Steps in between getting a connection, which can take long, and writing to it."""

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        call = _call.get()
        if call.sent_at_ms is not None and call.method != "GET":
            # aiohttp would repeat a PUT or DELETE whose connection broke.
            raise aiohttp.ServerDisconnectedError
        connection = await super().connect(*args, **kwargs)
        if call.guard is not None:
            try:
                call.guard()
            except Exception as error:
                connection.release()
                raise _Stopped(error) from None
        call.sent_at_ms = steady_ms()
        return connection


class Client:
    """Use with `async with`. Entering it contacts nobody."""

    def __init__(self, target: Target, *, read_only: bool = False) -> None:
        self.target = target
        self.read_only = read_only
        self.clock = ServerClock()
        self._credentials = Credentials(target)
        self._slots = asyncio.Semaphore(MOST_IN_FLIGHT)
        self._headers = (
            ("User-Agent", f"podledger/{version('podledger')}"),
            ("Accept", JSON),
            ("Accept-Encoding", "gzip"),
        )

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=_Connector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
            trust_env=False,
            read_bufsize=2**18,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._credentials.close()
        await self._session.close()

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        params: Params | None = None,
        content_type: str = JSON,
        timeout_s: float = 15,
        guard: Callable[[], None] | None = None,
        urgent: bool = False,
        traceparent: str | None = None,
        waits_out_429: bool = True,
    ) -> Response:
        """Returns whatever the server answers, or raises `Unreachable`.

        `guard` runs just before each send, after every wait, and may raise to stop it.
        `timeout_s` covers those waits too. An `urgent` request does not wait for a slot.
        """
        if self.read_only and method != "GET":
            raise Failure(f"{method} {path} was not sent: podledger is read-only")
        data = None if body is None else orjson.dumps(body)
        call = _Call(method, path, params or {}, timeout_s, data, content_type, guard, traceparent)
        call.waits_out_429 = waits_out_429
        call.deadline_ms = steady_ms() + timeout_s * 1000
        try:
            async with asyncio.timeout(timeout_s), nullcontext() if urgent else self._slots:
                return await self._read(await self._exchange(call))
        except (aiohttp.ClientError, OSError) as error:
            raise self._unreachable(call, error) from None
        except _Stopped as stopped:
            raise stopped.args[0] from None

    @asynccontextmanager
    async def stream(
        self, path: str, params: Params, *, timeout_s: float = 15
    ) -> AsyncIterator[aiohttp.StreamReader]:
        """The body of a GET, as it comes. Takes no slot. `timeout_s` is for its first byte."""
        call = _Call("GET", path, params, timeout_s, is_stream=True)
        call.deadline_ms = steady_ms() + timeout_s * 1000
        try:
            async with asyncio.timeout(timeout_s):
                answer = await self._exchange(call)
                if answer.status != 200:
                    raise (await self._read(answer)).failure(f"watch {path}")
            async with answer:
                yield answer.content
        except (aiohttp.ClientError, OSError) as error:
            raise self._unreachable(call, error) from None

    async def _exchange(self, call: _Call) -> aiohttp.ClientResponse:
        """Sends until the answer is final. 401 and 429 both mean that nothing was done."""
        has_reloaded = False
        while True:
            try:
                proof = await self._credentials.current()
            except Failure as failure:
                raise Unreachable(f"no credentials for {self.target.server}: {failure}") from None
            answer = await self._send(call, proof)
            if answer.status not in (401, 429):
                return answer
            call.sent_at_ms = None
            await answer.read()
            if answer.status == 429:
                wait_s = _retry_after_s(answer)
                if not call.waits_out_429 or steady_ms() + wait_s * 1000 >= call.deadline_ms:
                    return answer
                await asyncio.sleep(wait_s)
            elif has_reloaded or not await self._credentials.replace(proof):
                return answer
            else:
                has_reloaded = True

    async def _send(self, call: _Call, proof: Proof) -> aiohttp.ClientResponse:
        query = urlencode(call.params) if call.params else ""
        if not call.is_stream:
            left_ms = max(1, int(call.deadline_ms - steady_ms()))
            query += f"{'&' if query else ''}timeout={left_ms}ms"
        headers = self._headers + proof.headers
        if call.data is not None:
            headers += (("Content-Type", call.content_type),)
        if call.traceparent:
            headers += (("traceparent", call.traceparent),)
        token = _call.set(call)
        try:
            answer = await self._session.request(
                call.method,
                URL(f"{self.target.server}{quote(call.path, safe='/:')}?{query}", encoded=True),
                data=call.data,
                headers=headers,
                allow_redirects=False,
                ssl=proof.tls,
                server_hostname=self.target.cluster.tls_server_name,
                proxy=self.target.proxy,
            )
        finally:
            _call.reset(token)
        if call.sent_at_ms is not None and (date := answer.headers.get("Date")):
            self.clock.observe(date, call.sent_at_ms)
        return answer

    async def _read(self, answer: aiohttp.ClientResponse) -> Response:
        data = await answer.read()
        try:
            body = orjson.loads(data)
        except orjson.JSONDecodeError:
            body = None
        if isinstance(body, dict):
            return Response(answer.status, body)
        is_text = answer.content_type == "text/plain"
        if answer.status < 300 and not is_text:
            message = f"{self.target.server} does not answer like a Kubernetes API server"
            raise Unreachable(message, maybe_sent=True)
        text = " ".join(data[:300].decode(errors="replace").split()) if is_text else ""
        return Response(answer.status, {"message": "".join(filter(str.isprintable, text))})

    def _unreachable(self, call: _Call, error: Exception) -> Unreachable:
        proxy = self.target.proxy
        route = f" through the proxy {proxy.host}:{proxy.port}" if proxy else ""
        message = f"cannot reach {self.target.server}{route}: {_cause(error)}"
        return Unreachable(message, maybe_sent=call.sent_at_ms is not None)


def _retry_after_s(answer: aiohttp.ClientResponse) -> float:
    text = answer.headers.get("Retry-After", "")
    return max(0.1, float(text)) if text.isdecimal() else 1.0


def _cause(error: BaseException) -> str:
    """In our own words, since aiohttp's may quote a proxy's password or a request's headers."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        why = getattr(error.certificate_error, "verify_message", "it is not valid")
        return f"its certificate is not trusted: {why}"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered {error.status}"
    if isinstance(error, aiohttp.ClientConnectorError):
        error = error.os_error
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {getattr(error, 'reason', None) or error.strerror}"
    if isinstance(error, aiohttp.ClientResponseError):
        return "its answer is not HTTP"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
    return "the connection was closed"
