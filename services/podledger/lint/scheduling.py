"""The API server's warnings about selectors, affinity and spreading."""

from __future__ import annotations

import re
from collections.abc import Iterator

from podledger.lint.fields import Field, Hit
from podledger.lint.job import Job

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def _renamed(version: str, label: str) -> str:
    return f'deprecated since {version}; use "{label}" instead'


_OLD_NODE_LABELS = {
    "beta.kubernetes.io/arch": _renamed("v1.14", "kubernetes.io/arch"),
    "beta.kubernetes.io/os": _renamed("v1.14", "kubernetes.io/os"),
    "failure-domain.beta.kubernetes.io/region": _renamed("v1.17", "topology.kubernetes.io/region"),
    "failure-domain.beta.kubernetes.io/zone": _renamed("v1.17", "topology.kubernetes.io/zone"),
    "beta.kubernetes.io/instance-type": _renamed("v1.17", "node.kubernetes.io/instance-type"),
    "app.kubernetes.io/created-by": "deprecated since v1.9",
    "scheduler.alpha.kubernetes.io/preferAvoidPods": (
        "deprecated since v1.22; use Taints and Tolerations instead"
    ),
    "node-role.kubernetes.io/master": 'use "node-role.kubernetes.io/control-plane" instead',
}
_LONGEST_LABEL_BYTES = 63
_LABEL_VALUE = re.compile("(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?")
_LABEL_RULE = (
    "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or "
    "'.', and must start and end with an alphanumeric character (e.g. 'MyValue',  or 'my_value',  "
    f"or '12345', regex used for validation is '{_LABEL_VALUE.pattern}')"
)


def node_selector(job: Job) -> Iterator[Hit]:
    """The server's order is random here. Ours does not depend on how the keys were saved."""
    selector = job.pod["nodeSelector"]
    for key in sorted(selector.mapping().keys() & _OLD_NODE_LABELS.keys()):
        yield selector.entry(key).hit("old-node-label", _OLD_NODE_LABELS[key])


def required_node_affinity(job: Job) -> Iterator[Hit]:
    for term in job.pod["affinity"]["nodeAffinity"][_REQUIRED]["nodeSelectorTerms"]:
        for expression in term["matchExpressions"]:
            yield from _old_label(expression["key"])


def preferred_node_affinity(job: Job) -> Iterator[Hit]:
    for term in job.pod["affinity"]["nodeAffinity"][_PREFERRED]:
        for expression in term["preference"]["matchExpressions"]:
            yield from _old_label(expression["key"])
            for value in expression["values"]:
                yield from _invalid_label_value(value)


def spread_constraints(job: Job) -> Iterator[Hit]:
    for constraint in job.pod["topologySpreadConstraints"]:
        yield from _old_label(constraint["topologyKey"])
        yield from _null_selector(constraint)


def pod_affinity(job: Job) -> Iterator[Hit]:
    for kind in ("podAffinity", "podAntiAffinity"):
        affinity = job.pod["affinity"][kind]
        for term in affinity[_REQUIRED]:
            yield from _null_selector(term)
        for weighted in affinity[_PREFERRED]:
            yield from _null_selector(weighted["podAffinityTerm"])


def _old_label(key: Field) -> Iterator[Hit]:
    if note := _OLD_NODE_LABELS.get(key.text()):
        yield key.hit("old-node-label", f"{key.text()} is {note}")


def _invalid_label_value(field: Field) -> Iterator[Hit]:
    value = field.text()
    if len(value.encode(errors="replace")) > _LONGEST_LABEL_BYTES:
        rule = f"must be no more than {_LONGEST_LABEL_BYTES} characters"
        yield field.hit("invalid-label-value", f"{value} is invalid, {rule}")
    if not _LABEL_VALUE.fullmatch(value):
        yield field.hit("invalid-label-value", f"{value} is invalid, {_LABEL_RULE}")


def _null_selector(term: Field) -> Iterator[Hit]:
    if not term.has("labelSelector"):
        message = "a null labelSelector results in matching no pod"
        yield term["labelSelector"].hit("null-label-selector", message)
