"""The connections to one API server, made directly or through a proxy, and kept for reuse."""

from __future__ import annotations

import asyncio
import base64
import socket
import ssl
from collections import deque

from aiohappyeyeballs import start_connection
from yarl import URL

from podledger.connector.kube.clock import steady_ms
from podledger.connector.kube.credentials import Target
from podledger.connector.kube.http import Connection, HttpError

LONGEST_IDLE_MS = 30_000  # well short of when load balancers drop a connection
NEXT_ADDRESS_S = 0.25  # how long one of a name's addresses is tried alone


class Pool:
    """Whoever takes or opens a connection must give it back, whatever has become of it."""

    def __init__(self, target: Target) -> None:
        self._server, self._proxy = URL(target.server), target.proxy
        self._server_name = target.cluster.tls_server_name or self._server.raw_host or ""
        self._idle: deque[tuple[float, Connection]] = deque()  # each since when, oldest first
        self._tls: ssl.SSLContext | None = None  # of those that are idle
        self._open: dict[Connection, ssl.SSLContext] = {}
        # What a request has before its path, and among its headers.
        self.prefix = self._server.raw_path.rstrip("/")
        self.headers = f"Host: {self._server.host_port_subcomponent}\r\n"
        if self._proxy and self._server.scheme == "http":
            self.prefix = f"{self._server.origin()}{self.prefix}"
            self.headers += _authorization(self._proxy)

    def take(self, tls: ssl.SSLContext) -> Connection | None:
        """The one used last, so that those which a burst has left over grow old and are closed."""
        if tls is not self._tls:
            self._tls = tls
            self.close_idle()
        oldest_ms = steady_ms() - LONGEST_IDLE_MS
        while self._idle and self._idle[0][0] < oldest_ms:
            self._close(self._idle.popleft()[1])
        while self._idle:
            _, connection = self._idle.pop()
            if connection.is_reusable and not connection.transport.is_closing():
                return connection
            self._close(connection)
        return None

    async def open(self, tls: ssl.SSLContext) -> Connection:
        if self._proxy is None:
            connection = await _connect(self._server, tls, self._server_name)
        else:
            connection = await _connect(self._proxy, tls, self._proxy.raw_host)
            if self._server.scheme == "https":
                connection = await self._tunnel(connection, self._proxy, tls)
        self._open[connection] = tls
        return connection

    def give_back(self, connection: Connection) -> None:
        if connection.is_reusable and self._open.get(connection) is self._tls:
            self._idle.append((steady_ms(), connection))
        else:
            self._close(connection)

    def close_idle(self) -> None:
        while self._idle:
            self._close(self._idle.pop()[1])

    def close(self) -> None:
        self._idle.clear()
        for connection in list(self._open):
            self._close(connection)

    def _close(self, connection: Connection) -> None:
        self._open.pop(connection, None)
        connection.close()

    async def _tunnel(self, outer: Connection, proxy: URL, tls: ssl.SSLContext) -> Connection:
        place = f"{self._server.host_subcomponent}:{self._server.port}"
        request = f"CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n{_authorization(proxy)}\r\n"
        try:
            answer = await outer.send(request.encode(), streamed=range(200, 1000))
            if answer.status != 200:
                raise HttpError(f"the proxy answered {answer.status}")
            inner = Connection()
            transport = await asyncio.get_running_loop().start_tls(
                outer.transport, inner, tls, server_hostname=self._server_name.rstrip(".")
            )
            if transport is None:
                raise HttpError("the proxy closed the connection")
        except BaseException:
            outer.close()
            raise
        inner.connection_made(transport)
        return inner


async def _connect(url: URL, tls: ssl.SSLContext, name: str | None) -> Connection:
    loop, is_secure = asyncio.get_running_loop(), url.scheme == "https"
    addresses = await loop.getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
    _, connection = await loop.create_connection(
        Connection,
        sock=await start_connection(addresses, happy_eyeballs_delay=NEXT_ADDRESS_S),
        ssl=tls if is_secure else None,
        server_hostname=name.rstrip(".") if is_secure and name else None,
    )
    return connection


def _authorization(proxy: URL) -> str:
    if not (proxy.user or proxy.password):
        return ""
    secret = base64.b64encode(f"{proxy.user or ''}:{proxy.password or ''}".encode())
    return f"Proxy-Authorization: Basic {secret.decode()}\r\n"
