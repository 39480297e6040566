"""The engines of the clusters in one partition, between bytes in and bytes out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, cast

from podledger.bus.interface import Batch, Output, Record, RowKey
from podledger.bus.limits import LONGEST_GATHER_MS
from podledger.bus.packing import pack_records
from podledger.deciders.frame.context import Context
from podledger.deciders.frame.facts import Known
from podledger.deciders.frame.tables import Changes
from podledger.model.commands import Message
from podledger.model.events import Event, Synced
from podledger.model.records import Undecodable, UnknownFormat, encode_row, unpack
from podledger.model.sharing import shared
from podledger.processor.checkpoints import checkpoint_before
from podledger.processor.engine import Engine, Step
from podledger.processor.pulse import Pulses
from podledger.processor.spool import Deflated, Inflating, Spool
from podledger.telemetry.deciding import DecidingSpans

# A pass over more rows than this would hold the event loop for a tenth of a second.
FEW_ROWS = 5000
SYNCED_MARK = b'"type":"synced"'


@dataclass(slots=True)
class Folded:
    """What one batch did to one cluster."""

    rows: Changes = field(default_factory=dict)
    messages: list[Message] = field(default_factory=list)
    decisions: Spool = field(default_factory=Spool)
    checkpoints: list[Record] = field(default_factory=list)
    pulses: list[Record] = field(default_factory=list)

    def add(self, step: Step) -> None:
        self.rows.update(step.rows)
        self.messages += step.messages
        if step.decisions:
            self.decisions.extend(step.decisions)


class Fleet:
    def __init__(self, spans: DecidingSpans | None = None) -> None:
        self._spans, self._pulses = spans, Pulses()
        self.engines: defaultdict[str, Engine] = defaultdict(Engine)

    def load(self, rows: Iterable[tuple[RowKey, bytes]]) -> None:
        for key, data in rows:
            engine = self.engines[key.cluster]
            try:
                engine.load(key.kind, key.uid, data)
            except (UnknownFormat, Undecodable) as error:
                place = f"cluster {key.cluster!r}: the stored row {key.kind}/{key.uid}"
                raise UnknownFormat(f"{place} cannot be read: {error}") from None
            row = engine.context.store.tables[key.kind].rows[key.uid]
            if isinstance(row, Known):
                row.view = shared(row.view)

    @property
    def is_large(self) -> bool:
        return sum(map(_count_rows, self.engines.values())) > FEW_ROWS

    def restored(self) -> None:
        for cluster, engine in self.engines.items():
            engine.restored()
            if self._spans:
                self._spans.restored(cluster, engine.context)

    def release(self) -> None:
        """Frees the memory now. An engine is full of cycles, which are seldom looked for."""
        for engine in list(self.engines.values()):
            for table in list(engine.context.store.tables.values()):
                table.rows.clear()
            for decider in engine.deciders.values():
                vars(decider).clear()

    def takes_long(self, batch: Batch) -> bool:
        """Whether it opens or completes the sync of a large cluster: either passes over all."""
        for record in batch.records:
            if (engine := self.engines.get(record.cluster)) is None:
                continue
            is_syncing = engine.header.following.phase == "syncing"
            passes_over_all = record.opens_epoch or (is_syncing and SYNCED_MARK in record.value)
            if passes_over_all and _count_rows(engine) > FEW_ROWS:
                return True
        return False

    def is_urgent(self, folded: dict[str, Folded]) -> bool:
        """Whether a cluster is waiting for any of it."""
        for cluster, each in folded.items():
            soon_ms = self.engines[cluster].context.clock.now_ms + 2 * LONGEST_GATHER_MS
            for message in each.messages:
                if message.type == "command" or (
                    message.type == "wake" and message.at_ms < soon_ms
                ):
                    return True
        return False

    def fold(self, batch: Batch, earlier: dict[str, Folded] | None = None) -> dict[str, Folded]:
        """Adds to what `earlier` batches did, if they are to be committed with this one."""
        folded = defaultdict(Folded, earlier or {})
        if self._spans:
            self._spans.begin_batch()
        if batch.after_loss:
            for cluster, engine in self.engines.items():
                folded[cluster].add(engine.lose("events were deleted before they were read"))
        for record in batch.records:
            if record.opens_epoch:
                context = self.engines[record.cluster].context
                folded[record.cluster].checkpoints += checkpoint_before(record, context)
            self._apply(record, folded[record.cluster])
        return folded

    def _apply(self, record: Record, folded: Folded) -> None:
        engine = self.engines[record.cluster]
        try:
            events: Sequence[Event] = unpack(Event, record.value)
        except Undecodable as error:
            folded.add(engine.lose(f"a record of events could not be read ({error})"))
            return
        except UnknownFormat as error:
            place = f"cluster {record.cluster!r}: a record of events"
            raise UnknownFormat(f"{place} cannot be read: {error}") from None
        cluster, context = record.cluster, engine.context
        for event in events:
            if event.type == "synced":
                folded.add(self._sync(cluster, event, folded.decisions))
                continue
            if event.type in ("seen", "gone", "result") and event.view:
                event.view = shared(event.view)
            step = engine.apply(event)
            if self._spans and (event.trace or step.messages or step.decisions):
                self._spans.take_step(cluster, event, step.messages, step.decisions)
            if event.type == "tick" and event.epoch == context.terms.epoch:
                folded.pulses += self._pulses.after_tick(cluster, context.clock.now_ms)
            folded.add(step)

    def _sync(self, cluster: str, event: Synced, spool: Spool) -> Step:
        """Its decisions go straight to the spool, and of its rows only those that differ stay."""
        engine, earlier = self.engines[cluster], len(spool)
        stored = _digests(engine.context)
        engine.context.decisions = cast(Any, spool)  # deciders only append
        rows, messages, _ = engine.apply(event)
        if self._spans:
            self._spans.take_step(cluster, event, messages, cast(Any, islice(spool, earlier, None)))
        for name in [name for name, row in rows.items() if _digest(*name, row) in stored]:
            del rows[name]
        return Step(rows, messages, [])


def _count_rows(engine: Engine) -> int:
    return sum(len(table.rows) for table in engine.context.store.tables.values())


def _digests(context: Context) -> set[int]:
    """Of the deciders' rows. A sync puts nearly all of them, and changes few."""
    return {
        _digest(kind, key, row)
        for kind, table in context.store.tables.items()
        if kind not in context.facts.by_kind
        for key, row in table.rows.items()
    }


def _digest(kind: str, key: str, row: object) -> int:
    return hash((kind, key, encode_row(row)))


def encode_output(folded: dict[str, Folded]) -> Output:
    output = Output()
    decisions: list[Record | Deflated] = []
    for cluster, each in folded.items():
        for (kind, key), row in each.rows.items():
            output.rows[RowKey(cluster, kind, key)] = None if row is None else encode_row(row)
        output.commands += pack_records(cluster, each.messages)
        decisions += (*each.checkpoints, *each.decisions.records(cluster), *each.pulses)
    whole = [each for each in decisions if isinstance(each, Record)]
    output.decisions = whole if len(whole) == len(decisions) else Inflating(decisions)
    return output
