"""Requests to one API server. A write is sent twice only if the server refused the first."""

from __future__ import annotations

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Self
from urllib.parse import quote, urlencode

import orjson

from podledger.connector.kube.clock import ServerClock, steady_ms
from podledger.connector.kube.credentials import Credentials, Proof, Target
from podledger.connector.kube.http import Answer, Closed, Connection, HttpError
from podledger.connector.kube.pool import Pool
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
    connection: Connection | None = None  # while it holds one


class _Stopped(Exception):
    """Carries a guard's exception past the handlers for transport errors."""


class Client:
    """Use with `async with`. Entering it contacts nobody."""

    def __init__(self, target: Target, *, read_only: bool = False) -> None:
        self.target = target
        self.read_only = read_only
        self.clock = ServerClock()
        self._credentials = Credentials(target)
        self._slots = asyncio.Semaphore(MOST_IN_FLIGHT)
        self._pool = Pool(target)
        self._headers = (
            f"{self._pool.headers}User-Agent: podledger/{version('podledger')}\r\n"
            f"Accept: {JSON}\r\n"
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._pool.close()
        await self._credentials.close()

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
                return self._read(await self._exchange(call))
        except OSError as error:
            raise self._unreachable(call, error) from None
        except _Stopped as stopped:
            raise stopped.args[0] from None
        finally:
            self._release(call)

    @asynccontextmanager
    async def stream(
        self, path: str, params: Params, *, timeout_s: float = 15
    ) -> AsyncIterator[asyncio.StreamReader]:
        """The body of a GET, as it comes. Takes no slot. `timeout_s` is for its first byte."""
        call = _Call("GET", path, params, timeout_s, is_stream=True)
        call.deadline_ms = steady_ms() + timeout_s * 1000
        try:
            async with asyncio.timeout(timeout_s):
                answer = await self._exchange(call)
            if answer.stream is None:
                raise self._read(answer).failure(f"watch {path}")
            yield answer.stream
        except OSError as error:
            raise self._unreachable(call, error) from None
        finally:
            self._release(call)

    async def _exchange(self, call: _Call) -> Answer:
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
            self._release(call)
            if answer.status == 429:
                wait_s = _retry_after_s(answer)
                if not call.waits_out_429 or steady_ms() + wait_s * 1000 >= call.deadline_ms:
                    return answer
                await asyncio.sleep(wait_s)
            elif has_reloaded or not await self._credentials.replace(proof):
                return answer
            else:
                has_reloaded = True

    async def _send(self, call: _Call, proof: Proof) -> Answer:
        if connection := self._pool.take(proof.tls):
            try:
                return await self._send_on(connection, call, proof)
            except (Closed, ConnectionError):
                # The server may have closed it for being idle. Only a read is safe to repeat.
                if call.method != "GET":
                    raise
                self._release(call)
        return await self._send_on(await self._pool.open(proof.tls), call, proof)

    async def _send_on(self, connection: Connection, call: _Call, proof: Proof) -> Answer:
        """Nothing is awaited between the guard and the write."""
        call.connection, request = connection, self._request_bytes(call, proof)
        if call.guard is not None:
            try:
                call.guard()
            except Exception as error:
                raise _Stopped(error) from None
        sent_at_ms = call.sent_at_ms = steady_ms()
        answer = await connection.send(request, streamed=(200,) if call.is_stream else ())
        if date := answer.header(b"date"):
            self.clock.observe(date, sent_at_ms)
        return answer

    def _request_bytes(self, call: _Call, proof: Proof) -> bytes:
        query = urlencode(call.params) if call.params else ""
        headers, data = self._headers, call.data or b""
        if not call.is_stream:
            left_ms = max(1, int(call.deadline_ms - steady_ms()))
            query += f"{'&' if query else ''}timeout={left_ms}ms"
            headers += "Accept-Encoding: gzip\r\n"
        for name, value in proof.headers:
            headers += f"{name}: {value}\r\n"
        if data:
            headers += f"Content-Type: {call.content_type}\r\n"
        if call.method != "GET":
            headers += f"Content-Length: {len(data)}\r\n"
        if call.traceparent and call.traceparent.isprintable():
            headers += f"traceparent: {call.traceparent}\r\n"
        target = f"{self._pool.prefix}{quote(call.path, safe='/:')}?{query}"
        return f"{call.method} {target} HTTP/1.1\r\n{headers}\r\n".encode() + data

    def _release(self, call: _Call) -> None:
        if call.connection:
            self._pool.give_back(call.connection)
            call.connection = None

    def _read(self, answer: Answer) -> Response:
        data = answer.content()
        try:
            body = orjson.loads(data)
        except orjson.JSONDecodeError:
            body = None
        if isinstance(body, dict):
            return Response(answer.status, body)
        is_text = answer.header(b"content-type").lower().startswith("text/plain")
        if answer.status < 300 and not is_text:
            message = f"{self.target.server} does not answer like a Kubernetes API server"
            raise Unreachable(message, maybe_sent=True)
        text = " ".join(data[:300].decode(errors="replace").split()) if is_text else ""
        return Response(answer.status, {"message": "".join(filter(str.isprintable, text))})

    def _unreachable(self, call: _Call, error: OSError) -> Unreachable:
        if call.sent_at_ms is not None:
            self._pool.close_idle()  # they may be as dead, and each would cost a wait to find out
        proxy = self.target.proxy
        route = f" through the proxy {proxy.host}:{proxy.port}" if proxy else ""
        message = f"cannot reach {self.target.server}{route}: {_cause(error)}"
        return Unreachable(message, maybe_sent=call.sent_at_ms is not None)


def _retry_after_s(answer: Answer) -> float:
    text = answer.header(b"retry-after")
    return max(0.1, float(text)) if text.isdecimal() else 1.0


def _cause(error: OSError) -> str:
    if isinstance(error, HttpError):
        return str(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        why = getattr(error, "verify_message", "it is not valid")
        return f"its certificate is not trusted: {why}"
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {getattr(error, 'reason', None) or error.strerror}"
    if error.errno:
        return os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
    return "the connection was closed"
