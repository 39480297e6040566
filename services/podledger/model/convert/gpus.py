"""How many GPUs a pod holds, whoever makes them."""

from __future__ import annotations

import re
from functools import lru_cache

from podledger.model.convert.metadata import Json, whole_number

# VENDOR/gpu, and the devices that are named otherwise. A slice or a share counts as one.
_GPU = re.compile(
    r".+/gpu(\.shared)?|nvidia\.com/mig-.+|gpu\.intel\.com/(i915|xe)|habana\.ai/gaudi"
)


def gpus_of(spec: Json) -> int | None:
    """As the scheduler adds them up. None if the spec does not say."""
    containers = spec.get("containers")
    if not containers:
        return None
    gpus = 0
    for container in containers:
        if resources := container.get("resources"):
            gpus += _asked(resources)
    if init_containers := spec.get("initContainers"):
        gpus = _with_init(gpus, init_containers)
    return None if not gpus and spec.get("resourceClaims") else gpus


def _with_init(main: int, init_containers: list[Json]) -> int:
    sidecars = peak = 0
    for container in init_containers:
        asked = _asked(container.get("resources") or {})
        peak = max(peak, sidecars + asked)
        if container.get("restartPolicy") == "Always":
            sidecars += asked
    return max(peak, main + sidecars)


def _asked(resources: Json) -> int:
    # A request for a device must equal its limit, and may be left out.
    amounts = resources.get("limits") or resources.get("requests") or {}
    gpus = 0
    for name in amounts:
        if _is_gpu(name):
            gpus += whole_number(str(amounts[name])) or 0
    return gpus


@lru_cache(maxsize=256)
def _is_gpu(resource: str) -> bool:
    return _GPU.fullmatch(resource) is not None
