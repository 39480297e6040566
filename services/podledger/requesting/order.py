"""What to ask for on each node, and the request that says so."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass

import re2

from podledger.errors import BadInput
from podledger.manifests import filled
from podledger.model.names import FILED_FOR, NEVER_COLLECT, URGENCY
from podledger.requesting.resource import API_VERSION, Json, Request

LONGEST_NAME = 253
LONGEST_REQUESTOR = 63
LONGEST_PATTERN = 1000
_LABEL = r"[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?"


@dataclass(frozen=True, kw_only=True)
class Order:
    namespace: str
    requestor: str
    drain: bool = True
    force: bool = False
    delete_empty_dir: bool = False
    pod_selector: str | None = None
    resources: tuple[str, ...] = ()
    wait_for: str | None = None
    wait_for_s: int = 0
    urgency: int | None = None

    def __post_init__(self) -> None:
        is_sized = 2 <= len(self.requestor) <= LONGEST_REQUESTOR
        if not (is_sized and re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", self.requestor)):
            raise BadInput(
                f"--requestor: {self.requestor[:70]!r} is not 2 to {LONGEST_REQUESTOR} letters, "
                "digits, dots and inner hyphens, as in drivers.example.com"
            )
        for pattern in self.resources:
            _check_pattern(pattern)

    def name_for(self, node: str) -> str:
        """The same every time, so that two runs at once cannot file a node twice."""
        name = f"{self.requestor.lower()}-{node}"
        if len(name) <= LONGEST_NAME:
            return name
        digest = hashlib.sha256(name.encode()).hexdigest()[:10]
        return f"{name[: LONGEST_NAME - len(digest) - 1].rstrip('.-')}-{digest}"

    def manifest(self, node: str) -> Json:
        # Collection would uncordon the node an hour after Ready, whoever is working on it.
        annotations = {NEVER_COLLECT: "true"}
        if self.urgency:
            annotations[URGENCY] = str(self.urgency)
        return {
            "apiVersion": API_VERSION,
            "kind": "NodeMaintenance",
            "metadata": {
                "name": self.name_for(node),
                "namespace": self.namespace,
                "labels": {FILED_FOR: self.requestor},
                "annotations": annotations,
            },
            "spec": {"requestorID": self.requestor, "nodeName": node, **self._steps()},
        }

    def has_filed(self, request: Request) -> bool:
        return request.labels.get(FILED_FOR) == request.requestor == self.requestor

    def differences(self, request: Request) -> list[str]:
        """The fields in which a request asks for something else."""
        wanted, found = _chosen(self._steps()), _chosen(request.spec)
        return sorted(key for key in wanted.keys() | found if wanted.get(key) != found.get(key))

    def _steps(self) -> Json:
        steps: Json = {"cordon": True}
        if self.wait_for is not None:
            wait = {"podSelector": self.wait_for, "timeoutSeconds": self.wait_for_s}
            steps["waitForPodCompletion"] = filled(wait)
        if self.drain:
            drain = {
                "force": self.force,
                "deleteEmptyDir": self.delete_empty_dir,
                "podSelector": self.pod_selector,
                "podEvictionFilters": [{"byResourceNameRegex": each} for each in self.resources],
            }
            steps["drainSpec"] = filled(drain)
        return steps


def _chosen(spec: Json) -> Json:
    """What flags can set, by path, without what the API server fills in."""
    chosen: Json = {}
    for step in ("waitForPodCompletion", "drainSpec"):
        if spec.get(step) is not None:
            chosen[step] = True
            chosen |= {f"{step}.{key}": value for key, value in filled(spec[step]).items()}
    chosen.pop("drainSpec.timeoutSeconds", None)
    return chosen


def _check_pattern(pattern: str) -> None:
    if not (0 < len(pattern) <= LONGEST_PATTERN and pattern.isprintable()):
        raise BadInput(f"--resource takes 1 to {LONGEST_PATTERN} printable characters")
    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except re2.error as error:
        why = error.args[0].decode(errors="replace")
        raise BadInput(f"--resource: {pattern[:70]!r} is not an RE2 expression: {why}") from None
