"""Reads a table a page of rows at a time, and goes round the pages that are damaged."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from inspector.stores.caveman.tables import Table
from inspector.stores.common.sqlite_tables import collecting
from inspector.system.sqlite.reader import DatabaseReader, is_damage
from inspector.system.sqlite.rows import Value

_ROWS_AT_ONCE = 500
_FIRST, _LAST = -(1 << 63), (1 << 63) - 1
_LONGEST_GAP = 1000


class Found(NamedTuple):
    rowid: int
    length: int | None
    """The length of the payload."""
    row: dict[str, Value]


class Scan:
    def __init__(self, reader: DatabaseReader, table: Table, columns: Sequence[str]) -> None:
        self.complaints: list[str] = []
        """What SQLite said of the damage that was met."""
        self.lost_keys: list[Value] = []
        """After `rows`, these are the keys that the index lists and the table cannot give."""
        self._reader, self._table, self._columns = reader, table, columns

    def rows(self) -> Iterator[Found]:
        after = _FIRST
        while page := self._rows_where(f"rowid > ? ORDER BY rowid LIMIT {_ROWS_AT_ONCE}", after):
            yield from page
            if page[-1].rowid <= after:
                self.complaints.append("its rows are out of order")
                break
            after = page[-1].rowid
        if self.complaints:
            yield from self._salvage(max(after, 0))

    def _salvage(self, after: int) -> Iterator[Found]:
        """Ask for each row by its number, so that one bad page hides no other."""
        listed = {n: key for n, key in self._index() if isinstance(n, int) and n > after}
        # The index may be damaged too, so try the next rowids as well: most are consecutive.
        rowid, gap = after, 0
        while gap < _LONGEST_GAP and rowid < _LAST:
            rowid, gap = rowid + 1, gap + 1
            if found := self._rows_where("rowid = ?", rowid):
                gap = 0
                listed.pop(rowid, None)
                yield found[0]
        for rowid, key in sorted(listed.items()):
            if found := self._rows_where("rowid = ?", rowid):
                yield found[0]
            else:
                self.lost_keys.append(key)

    def _rows_where(self, condition: str, value: int) -> list[Found]:
        table, columns = self._table, self._columns
        query = f"SELECT rowid, length({table.payload}), {', '.join(columns)} FROM {table.name}"
        return [
            Found(rowid, length, dict(zip(columns, cells, strict=True)))
            for rowid, length, *cells in self._fetch(f"{query} WHERE {condition}", value)
        ]

    def _index(self) -> list[Any]:
        """The rowids and keys in the index, read from both ends up to the damage."""
        key, name = self._table.key, self._table.name
        query = f"SELECT rowid, {key} FROM {name} ORDER BY {key}"
        return self._fetch(query) + self._fetch(f"{query} DESC")

    def _fetch(self, query: str, *values: int) -> list[Any]:
        """The rows up to the first damage."""

        def run(connection: sqlite3.Connection) -> tuple[list[Any], list[str]]:
            rows: list[Any] = []
            complaints: list[str] = []
            with collecting(complaints, is_damage):
                rows.extend(connection.execute(query, values))
            return rows, complaints

        rows, complaints = self._reader.read(run)
        self.complaints += complaints
        return rows
