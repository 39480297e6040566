"""The warnings that kube-apiserver 1.34 gives when a Job is created, in its words and order."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from podledger.lint import network, scheduling, volumes
from podledger.lint.fields import Field, Hit, quote
from podledger.lint.job import Job
from podledger.lint.quantities import fractional_bytes

MOST_CHARACTERS = 4096
MOST_CHARACTERS_EACH = 256  # applies only once the total is passed

_LONGEST_DNS_LABEL = 63
_LONGEST_NAME_PREFIX = 58  # what the server keeps of a generateName
_BYTE_RESOURCES = ("memory", "ephemeral-storage")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_USE_SECCOMP = 'non-functional in v1.27+; use the "seccompProfile" field instead'
_USE_SYSCTLS = 'non-functional in v1.11+; use the "sysctls" field instead'
_OLD_ANNOTATIONS = {
    "scheduler.alpha.kubernetes.io/critical-pod": (
        'non-functional in v1.16+; use the "priorityClassName" field instead'
    ),
    "security.alpha.kubernetes.io/sysctls": _USE_SYSCTLS,
    "security.alpha.kubernetes.io/unsafe-sysctls": _USE_SYSCTLS,
}


def server_warnings(job: Job) -> list[Hit]:
    return _as_sent(hit for rule in _RULES for hit in rule(job))


def _as_sent(hits: Iterable[Hit]) -> list[Hit]:
    """Drops repeats and truncates as the server does, which also ends the search for more."""
    kept: dict[str, Hit] = {}
    total = cut_total = 0
    for hit in hits:
        # A header cannot carry a control character, so the server leaves such a warning out.
        if hit.text in kept or _CONTROL_CHARACTER.search(hit.text):
            continue
        kept[hit.text] = hit
        total += len(hit.text)
        cut_total += min(len(hit.text), MOST_CHARACTERS_EACH)
        if total > MOST_CHARACTERS and cut_total >= MOST_CHARACTERS:
            break
    if total <= MOST_CHARACTERS:
        return list(kept.values())
    return [hit._replace(text=hit.text[:MOST_CHARACTERS_EACH]) for hit in kept.values()]


def _name_is_not_a_dns_label(job: Job) -> Iterator[Hit]:
    field, prefix = job.outer_metadata["name"], job.outer_metadata["generateName"]
    name = field.text() or prefix.text()[:_LONGEST_NAME_PREFIX]
    faults = []
    if len(name) > _LONGEST_DNS_LABEL:
        faults.append(f"must be no more than {_LONGEST_DNS_LABEL} characters")
    if "." in name:
        faults.append("must not contain dots")
    if faults:
        hit = field.hit(
            "name-not-dns-label",
            "this is used in Pod names and hostnames, which can result in surprising behavior; "
            f"a DNS label is recommended: [{' '.join(faults)}]",
        )
        yield hit if field.text() else hit._replace(path=prefix.path)


def _too_many_indexes(job: Job) -> Iterator[Hit]:
    is_indexed = job.spec["completionMode"].text() == "Indexed"
    completions, parallelism = job.spec["completions"].integer(), job.spec["parallelism"].integer()
    if is_indexed and completions > 100_000 and parallelism > 10_000:
        yield job.spec.hit(
            "too-many-indexes",
            "In Indexed Jobs with a number of completions higher than 10^5 and a parallelism "
            "higher than 10^4, Kubernetes might not be able to track completedIndexes when a big "
            "number of indexes fail",
        )


def _old_annotations(job: Job) -> Iterator[Hit]:
    for key, message in _OLD_ANNOTATIONS.items():
        yield from _annotation(job, key, message)


def _duplicate_host_aliases(job: Job) -> Iterator[Hit]:
    for alias in _repeats(job.pod["hostAliases"], "ip"):
        yield alias["ip"].hit("duplicate-host-alias", f"duplicate ip {quote(alias['ip'].text())}")


def _duplicate_pull_secrets(job: Job) -> Iterator[Hit]:
    for secret in _repeats(job.pod["imagePullSecrets"], "name"):
        name = secret["name"]
        yield name.hit("duplicate-pull-secret", f"duplicate name {quote(name.text())}")


def _unnamed_pull_secrets(job: Job) -> Iterator[Hit]:
    for secret in job.pod["imagePullSecrets"]:
        if not secret["name"].text():
            yield secret["name"].hit("unnamed-pull-secret", 'invalid empty name ""')


def _fractional_overhead(job: Job) -> Iterator[Hit]:
    for resource in _BYTE_RESOURCES:
        yield from fractional_bytes(job.pod["overhead"], resource)


def _pod_seccomp_annotation(job: Job) -> Iterator[Hit]:
    if not job.pod["securityContext"].has("seccompProfile"):
        yield from _annotation(job, "seccomp.security.alpha.kubernetes.io/pod", _USE_SECCOMP)


def _each_container(job: Job) -> Iterator[Hit]:
    for container in job.containers:
        for rule in _CONTAINER_RULES:
            yield from rule(job, container)


def _seccomp_annotation(job: Job, container: Field) -> Iterator[Hit]:
    if not container["securityContext"].has("seccompProfile"):
        key = f"container.seccomp.security.alpha.kubernetes.io/{container['name'].text()}"
        yield from _annotation(job, key, _USE_SECCOMP)


def _apparmor_annotation(job: Job, container: Field) -> Iterator[Hit]:
    if not any(part["securityContext"].has("appArmorProfile") for part in (job.pod, container)):
        key = f"container.apparmor.security.beta.kubernetes.io/{container['name'].text()}"
        message = 'deprecated since v1.30; use the "appArmorProfile" field instead'
        yield from _annotation(job, key, message)


def _fractional_resources(_: Job, container: Field) -> Iterator[Hit]:
    limits, requests = container["resources"]["limits"], container["resources"]["requests"]
    for resource in _BYTE_RESOURCES:
        yield from fractional_bytes(limits, resource)
        yield from fractional_bytes(requests, resource)


def _hidden_variables(_: Job, container: Field) -> Iterator[Hit]:
    for variable in _repeats(container["env"], "name"):
        name, value = variable["name"].text(), variable["value"].text()
        reference = f"$({name})"
        if value == reference or reference not in value:
            yield variable.hit(
                "hidden-variable",
                f"hides previous definition of {quote(name)}, "
                "which may be dropped when using apply",
            )


def _negative_grace_period(job: Job) -> Iterator[Hit]:
    period = job.pod["terminationGracePeriodSeconds"]
    if period.integer() < 0:
        message = "must be >= 0; negative values are invalid and will be treated as 1"
        yield period.hit("negative-grace-period", message)


def _annotation(job: Job, key: str, message: str) -> Iterator[Hit]:
    if key in job.pod_annotations.mapping():
        yield job.pod_annotations.entry(key).hit("old-annotation", message)


def _repeats(items: Field, key: str) -> Iterator[Field]:
    seen = set()
    for item in items:
        if (value := item[key].text()) in seen:
            yield item
        seen.add(value)


_CONTAINER_RULES: list[Callable[[Job, Field], Iterator[Hit]]] = [
    _seccomp_annotation,
    _apparmor_annotation,
    _fractional_resources,
    _hidden_variables,
]
_RULES: list[Callable[[Job], Iterator[Hit]]] = [
    _name_is_not_a_dns_label,
    _too_many_indexes,
    scheduling.node_selector,
    scheduling.required_node_affinity,
    scheduling.preferred_node_affinity,
    scheduling.spread_constraints,
    _old_annotations,
    volumes.old_types_and_claims,
    volumes.file_paths,
    _duplicate_host_aliases,
    _duplicate_pull_secrets,
    _unnamed_pull_secrets,
    _fractional_overhead,
    _pod_seccomp_annotation,
    _each_container,
    network.port_definitions,
    network.port_names,
    _negative_grace_period,
    scheduling.pod_affinity,
    network.address_forms,
]
