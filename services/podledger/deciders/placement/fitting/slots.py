"""Numbers the nodes, so that a fact about all of them is one array.

The numbers differ after a restart, so no choice may depend on them. Ties go by `luck`.
"""

from __future__ import annotations

from collections.abc import Hashable
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Vector = NDArray[Any]
LUCK_BITS = 36
FIRST_SIZE = 16


class Arrays(dict[Any, Vector]):
    """One number a node, by key. A missing array is made of zeros."""

    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        slots.arrays.append(self)

    def __missing__(self, key: Hashable) -> Vector:
        array = self[key] = np.zeros(self._slots.size, np.int64)
        return array


class Slots:
    """A name keeps its slot until the next epoch: pods may outlast their node, or precede it."""

    def __init__(self) -> None:
        self.size = FIRST_SIZE
        self.names: list[str] = []
        self.by_name: dict[str, int] = {}
        self.arrays: list[Arrays] = []
        self._own = Arrays(self)

    @property
    def luck(self) -> Vector:
        return self._own["luck"]

    def of(self, name: str) -> int:
        slot = self.by_name.get(name)
        if slot is None:
            slot = self.by_name[name] = len(self.names)
            self.names.append(name)
            if slot == self.size:
                self._grow()
            digest = blake2b(name.encode(), digest_size=8).digest()
            self.luck[slot] = int.from_bytes(digest) >> (64 - LUCK_BITS)
        return slot

    def mask(self, *slots: int) -> Mask:
        mask = np.zeros(self.size, np.bool_)
        mask[list(slots)] = True
        return mask

    def _grow(self) -> None:
        more = self.size // 8 + FIRST_SIZE
        self.size += more
        for arrays in self.arrays:
            for key, array in arrays.items():
                arrays[key] = np.pad(array, (0, more))
