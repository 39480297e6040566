"""Our own advice: specs that the API server accepts, but that seldom do what was meant."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple

from podledger.lint.fields import Field, Hit
from podledger.lint.job import Job
from podledger.model import names
from podledger.model.backoff import MOST_DOUBLINGS, delay_ms
from podledger.model.convert.job import SETTINGS
from podledger.model.durations import format_duration, parse_duration_ms
from podledger.model.jobs_policy import MOST_REFUNDS, parse_max_refunds

STOCK_BASE_MS = 10_000
STOCK_CAP_MS = 600_000
MOST_HITS_A_RULE = 10
MOST_CHARACTERS = 512

_DEFAULT_BACKOFF_LIMIT = 6
_UNLIMITED = 2**31 - 1
_OUR_PREFIX = "podledger.io/"
_WRITTEN_BY_US = (names.NEXT_ATTEMPT, names.REFUNDS, names.SERIAL)
_KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"
_MULTIKUEUE = "kueue.x-k8s.io/multikueue"
_MULTIKUEUE_ORIGIN = "kueue.x-k8s.io/multikueue-origin"


class Defaults(NamedTuple):
    """The policy for our Jobs, where their annotations are silent."""

    base_ms: int
    cap_ms: int
    forgives_disruptions: bool


def our_advice(job: Job, defaults: Defaults) -> list[Hit]:
    return [
        hit._replace(text=hit.text[:MOST_CHARACTERS])
        for rule in _RULES
        for hit in islice(rule(job, defaults), MOST_HITS_A_RULE)
    ]


def _no_containers(job: Job, _: Defaults) -> Iterator[Hit]:
    if not job.pod["containers"].value:
        yield job.pod["containers"].hit(
            "no-containers",
            "is missing, so the API server would refuse this; unless it is a patch, check the "
            "indentation",
        )


def _deadline_before_retries(job: Job, defaults: Defaults) -> Iterator[Hit]:
    deadline = job.spec["activeDeadlineSeconds"]
    deadline_ms, retries = deadline.integer() * 1000, _retries(job)
    # No limit means "until the deadline", and restarts in place are timed by the kubelet.
    if deadline_ms <= 0 or retries >= _UNLIMITED or _restarts_in_place(job):
        return
    waits_ms = _total_wait_ms(retries, *_backoff_ms(job, defaults))
    if waits_ms >= deadline_ms:
        yield deadline.hit(
            "deadline-before-retries",
            f"the deadline of {format_duration(deadline_ms)} ends before the retries can: a pod "
            f"that keeps failing waits {format_duration(waits_ms)} in backoff before retry "
            f"{retries}; raise the deadline or lower the backoff limit",
        )


def _no_disruption_policy(job: Job, defaults: Defaults) -> Iterator[Hit]:
    if not job.containers or _has_disruption_rule(job) or _forgives_disruptions(job, defaults):
        return
    if _is_ours(job):
        remedy = f'annotate the Job with {names.FORGIVE_DISRUPTIONS}: "true"'
    else:
        remedy = "add a rule that ignores the pod condition DisruptionTarget"
        remedy += " (it needs restartPolicy: Never)" if _restarts_in_place(job) else ""
    yield job.spec["podFailurePolicy"].hit(
        "no-disruption-policy",
        f"evictions, preemptions and lost nodes count against the backoff limit; {remedy}",
    )


def _on_failure_hides_attempts(job: Job, _: Defaults) -> Iterator[Hit]:
    if _restarts_in_place(job):
        yield job.pod["restartPolicy"].hit(
            "on-failure-hides-attempts",
            "OnFailure hides attempts: they rerun on the same node, are not counted in "
            "status.failed, and their logs go when the pod is deleted at the backoff limit; "
            "use Never",
        )


def _managed_by_with_multikueue(job: Job, _: Defaults) -> Iterator[Hit]:
    # Only the cluster knows whether a queue uses MultiKueue. A copy on a worker is past that step.
    labels = job.metadata["labels"].mapping()
    is_queued = _KUEUE_QUEUE in labels or _KUEUE_QUEUE in job.outer_metadata["labels"].mapping()
    if _is_ours(job) and is_queued and _MULTIKUEUE_ORIGIN not in labels:
        yield job.spec["managedBy"].hit(
            "managed-by-with-multikueue",
            f"if this Job's Kueue queue uses MultiKueue, it will be rejected: MultiKueue needs "
            f"managedBy to be {_MULTIKUEUE}; leave it unset for such a queue",
        )


def _malformed_annotations(job: Job, _: Defaults) -> Iterator[Hit]:
    annotations = job.metadata["annotations"]
    for key in SETTINGS:
        if key not in annotations.mapping():
            continue
        field = annotations.entry(key)
        if key in (names.FORGIVE_DISRUPTIONS, names.AVOID_FAILED_NODES):
            if field.text() not in ("true", "false"):
                yield field.hit("malformed-annotation", 'must be "true" or "false"')
        elif key == names.MAX_REFUNDS:
            try:
                parse_max_refunds(field.text())
            except ValueError:
                message = f'must be a whole number from "0" to "{MOST_REFUNDS}"'
                yield field.hit("malformed-annotation", message)
        elif _duration_ms(field) is None:
            message = "must be a duration such as 10s, 5m or 1h30m, of at most ten years"
            yield field.hit("malformed-annotation", message)


def _unknown_annotations(job: Job, _: Defaults) -> Iterator[Hit]:
    known = {key.removeprefix(_OUR_PREFIX): key for key in SETTINGS}
    for place in (job.metadata["annotations"], *_other_annotations(job)):
        ours = {key for key in place.mapping() if key.startswith(_OUR_PREFIX)}
        for key in sorted(ours.difference(SETTINGS, _WRITTEN_BY_US)):
            nearest = get_close_matches(key.removeprefix(_OUR_PREFIX), known, n=1)
            hint = f"; did you mean {known[nearest[0]]}?" if nearest else ""
            message = f"podledger has no such annotation{hint}"
            yield place.entry(key).hit("unknown-annotation", message)


def _annotations_without_effect(job: Job, _: Defaults) -> Iterator[Hit]:
    own = job.metadata["annotations"]
    reasons = [(place, f"here; put it in {own}") for place in _other_annotations(job)]
    if not _is_ours(job):
        reasons.insert(0, (own, f"unless {job.spec['managedBy']} is {names.MANAGED_BY}"))
    for place, reason in reasons:
        for key in SETTINGS:
            # Charts often put one set of annotations in every place, which does no harm.
            if key in place.mapping() and (place is own or key not in own.mapping()):
                yield place.entry(key).hit("annotation-without-effect", f"has no effect {reason}")


def _other_annotations(job: Job) -> list[Field]:
    outer = [job.outer_metadata["annotations"]] if job.is_template else []
    return [*outer, job.pod_annotations]


def _is_ours(job: Job) -> bool:
    return job.spec["managedBy"].text() == names.MANAGED_BY


def _restarts_in_place(job: Job) -> bool:
    return job.pod["restartPolicy"].text() == "OnFailure"


def _retries(job: Job) -> int:
    per_index = job.spec["backoffLimitPerIndex"]
    if per_index.value is None:
        return job.spec["backoffLimit"].integer(_DEFAULT_BACKOFF_LIMIT)
    return min(per_index.integer(), job.spec["backoffLimit"].integer(_UNLIMITED))


def _backoff_ms(job: Job, defaults: Defaults) -> tuple[int, int]:
    """The base and the cap that the Job's controller will use."""
    if not _is_ours(job):
        return STOCK_BASE_MS, STOCK_CAP_MS
    base_ms = _duration_ms(job.metadata["annotations"].entry(names.BACKOFF_BASE))
    cap_ms = _duration_ms(job.metadata["annotations"].entry(names.BACKOFF_CAP))
    return (
        defaults.base_ms if base_ms is None else base_ms,
        defaults.cap_ms if cap_ms is None else cap_ms,
    )


def _total_wait_ms(retries: int, base_ms: int, cap_ms: int) -> int:
    growing = min(retries, MOST_DOUBLINGS)
    total_ms = sum(delay_ms(failures, base_ms, cap_ms) for failures in range(1, growing + 1))
    if retries > growing:
        total_ms += (retries - growing) * delay_ms(retries, base_ms, cap_ms)
    return total_ms


def _duration_ms(field: Field) -> int | None:
    text = field.text()
    try:
        return parse_duration_ms(text)
    except ValueError:
        return None


def _has_disruption_rule(job: Job) -> bool:
    """Any action will do: a rule that counts disruptions is a choice too."""
    return any(
        pattern["type"].text() == "DisruptionTarget"
        and pattern["status"].value in (None, "", "True")
        for rule in job.spec["podFailurePolicy"]["rules"]
        for pattern in rule["onPodConditions"]
    )


def _forgives_disruptions(job: Job, defaults: Defaults) -> bool:
    written = job.metadata["annotations"].entry(names.FORGIVE_DISRUPTIONS).text()
    forgives = {"true": True, "false": False}.get(written, defaults.forgives_disruptions)
    return _is_ours(job) and forgives


_RULES: list[Callable[[Job, Defaults], Iterator[Hit]]] = [
    _no_containers,
    _deadline_before_retries,
    _no_disruption_policy,
    _on_failure_hides_attempts,
    _managed_by_with_multikueue,
    _malformed_annotations,
    _unknown_annotations,
    _annotations_without_effect,
]
