"""Spans as plain values. Each is reported whole, once it has ended, under IDs chosen beforehand.

So no span is open in memory while a record crosses the bus or a timer runs, and a process that
starts later can name a parent that it never saw.
"""

from __future__ import annotations

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal, NamedTuple, Protocol

from podledger.model.decisions import Decision, Fact
from podledger.model.views import Ref

NS_PER_MS = 1_000_000
MOST_MOMENTS = 128
TRACEPARENT = re.compile(r"00-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f]{2}")
# Any other text may quote a template, as the message of an admission webhook does.
NAMING_FACTS = frozenset(
    {"pod", "node", "role", "container", "exit_reason", "disruption", "disrupted_by"}
    | {"parent_kind", "parent_name", "aspect", "explained_by", "condition"}
)

Attributes = Mapping[str, Fact]  # those that are None are left out


class SpanId(NamedTuple):
    trace: int
    span: int

    @staticmethod
    def parse(traceparent: str | None) -> SpanId | None:
        match = TRACEPARENT.fullmatch(traceparent) if traceparent else None
        return SpanId(int(match[1], 16), int(match[2], 16)) if match else None

    @property
    def traceparent(self) -> str:
        return f"00-{self.trace:032x}-{self.span:016x}-01"

    def child(self) -> SpanId:
        return SpanId(self.trace, random.getrandbits(64) or 1)

    def derive(self, name: str) -> SpanId:
        """The same in every process."""
        return SpanId(self.trace, digest(f"{self.span}/{name}", 8))


class Moment(NamedTuple):
    """What OpenTelemetry calls a span event."""

    name: str
    at_ns: int
    attributes: Attributes


@dataclass(slots=True, kw_only=True)
class Span:
    name: str
    id: SpanId
    parent: SpanId | None
    start_ns: int
    end_ns: int
    attributes: Attributes
    kind: Literal["INTERNAL", "PRODUCER", "CONSUMER", "CLIENT"] = "INTERNAL"
    moments: Sequence[Moment] = ()
    link: SpanId | None = None
    error: str | None = None  # a code, never a message


class Tracer(Protocol):
    def samples(self, trace: int) -> bool:
        """Whether to record the new trace of this ID."""

    def report(self, span: Span) -> None: ...


def digest(text: str, size_bytes: int) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=size_bytes).digest()) or 1


def trace_id_of(traceparent: str) -> str:
    return traceparent[3:35]


def describe_object(ref: Ref) -> dict[str, Fact]:
    kind = ref.kind.lower()
    return {
        "k8s.namespace.name": ref.namespace or None,
        f"k8s.{kind}.name": ref.name or None,
        f"k8s.{kind}.uid": ref.uid or None,
    }


def describe_facts(facts: Mapping[str, Fact]) -> dict[str, Fact]:
    return {
        f"podledger.{name}": value
        for name, value in facts.items()
        if name in NAMING_FACTS or not isinstance(value, str)
    }


def moment_of(decision: Decision, at_ns: int) -> Moment:
    attributes = describe_object(decision.subject) | describe_facts(decision.facts)
    attributes["podledger.reason"] = decision.reason
    return Moment(f"{decision.decider} {decision.action}", at_ns, attributes)
