"""A pod's effective requests and host ports, as kube-scheduler works them out."""

from __future__ import annotations

from collections import Counter

from podledger.model.convert.metadata import Json
from podledger.model.demands import Amounts
from podledger.model.quantities import LARGEST_AMOUNT, amounts_of

ANY_IP = "0.0.0.0"


def effective_requests(spec: Json, status: Json) -> Amounts:
    held = _held_while_resizing(status)
    is_infeasible = any(
        (each.get("type"), each.get("reason")) == ("PodResizePending", "Infeasible")
        for each in status.get("conditions") or ()
    )

    def running(container: Json) -> Counter[str]:
        now = held.get(container.get("name"))
        if now is None:
            return _asked(container)
        return now if is_infeasible else now | _asked(container)

    sidecars, peak = Counter[str](), Counter[str]()
    for container in spec.get("initContainers") or ():
        if _is_sidecar(container):
            sidecars += running(container)
        else:
            peak |= sidecars + _asked(container)
    total = sum(map(running, spec.get("containers") or ()), sidecars) | peak
    for name, amount in amounts_of((spec.get("resources") or {}).get("requests")).items():
        if name in ("cpu", "memory") or name.startswith("hugepages-"):
            total[name] = amount
    total += Counter(amounts_of(spec.get("overhead")) | {"pods": 1})
    return {name: min(amount, LARGEST_AMOUNT) for name, amount in sorted(total.items())}


def host_ports(spec: Json) -> list[Json]:
    sidecars = filter(_is_sidecar, spec.get("initContainers") or ())
    return [
        {
            "port": port["hostPort"],
            "protocol": port.get("protocol") or "TCP",
            "ip": port.get("hostIP") or ANY_IP,
        }
        for container in (*(spec.get("containers") or ()), *sidecars)
        for port in container.get("ports") or ()
        if port.get("hostPort")
    ]


def _is_sidecar(container: Json) -> bool:
    return container.get("restartPolicy") == "Always"


def _asked(container: Json) -> Counter[str]:
    """The API server copies a limit to a request that is missing, but a file may lack that."""
    resources = container.get("resources") or {}
    return Counter(amounts_of((resources.get("limits") or {}) | (resources.get("requests") or {})))


def _held_while_resizing(status: Json) -> dict[str | None, Counter[str]]:
    return {
        each["name"]: Counter(amounts_of(each["resources"].get("requests")))
        | Counter(amounts_of(each.get("allocatedResources")))
        for key in ("containerStatuses", "initContainerStatuses")
        for each in status.get(key) or ()
        if each.get("resources") is not None
    }
