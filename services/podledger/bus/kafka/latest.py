"""The latest value of each key in a changelog, held compressed until all of it has been read."""

from __future__ import annotations

import marshal
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator

from podledger.bus.kafka.wire import Message


class Latest:
    """Rows compress tenfold, and a chunk is let go once later ones have overtaken all of it."""

    def __init__(self) -> None:
        self._chunks: dict[int, bytes] = {}
        self._chunk_of: dict[bytes, int] = {}
        self._keys_in = Counter[int]()
        self._count = 0

    def add(self, messages: Iterable[Message]) -> None:
        number = self._count = self._count + 1
        values = {message.key or b"": message.value for message in messages}
        for key, value in values.items():
            self._discard(key)
            if value is not None:
                self._chunk_of[key] = number
                self._keys_in[number] += 1
        if number in self._keys_in:
            self._chunks[number] = zlib.compress(marshal.dumps(values), level=1)

    def pop(self, key: bytes) -> bytes | None:
        value = self._open(self._chunk_of[key])[key] if key in self._chunk_of else None
        self._discard(key)
        return value

    def chunks(self) -> Iterator[list[tuple[bytes, bytes]]]:
        """Once only."""
        for number in list(self._chunks):
            values = self._open(number)
            del self._chunks[number]
            rows = [row for row in values.items() if self._chunk_of.get(row[0]) == number]
            for key, _ in rows:
                del self._chunk_of[key]
            yield rows

    def _open(self, number: int) -> dict[bytes, bytes]:
        values: dict[bytes, bytes] = marshal.loads(zlib.decompress(self._chunks[number]))
        return values

    def _discard(self, key: bytes) -> None:
        if number := self._chunk_of.pop(key, None):
            self._keys_in[number] -= 1
            if not self._keys_in[number]:
                del self._keys_in[number], self._chunks[number]
