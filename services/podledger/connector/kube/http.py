"""One HTTP/1.1 connection, on which one request at a time is sent and answered.

A general client spends more on a request than all the rest of podledger does on the pod that it is
for. This one does only what the API server needs, and leaves the parsing to llhttp.
"""

from __future__ import annotations

import asyncio
import zlib
from collections.abc import Container
from dataclasses import dataclass, field
from typing import cast

import httptools

LONGEST_HEAD_BYTES = 2**20
LONGEST_BODY_BYTES = 2**30  # a page of the largest objects that etcd takes
STREAM_BUFFER_BYTES = 2**18  # reading pauses at twice this


class HttpError(OSError):
    """Its text is ours, and never quotes what was sent or received."""


class Closed(HttpError):
    def __init__(self) -> None:
        super().__init__("the connection was closed")


@dataclass(slots=True)
class Answer:
    status: int = 0  # until the head is whole
    headers: dict[bytes, bytes] = field(default_factory=dict)  # names in lower case
    body: bytearray = field(default_factory=bytearray)
    stream: asyncio.StreamReader | None = None  # has the body instead, if that was asked for

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1").strip()

    def content(self) -> bytes | bytearray:
        if self.headers.get(b"content-encoding") != b"gzip":
            return self.body
        inflater = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
        try:
            content = inflater.decompress(self.body, LONGEST_BODY_BYTES)
        except zlib.error:
            content = b""
        if not inflater.eof:
            raise HttpError("its compressed answer is damaged or too long")
        return content


class Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self) -> None:
        self.is_reusable = True  # open, and with no answer still to come
        self._parser = httptools.HttpResponseParser(self)
        self._loop = asyncio.get_running_loop()
        self._answer: Answer | None = None
        self._answered: asyncio.Future[Answer] = self._loop.create_future()
        self._streamed: Container[int] = ()
        self._head_bytes = 0

    def send(self, request: bytes, streamed: Container[int] = ()) -> asyncio.Future[Answer]:
        """Writes at once. An answer with a `streamed` status comes as soon as its head does."""
        if not self.is_reusable or self.transport.is_closing():
            raise Closed
        self.is_reusable, self._streamed, self._head_bytes = False, streamed, 0
        self._answer, self._answered = Answer(), self._loop.create_future()
        self.transport.write(request)
        return self._answered

    def close(self) -> None:
        self._fail(Closed())

    # What the event loop calls.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._fail(HttpError("its answer is not HTTP"))
        if (answer := self._answer) is None:
            return
        if not answer.status:
            self._head_bytes += len(data)
        if self._head_bytes > LONGEST_HEAD_BYTES or len(answer.body) > LONGEST_BODY_BYTES:
            self._fail(HttpError("its answer is too long"))

    def connection_lost(self, error: Exception | None) -> None:
        answer = self._answer
        if answer and answer.status and error is None and _ends_with_connection(answer):
            self._complete(answer)
        self._fail(error if isinstance(error, OSError) else Closed())

    # What the parser calls. An answer to no request makes these raise, which it reports.

    def on_message_begin(self) -> None:
        assert self._answer

    def on_header(self, name: bytes, value: bytes) -> None:
        assert self._answer
        self._answer.headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        assert self._answer
        status = self._answer.status = self._parser.get_status_code()
        if status in self._streamed:
            self._answer.stream = asyncio.StreamReader(STREAM_BUFFER_BYTES)
            self._answer.stream.set_transport(self.transport)
            self._hand_over(self._answer)

    def on_body(self, body: bytes) -> None:
        assert self._answer
        if self._answer.stream:
            self._answer.stream.feed_data(body)
        else:
            self._answer.body += body

    def on_message_complete(self) -> None:
        assert self._answer
        if self._answer.status < 200:  # the real answer follows
            self._answer = Answer()
            return
        self.is_reusable = self._answer.stream is None and self._parser.should_keep_alive()
        self._complete(self._answer)

    def _complete(self, answer: Answer) -> None:
        self._answer = None
        if answer.stream:
            answer.stream.feed_eof()
        self._hand_over(answer)

    def _hand_over(self, answer: Answer) -> None:
        if not self._answered.done():
            self._answered.set_result(answer)

    def _fail(self, error: OSError) -> None:
        answer, self._answer, self.is_reusable = self._answer, None, False
        if answer and answer.stream:
            answer.stream.set_exception(error)
        elif answer and not self._answered.done():
            self._answered.set_exception(error)
        if hasattr(self, "transport"):
            self.transport.abort()


def _ends_with_connection(answer: Answer) -> bool:
    return b"content-length" not in answer.headers and b"transfer-encoding" not in answer.headers
