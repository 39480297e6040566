"""The settings of node maintenance. All but `starve_after` do nothing until they are set."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from podledger.model.durations import Duration
from podledger.model.section import Section
from podledger.model.selectors import LABEL_KEY, parse_selector

PERCENTAGE = re.compile(r"[0-9]{1,9}%")
MOST_ENTRIES = 64


def _check_selector(text: str) -> str:
    parse_selector(text)
    return text


def _check_limit(limit: object) -> object:
    is_count = type(limit) is int and limit >= 0
    if not (is_count or (isinstance(limit, str) and PERCENTAGE.fullmatch(limit))):
        raise ValueError("must be a whole number, or a percentage such as 10%")
    return limit


def _check_label(key: str) -> str:
    if not LABEL_KEY.fullmatch(key):
        raise ValueError(f"{key[:80]!r} is not a label's key, such as topology.kubernetes.io/zone")
    return key


def _check_span(span: timedelta) -> timedelta:
    if span < timedelta(seconds=1):
        raise ValueError("must be at least 1s")
    return span


SelectorText = Annotated[str, AfterValidator(_check_selector)]
Limit = Annotated[int | str, BeforeValidator(_check_limit)]
Span = Annotated[Duration, AfterValidator(_check_span)]


class Pool(Section):
    name: str = Field(min_length=1, max_length=63)
    selector: SelectorText = ""
    """The nodes in it; by default, all."""
    by_label: Annotated[str, AfterValidator(_check_label)] | None = None
    """Makes one pool for each value of this label, such as a zone or a rack."""
    max_parallel: Limit | None = None
    """The most nodes under maintenance at once. A percentage of the pool rounds up."""
    max_unavailable: Limit | None = None
    """The most nodes cordoned, not Ready or under maintenance. A percentage rounds down."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.max_parallel is None and self.max_unavailable is None:
            raise ValueError("a pool needs max_parallel or max_unavailable")
        return self


class Window(Section):
    cron: str = Field(max_length=200)
    """When it opens."""
    duration: Span
    """How long it stays open, in time that really passes."""
    time_zone: str = "UTC"

    @field_validator("cron")
    @classmethod
    def _check_cron(cls, cron: str) -> str:
        from cronsim import CronSim, CronSimError

        try:
            if len(cron.split()) != 5:
                raise CronSimError("it needs five fields")
            next(CronSim(cron, datetime(2000, 1, 1, tzinfo=UTC)))
        except (CronSimError, StopIteration) as error:
            why = str(error) or "it never comes"
            raise ValueError(f"{cron!r} is not a cron expression: {why}") from None
        return cron

    @field_validator("time_zone")
    @classmethod
    def _check_time_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name[:80]!r} is not a time zone such as Europe/Berlin") from None
        return name


class Rate(Section):
    starts: int | None = Field(None, ge=1, le=10_000)
    """The most nodes that may start in any `per`."""
    per: Span = timedelta(hours=1)
    """The period of the rate."""


class MaintenancePolicy(Section):
    enabled: bool = False
    """Serve NodeMaintenance requests. When off, podledger only cleans up after its own."""
    namespace: str = Field("podledger", pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$")
    """Where the MaintenanceOperatorConfig named `default` is."""
    starve_after: Span = timedelta(days=1)
    """A request that has waited this long outranks those that have not."""
    pools: tuple[Pool, ...] = Field((), max_length=MOST_ENTRIES)
    """Groups of nodes with limits of their own. The strictest limit applies."""
    windows: tuple[Window, ...] = Field((), max_length=MOST_ENTRIES)
    """When nodes may start; by default, at any time."""
    expected_duration: Span | None = None
    """How long a node takes. None starts that would overrun its window; a slower one is overdue."""
    rate: Rate = Field(default_factory=Rate)
    pause: Span | None = None
    """The least time from one node's start or end to the next one's start."""
    halt_after: int | None = Field(None, ge=1, le=1000)
    """Start nothing more, until a person resumes, once so many nodes have failed or are overdue."""
    drain_deadline: Span | None = None
    """A drain that takes longer is undone and gives back its slot, then waits as long again."""
    protected: tuple[SelectorText, ...] = Field((), max_length=MOST_ENTRIES)
    """Pod selectors. A node that runs such a pod waits, without a slot, until the pod ends."""
    check_fit: bool = False
    """A node waits, without a slot, until the pods that its drain would evict fit elsewhere."""
    spare_work: bool = False
    """Rank idle nodes first, then those of a workload just interrupted, then by least work lost."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        expected = self.expected_duration
        if expected and any(window.duration <= expected for window in self.windows):
            raise ValueError("every window must be longer than expected_duration")
        if len({pool.name for pool in self.pools}) < len(self.pools):
            raise ValueError("two pools have the same name")
        if any(not selector.strip() for selector in self.protected):
            raise ValueError("an empty selector in protected would protect every pod")
        return self
