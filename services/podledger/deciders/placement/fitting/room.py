"""What each node has left: resources and host ports."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

import numpy as np

from podledger.deciders.placement.fitting.slots import LUCK_BITS, Arrays, Mask, Slots, Vector
from podledger.model.convert.requests import ANY_IP
from podledger.model.demands import Amounts, HostPort
from podledger.model.quantities import is_gpu

Vectors = Mapping[str, Vector]  # by resource
CPU_STEP, CPU_BITS, GPU_BITS = 100, 15, 10


class Room:
    def __init__(self, slots: Slots) -> None:
        self.allocatable, self.free = Arrays(slots), Arrays(slots)
        self.lasting = Arrays(slots)  # held by pods that do not end by themselves
        self.withheld: Vectors = {}  # from the unit being tried; negative to suppose more room
        self._slots, self._own = slots, Arrays(slots)
        self._ports: dict[tuple[int, str], Counter[tuple[int, str]]] = {}  # of slots and IPs
        self._stale: set[int] = set()

    def resize(self, slot: int, old: Amounts, new: Amounts) -> None:
        for resource in old.keys() | new.keys():
            change = new.get(resource, 0) - old.get(resource, 0)
            self.allocatable[resource][slot] += change
            self.free[resource][slot] += change
        self._stale.add(slot)

    def charge(self, slot: int, requests: Amounts, ports: tuple[HostPort, ...], sign: int) -> None:
        for resource, amount in requests.items():
            self.free[resource][slot] -= sign * amount
        self._stale.add(slot)
        for port in ports:
            users = self._ports.setdefault((port.port, port.protocol), Counter())
            users[slot, port.ip] += sign
            if not users[slot, port.ip]:
                del users[slot, port.ip]

    def unused(self, resource: str) -> Vector:
        free = self.free.get(resource)
        return np.zeros(self._slots.size, np.int64) if free is None else free

    def available(self, resource: str) -> Vector:
        withheld = self.withheld.get(resource)
        return self.unused(resource) if withheld is None else self.unused(resource) - withheld

    def available_on(self, slot: int, resource: str) -> int:
        free, withheld = self.free.get(resource), self.withheld.get(resource)
        amount: int = 0 if free is None else free.item(slot)
        return amount if withheld is None else amount - int(withheld[slot])

    def has(self, slot: int, requests: Amounts) -> bool:
        return all(self.available_on(slot, name) >= amount for name, amount in requests.items())

    def capacity(self, requests: Amounts, gain: Vectors) -> Vector:
        """How many such pods each node could take, if it gained so much."""
        counts = [(self.available(r) + gain.get(r, 0)) // amount for r, amount in requests.items()]
        capacity: Vector = np.minimum.reduce(counts).clip(0)
        return capacity

    def with_ports_free(self, ports: tuple[HostPort, ...]) -> Mask:
        return ~self._slots.mask(*(slot for port in ports for slot in self._clashes(port)))

    def _clashes(self, port: HostPort) -> list[int]:
        users = self._ports.get((port.port, port.protocol), ())
        return [slot for slot, ip in users if port.ip == ip or ANY_IP in (port.ip, ip)]

    def packing_order(self) -> Vector:
        """Lowest first: nodes with all their GPUs free last, then by the GPUs and CPU left."""
        order = self._own["order"]
        gpus = [each for each in self.allocatable if is_gpu(each)] if self._stale else []
        for slot in self._stale:
            in_all = sum(self.allocatable[each].item(slot) for each in gpus)
            free = sum(self.free[each].item(slot) for each in gpus)
            rank = (0 < in_all <= free) << GPU_BITS | _within(free, GPU_BITS)
            rank = rank << CPU_BITS | _within(self.free["cpu"].item(slot) // CPU_STEP, CPU_BITS)
            order[slot] = rank << LUCK_BITS | self._slots.luck.item(slot)
        self._stale.clear()
        return order


def _within(number: int, bits: int) -> int:
    return min(max(number, 0), (1 << bits) - 1)
