"""Draws that depend only on the seed and on what they are for."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from datetime import timedelta
from hashlib import blake2b
from random import Random
from typing import TypeVar

from podledger.model.durations import UNIT_MS

Item = TypeVar("Item")


def roll(*key: object) -> float:
    """From 0 up to 1. It has no state, so every policy that asks the same gets the same."""
    return int.from_bytes(blake2b(repr(key).encode(), digest_size=6).digest()) / 2**48


def span_ms(ends: tuple[timedelta, timedelta], draw: float) -> int:
    """In whole seconds, and even in the logarithm: 1m to 10m is as likely as 10m to 100m."""
    least_s, most_s = ends[0].total_seconds(), ends[1].total_seconds()
    return round(least_s * math.pow(most_s / least_s, draw)) * 1000


class Chance:
    """A stream of draws. Python keeps only `random()` the same across versions, so all use it."""

    def __init__(self, *key: object) -> None:
        self.draw = Random(repr(key)).random

    def below(self, count: int) -> int:
        return int(self.draw() * count)

    def between(self, ends: tuple[float, float]) -> float:
        return ends[0] + (ends[1] - ends[0]) * self.draw()

    def one_of(self, items: Sequence[Item]) -> Item:
        return items[self.below(len(items))]

    def shuffled(self, items: Sequence[Item]) -> list[Item]:
        return sorted(items, key=lambda _: self.draw())

    def arrivals_ms(self, per_day: float, within_ms: int) -> Iterator[int]:
        """A Poisson process, in whole seconds."""
        at_ms = 0.0
        while per_day:
            at_ms -= math.log(1 - self.draw()) * UNIT_MS["d"] / per_day
            if at_ms >= within_ms:
                return
            yield int(at_ms // 1000) * 1000
