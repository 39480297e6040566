"""The real processor over a modelled bus: bytes in, bytes out, and rows kept only as bytes."""

from podledger.bus.interface import Batch, Record, RowKey
from podledger.model.commands import Message
from podledger.model.decisions import Decision
from podledger.model.records import encode, encode_row, pack, unpack
from podledger.processor.fleet import Fleet, encode_output

CLUSTER = "test"


def record_of(*events):
    return Record(CLUSTER, pack([encode(event) for event in events]))


class Ledger:
    """With `twin`, an engine that never stops folds every batch too, and must give equal bytes."""

    def __init__(self, rows=(), *, twin=True):
        self.rows = dict(rows)
        self.fleet = self._restored()
        self._twin = self._restored() if twin else None

    def restart(self):
        if self._twin:
            assert _rows_in_memory(self._twin) == self.rows, "a row was changed but not stored"
        self.fleet = self._restored()

    def fold(self, records, *, after_loss=False):
        """Returns the messages and the decisions."""
        batch = Batch(records, after_loss)
        output = _output_of(self.fleet, batch)
        if self._twin:
            expected = _output_of(self._twin, batch)
            assert output == expected, f"a restart changed the output:\n{output}\n{expected}"
        for key, data in output.rows.items():
            if data is None:
                self.rows.pop(key, None)
            else:
                self.rows[key] = data
        return _read(Message, output.commands), _read(Decision, output.decisions)

    def _restored(self):
        fleet = Fleet()
        # A bus promises no order of rows, so give them in one that they were not written in.
        fleet.load(sorted(self.rows.items(), reverse=True))
        fleet.restored()
        return fleet


def _output_of(fleet, batch):
    folded = fleet.fold(batch)
    for each in folded.values():
        each.pulses.clear()  # signs of life, of which a restart may well send one more
    return encode_output(folded)


def _read(item_type, records):
    return [item for record in records for item in unpack(item_type, record.value)]


def _rows_in_memory(fleet):
    return {
        RowKey(cluster, kind, key): encode_row(row)
        for cluster, engine in fleet.engines.items()
        for kind, table in engine.context.store.tables.items()
        for key, row in table.rows.items()
    }
