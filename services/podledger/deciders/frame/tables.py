"""Tables of rows. All state that must survive a restart is in one."""

from __future__ import annotations

from typing import Any, Generic, TypeVar

Row = TypeVar("Row")
Changes = dict[tuple[str, str], Any]  # (kind, key): the row, or None if it was dropped


class Table(Generic[Row]):
    """Rows are changed in place; whoever changes one must `put` it in the same event.

    `rows` has another order after a restart, so sort whatever decides an output's order.
    """

    def __init__(self, store: Store, kind: str, row_type: type[Row]) -> None:
        self.kind, self.row_type = kind, row_type
        self.rows: dict[str, Row] = {}
        self.get = self.rows.get
        self._store = store

    def put(self, key: str, row: Row) -> None:
        self.rows[key] = self._store.changes[self.kind, key] = row

    def drop(self, key: str) -> None:
        if self.rows.pop(key, None) is not None:
            self._store.changes[self.kind, key] = None


class Store:
    def __init__(self) -> None:
        self.tables: dict[str, Table[Any]] = {}
        self.changes: Changes = {}

    def table(self, kind: str, row_type: type[Row]) -> Table[Row]:
        assert kind not in self.tables, f"two owners for the table {kind}"
        table = self.tables[kind] = Table(self, kind, row_type)
        return table

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, {}
        return changes
