"""The status that a kubelet would report for a pod. Times are seconds since the epoch."""

import time
from collections.abc import Mapping

from podledger.testing.api import Json


def stamp(at: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


def has_ended(pod: Json) -> bool:
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def restart_count(pod: Json) -> int:
    return sum(entry["restartCount"] for entry in pod["status"].get("containerStatuses", []))


def running(pod: Json, at: float) -> Json:
    return _status(pod, "Running", _all_running(pod, at), None, at)


def crash_looping(pod: Json, restarts: int, exit_code: int, at: float) -> Json:
    """The first container waits for a restart in place, and has had this many."""
    history = {"restartCount": restarts, "lastState": _terminated(pod, exit_code, at)["state"]}
    crashed = {pod["spec"]["containers"][0]["name"]: _waiting("CrashLoopBackOff") | history}
    return _status(pod, "Running", _all_running(pod, at) | crashed, "ContainersNotReady", at)


def ended(pod: Json, exit_codes: Mapping[str, int], at: float) -> Json:
    """Containers that `exit_codes` does not name exit with 0. A sidecar cannot fail the pod."""
    states = {c["name"]: _waiting("PodInitializing") for c in _containers(pod)}
    if unknown := exit_codes.keys() - states.keys():
        raise ValueError(f"pod {pod['metadata']['name']} has no container {min(unknown)}")
    setup_steps = _setup_steps(pod)
    for name in states:
        code = exit_codes.get(name, 0)
        if name in setup_steps and pod["status"]["phase"] == "Running":
            if code:
                raise ValueError(f"init container {name} cannot fail once its pod has started")
            states[name] = {}
            continue
        states[name] = _terminated(pod, code, at)
        if code and name in setup_steps:
            return _status(pod, "Failed", states, "PodFailed", at)
    if any(exit_codes.get(container["name"]) for container in pod["spec"]["containers"]):
        return _status(pod, "Failed", states, "PodFailed", at)
    return _status(pod, "Succeeded", states, "PodCompleted", at)


def _containers(pod: Json) -> list[Json]:
    return [*pod["spec"].get("initContainers", []), *pod["spec"]["containers"]]


def _setup_steps(pod: Json) -> list[str]:
    """The init containers that are not sidecars."""
    init_containers = pod["spec"].get("initContainers", [])
    return [c["name"] for c in init_containers if c.get("restartPolicy") != "Always"]


def _all_running(pod: Json, at: float) -> dict[str, Json]:
    up = {"state": {"running": {"startedAt": stamp(at)}}, "ready": True, "started": True}
    states: dict[str, Json] = {container["name"]: up for container in _containers(pod)}
    setup_done = {} if pod["status"]["phase"] == "Running" else _terminated(pod, 0, at)
    return states | dict.fromkeys(_setup_steps(pod), setup_done)


def _waiting(reason: str) -> Json:
    return {"state": {"waiting": {"reason": reason}}, "ready": False, "started": False}


def _terminated(pod: Json, exit_code: int, at: float) -> Json:
    end = {
        "exitCode": exit_code,
        "reason": "Error" if exit_code else "Completed",
        "startedAt": min(pod["status"].get("startTime", stamp(at)), stamp(at)),
        "finishedAt": stamp(at),
    }
    return {"state": {"terminated": end}, "ready": False, "started": False}


def _status(
    pod: Json, phase: str, changes: dict[str, Json], unready: str | None, at: float
) -> Json:
    old = pod["status"]
    status: Json = {"phase": phase, "startTime": old.get("startTime", stamp(at))}
    for kind in ("initContainer", "container"):
        known = {entry["name"]: entry for entry in old.get(f"{kind}Statuses", [])}
        status[f"{kind}Statuses"] = [
            {"name": container["name"], "image": container["image"], "restartCount": 0}
            | known.get(container["name"], {})
            | changes[container["name"]]
            for container in pod["spec"].get(f"{kind}s", [])
        ]
    since = {(c["type"], c["status"]): c["lastTransitionTime"] for c in old.get("conditions", [])}
    ready = str(unready is None)
    status["conditions"] = [
        {
            "type": kind,
            "status": ready,
            "reason": unready,
            "lastTransitionTime": since.get((kind, ready), stamp(at)),
        }
        for kind in ("Ready", "ContainersReady")
    ]
    return status
