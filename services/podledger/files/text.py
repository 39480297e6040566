"""Opens a file or standard input as UTF-8, whatever its compression and byte order mark."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from podledger.errors import BadInput

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

FilePath = str | os.PathLike[str]

STANDARD_INPUT = "-"
MIB = 2**20
# Logs shrink by a factor of tens and decompression bombs by a thousand.
MOST_EXPANSION = 500
FREE_EXPANSION_BYTES = 64 * MIB

_CHUNK_BYTES = 256 * 1024
_HEAD_BYTES = 512
_GZIP_MAGIC = b"\x1f\x8b"
_OTHER_PACKINGS = {
    rb"\x28\xb5\x2f\xfd": "compressed with zstd",
    rb"\xfd7zXZ": "compressed with xz",
    rb"BZh\d1AY&SY": "compressed with bzip2",
    rb"PK\x03\x04": "a zip archive",
    rb".{256}\0ustar": "a tar archive",
}
# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_WIDE_ENCODINGS = {
    "UTF-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "UTF-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


def display_name(path: FilePath) -> str:
    """What messages call the file."""
    name = os.fspath(path)
    return "standard input" if name == STANDARD_INPUT else name


@contextmanager
def open_utf8(
    path: FilePath, on_progress: Callable[[int], object] | None = None
) -> Iterator[BinaryIO]:
    """Streams the file as UTF-8 bytes with no byte order mark. `-` is standard input.

    Opening and reading raise only BadInput, and `readline` delivers the lines that precede a
    fault. UTF-8 is passed on unchecked, so that a caller can skip one bad line. `on_progress` is
    given the size of each piece read, in bytes as stored.
    """
    name = display_name(path)
    with ExitStack() as stack:
        stored = _Stored(_open(path, stack), name, on_progress)
        head, chunks = _peek(iter(stored.read, b""))
        if head.startswith(_GZIP_MAGIC):
            head, chunks = _peek(_gunzip(chunks, stored))
        yield stack.enter_context(_stream(_as_utf8(head, chunks, name)))


def read_text(path: FilePath, limit_bytes: int) -> str:
    """The whole file with `\\n` line ends. The limit applies after decompression."""
    name = display_name(path)
    with open_utf8(path) as stream:
        data = stream.read(limit_bytes + 1)
    if len(data) > limit_bytes:
        limit = f"{limit_bytes} bytes" if limit_bytes % MIB else f"{limit_bytes // MIB} MiB"
        raise BadInput(f"{name}: is larger than the limit of {limit}")
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name}:{line}: is not UTF-8; save the file as UTF-8") from None


def _open(path: FilePath, stack: ExitStack) -> BinaryIO:
    name = display_name(path)
    if os.fspath(path) == STANDARD_INPUT:
        if sys.stdin is None:
            raise BadInput(f"{name}: is closed")
        return sys.stdin.buffer
    try:
        return stack.enter_context(Path(path).open("rb"))
    except FileNotFoundError:
        raise BadInput(f"{name}: no such file") from None
    except IsADirectoryError:
        raise BadInput(f"{name}: is a folder, not a file") from None
    except OSError as error:
        raise BadInput(f"{name}: cannot be read: {error.strerror}") from None


class _Stored:
    """The file as it lies, and how much of it has been read."""

    def __init__(self, file: BinaryIO, name: str, on_progress: Callable[[int], object] | None):
        self.name = name
        self.read_bytes = 0
        self._file = file
        self._on_progress = on_progress

    def read(self) -> bytes:
        try:
            chunk = self._file.read(_CHUNK_BYTES)
        except OSError as error:
            raise BadInput(f"{self.name}: cannot be read: {error.strerror}") from None
        self.read_bytes += len(chunk)
        if self._on_progress:
            self._on_progress(len(chunk))
        return chunk


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The first bytes, and the chunks with those bytes put back."""
    first = b""
    while len(first) < len(codecs.BOM_UTF32) and (chunk := next(chunks, b"")):
        first += chunk

    def restored() -> Iterator[bytes]:
        yield first
        yield from chunks

    return first[:_HEAD_BYTES], restored()


def _gunzip(chunks: Iterator[bytes], stored: _Stored) -> Iterator[bytes]:
    expanded_bytes = 0
    try:
        with gzip.GzipFile(fileobj=_stream(chunks)) as file:
            while chunk := file.read1(_CHUNK_BYTES):
                expanded_bytes += len(chunk)
                if expanded_bytes > max(FREE_EXPANSION_BYTES, MOST_EXPANSION * stored.read_bytes):
                    raise BadInput(
                        f"{stored.name}: expands more than the limit of {MOST_EXPANSION} times; "
                        "if that is expected, decompress it first"
                    )
                yield chunk
    except EOFError:
        raise BadInput(f"{stored.name}: the gzip data is cut off") from None
    except (gzip.BadGzipFile, zlib.error):
        raise BadInput(f"{stored.name}: the gzip data is damaged") from None


def _as_utf8(head: bytes, chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    for encoding, marks in _WIDE_ENCODINGS.items():
        if head.startswith(marks):
            return _transcode(chunks, encoding, name)
    for magic, packing in _OTHER_PACKINGS.items():
        if re.match(magic, head, re.DOTALL):
            raise BadInput(f"{name}: is {packing}; unpack it first, as only gzip is read")
    if b"\0" in head:
        raise BadInput(
            f"{name}: is binary, or UTF-16 with no byte order mark; expected text or gzipped text"
        )
    return _without_utf8_mark(chunks)


def _without_utf8_mark(chunks: Iterator[bytes]) -> Iterator[bytes]:
    yield next(chunks).removeprefix(codecs.BOM_UTF8)
    yield from chunks


def _transcode(chunks: Iterator[bytes], encoding: str, name: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(chunks, encoding):
            yield text.encode()
    except UnicodeError:
        raise BadInput(f"{name}: starts as {encoding} but is cut off or damaged") from None


def _stream(chunks: Iterator[bytes]) -> BinaryIO:
    return io.BufferedReader(_ChunkReader(chunks), _CHUNK_BYTES)


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        target = memoryview(buffer)
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(target), len(rest))
        target[:size], self._rest = rest[:size], rest[size:]
        return size
