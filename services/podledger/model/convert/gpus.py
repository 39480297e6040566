"""How many GPUs a pod holds, whoever makes them."""

from __future__ import annotations

from podledger.model.convert.metadata import Json, whole_number
from podledger.model.quantities import is_gpu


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
        if is_gpu(name):
            gpus += whole_number(str(amounts[name])) or 0
    return gpus
