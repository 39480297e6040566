"""A request's selectors, filters and urgency, checked and compiled."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

from podledger.model import names
from podledger.model.convert.metadata import whole_number
from podledger.model.maintenance_views import RequestView
from podledger.model.selectors import Selector, parse_selector

MOST_FILTERS, LONGEST_FILTER = 64, 1024
FILTER_MEMORY_BYTES = 256 * 1024
MOST_URGENT = 1000

Filter = Callable[[str], object]


@dataclass(slots=True)
class Rules:
    wait_selector: Selector = field(default_factory=Selector)
    drain_selector: Selector = field(default_factory=Selector)
    filters: tuple[Filter, ...] = ()
    urgency: int = 0
    problem: str | None = None  # it cannot start
    remark: str | None = None  # it can


def rules_of(view: RequestView) -> Rules:
    rules = Rules()
    try:
        if view.wait:
            rules.wait_selector = _selector("waitForPodCompletion", view.wait.selector)
        if view.drain:
            rules.drain_selector = _selector("drainSpec", view.drain.selector)
            rules.filters = _filters(view.drain.filters)
    except ValueError as error:
        rules.problem = str(error)
    urgency = whole_number(view.annotations.get(names.URGENCY, "0").strip(), MOST_URGENT)
    if urgency is None:
        rules.remark = f"Annotation {names.URGENCY} must be from 0 to {MOST_URGENT}; using 0"
    rules.urgency = urgency or 0
    return rules


def _selector(section: str, text: str) -> Selector:
    try:
        return parse_selector(text)
    except ValueError as error:
        raise ValueError(f"spec.{section}.podSelector: {error}") from None


def _filters(patterns: tuple[str | None, ...]) -> tuple[Filter, ...]:
    path = "spec.drainSpec.podEvictionFilters"
    if len(patterns) > MOST_FILTERS:
        raise ValueError(f"{path}: there may be at most {MOST_FILTERS}")
    compiled = [_compile(pattern) for pattern in patterns]
    for number, each in enumerate(compiled):
        if isinstance(each, str):
            raise ValueError(f"{path}[{number}].byResourceNameRegex: {each}")
    return tuple(each for each in compiled if not isinstance(each, str))


def _compile(pattern: str | None) -> Filter | str:
    """The filter, or what is wrong with it."""
    if pattern is None:
        return "it is missing"
    if len(pattern) > LONGEST_FILTER:
        return f"it may have at most {LONGEST_FILTER} characters"
    return _compile_re2(pattern)


@lru_cache(maxsize=256)
def _compile_re2(pattern: str) -> Filter | str:
    """RE2 has Go's syntax, and takes time in proportion to its input whatever the pattern."""
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    options.max_mem = FILTER_MEMORY_BYTES
    try:
        search: Filter = re2.compile(pattern, options).search
    except re2.error as error:
        why = error.args[0]
        return (why.decode(errors="replace") if isinstance(why, bytes) else str(why))[:200]
    return search
