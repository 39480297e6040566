"""The engines of the clusters in one partition, between bytes in and bytes out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from podledger.bus.interface import Batch, Output, Record, RowKey
from podledger.bus.packing import pack_records
from podledger.deciders.frame.facts import Known
from podledger.deciders.frame.tables import Changes
from podledger.model.commands import Message
from podledger.model.decisions import Decision
from podledger.model.events import Event, Synced
from podledger.model.records import Undecodable, UnknownFormat, encode_row, unpack
from podledger.model.sharing import shared
from podledger.processor.checkpoints import checkpoint_before
from podledger.processor.engine import Engine, Step
from podledger.processor.pulse import Pulses
from podledger.telemetry.deciding import DecidingSpans

# A pass over more rows than this would hold the event loop for a tenth of a second.
FEW_ROWS = 5000
SYNCED_MARK = b'"type":"synced"'


@dataclass(slots=True)
class Folded:
    """What one batch did to one cluster."""

    rows: Changes = field(default_factory=dict)
    messages: list[Message] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    checkpoints: list[Record] = field(default_factory=list)
    pulses: list[Record] = field(default_factory=list)

    def add(self, step: Step) -> None:
        self.rows.update(step.rows)
        self.messages += step.messages
        self.decisions += step.decisions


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

    def fold(self, batch: Batch) -> dict[str, Folded]:
        folded: defaultdict[str, Folded] = defaultdict(Folded)
        if self._spans:
            self._spans.begin_batch()
        if batch.after_loss:
            for cluster, engine in self.engines.items():
                folded[cluster].add(engine.lose("events were deleted before they were read"))
        for record in batch.records:
            if record.opens_epoch:
                context = self.engines[record.cluster].context
                folded[record.cluster].checkpoints += checkpoint_before(record, context)
            for step in self._apply(record, folded[record.cluster].pulses):
                folded[record.cluster].add(step)
        return folded

    def _apply(self, record: Record, pulses: list[Record]) -> Iterator[Step]:
        engine = self.engines[record.cluster]
        try:
            events: Sequence[Event] = unpack(Event, record.value)
        except Undecodable as error:
            yield engine.lose(f"a record of events could not be read ({error})")
        except UnknownFormat as error:
            place = f"cluster {record.cluster!r}: a record of events"
            raise UnknownFormat(f"{place} cannot be read: {error}") from None
        else:
            for event in events:
                if event.type in ("seen", "gone", "result") and event.view:
                    event.view = shared(event.view)
                step = _sync(engine, event) if event.type == "synced" else engine.apply(event)
                if self._spans:
                    self._spans.take_step(record.cluster, event, step.messages, step.decisions)
                if event.type == "tick" and event.epoch == engine.context.terms.epoch:
                    pulses += self._pulses.after_tick(record.cluster, engine.context.clock.now_ms)
                yield step


def _count_rows(engine: Engine) -> int:
    return sum(len(table.rows) for table in engine.context.store.tables.values())


def _sync(engine: Engine, event: Synced) -> Step:
    """Deciders put nearly all their rows at a sync, and few of those differ from what is stored."""
    context = engine.context
    before = {
        hash((kind, key, encode_row(row)))
        for kind, table in context.store.tables.items()
        if kind not in context.facts.by_kind
        for key, row in table.rows.items()
    }
    step = engine.apply(event)
    rows = step.rows
    for name in [name for name, row in rows.items() if hash((*name, encode_row(row))) in before]:
        del rows[name]
    return step


def encode_output(folded: dict[str, Folded]) -> Output:
    output = Output()
    for cluster, each in folded.items():
        for (kind, key), row in each.rows.items():
            output.rows[RowKey(cluster, kind, key)] = None if row is None else encode_row(row)
        output.commands += pack_records(cluster, each.messages)
        output.decisions += each.checkpoints + pack_records(cluster, each.decisions) + each.pulses
    return output
