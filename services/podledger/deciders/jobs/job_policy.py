"""The policy in force for one Job: its annotations over the settings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from podledger.model import names
from podledger.model.backoff import delay_ms
from podledger.model.durations import format_duration, parse_duration_ms, to_ms
from podledger.model.jobs_policy import JobsPolicy, parse_max_refunds

Value = TypeVar("Value", int, bool)


@dataclass(slots=True, frozen=True)
class JobPolicy:
    base_ms: int
    cap_ms: int
    forgives_disruptions: bool
    avoids_failed_nodes: bool
    max_refunds: int
    complaints: tuple[str, ...]

    def delay_ms(self, failures: int) -> int:
        return delay_ms(failures, self.base_ms, self.cap_ms)


def policy_for(annotations: Mapping[str, str], defaults: JobsPolicy) -> JobPolicy:
    complaints: list[str] = []

    def read(key: str, parse: Callable[[str], Value], default: Value) -> Value:
        try:
            return parse(annotations[key]) if key in annotations else default
        except ValueError as error:
            shown = format_duration(default) if parse is parse_duration_ms else str(default).lower()
            complaints.append(f"Annotation {key}: {error}; using {shown}")
            return default

    base_ms = read(names.BACKOFF_BASE, parse_duration_ms, to_ms(defaults.backoff.base))
    cap_ms = read(names.BACKOFF_CAP, parse_duration_ms, to_ms(defaults.backoff.cap))
    forgives = read(names.FORGIVE_DISRUPTIONS, _parse_switch, defaults.forgive_disruptions)
    avoids = read(names.AVOID_FAILED_NODES, _parse_switch, defaults.avoid_failed_nodes)
    max_refunds = read(names.MAX_REFUNDS, parse_max_refunds, defaults.max_refunds)
    return JobPolicy(base_ms, cap_ms, forgives, avoids, max_refunds, tuple(complaints))


def _parse_switch(text: str) -> bool:
    word = text.strip().lower()
    if word not in ("true", "false"):
        raise ValueError(f"{text[:40]!r} is neither true nor false")
    return word == "true"
