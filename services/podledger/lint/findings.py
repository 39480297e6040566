"""Lints one Job."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from podledger.lint.advice import STOCK_BASE_MS, STOCK_CAP_MS, Defaults, our_advice
from podledger.lint.fields import FieldPath, WrongType
from podledger.lint.job import Job
from podledger.lint.warnings import server_warnings

__all__ = ["Finding", "WrongType", "lint_job"]


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Literal["warning", "advice"]
    code: str
    text: str  # never holds an env value, a command or an argument
    path: FieldPath  # keys and list positions from the object's root; the field may be absent


def lint_job(
    job: dict[str, Any],
    *,
    base_ms: int = STOCK_BASE_MS,
    cap_ms: int = STOCK_CAP_MS,
    forgives_disruptions: bool = False,
) -> list[Finding]:
    """The API server's warnings in its order, then our advice, for a Job or a CronJob.

    An object is taken for a Job unless its kind is CronJob. The arguments are podledger's policy,
    so they bear only on Jobs that it manages. Raises WrongType, and nothing else, when a field
    that a rule reads has a type that the API server would refuse.
    """
    parts = Job(job)
    defaults = Defaults(base_ms, cap_ms, forgives_disruptions)
    return [
        *(Finding("warning", *hit) for hit in server_warnings(parts)),
        *(Finding("advice", *hit) for hit in our_advice(parts, defaults)),
    ]
