"""Reads a table a page of rows at a time, and goes round the pages that are damaged."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from inspector.stores.caveman.tables import Table
from inspector.system.sqlite.reader import DatabaseReader, is_damage
from inspector.system.sqlite.rows import Value

_ROWS_AT_ONCE = 500
_FIRST, _LAST = -(1 << 63), (1 << 63) - 1
_LONGEST_GAP = 1000


class Found(NamedTuple):
    rowid: int
    length: int | None
    """Of the payload."""
    row: dict[str, Value]


class Scan:
    def __init__(self, reader: DatabaseReader, table: Table, columns: Sequence[str]) -> None:
        self.complaint = ""
        """What SQLite said of the first damage that was met."""
        self._reader, self._table, self._columns = reader, table, columns
        self._select = (
            f"SELECT rowid, length({table.payload}), {', '.join(columns)} FROM {table.name}"
        )
        self._lost: list[Value] = []

    def rows(self) -> Iterator[Found]:
        after = _FIRST
        onwards = f"{self._select} WHERE rowid > ? ORDER BY rowid LIMIT {_ROWS_AT_ONCE}"
        while page := self._fetch(onwards, after):
            yield from map(self._found, page)
            if page[-1][0] <= after:
                self.complaint = self.complaint or "its rows are out of order"
                break
            after = page[-1][0]
        if self.complaint:
            yield from self._salvage(max(after, 0))

    def lost_keys(self) -> list[Value]:
        """After `rows`: those that the index lists and the table cannot give."""
        return self._lost

    def _salvage(self, after: int) -> Iterator[Found]:
        """Ask for each row by its number, so that one bad page hides no other."""
        listed = {rowid: key for rowid, key in self._index() if isinstance(rowid, int)}
        listed = {rowid: key for rowid, key in listed.items() if rowid > after}
        # The index may be damaged too, and rowids are mostly given out in a row.
        rowid, gap = after, 0
        while gap < _LONGEST_GAP and rowid < _LAST:
            rowid += 1
            found = self._row(rowid)
            gap = 0 if found else gap + 1
            if found:
                listed.pop(rowid, None)
                yield found
        for rowid, key in sorted(listed.items()):
            if found := self._row(rowid):
                yield found
            else:
                self._lost.append(key)

    def _row(self, rowid: int) -> Found | None:
        page = self._fetch(f"{self._select} WHERE rowid = ?", rowid)
        return self._found(page[0]) if page else None

    def _index(self) -> list[Any]:
        """From both ends, each as far as it can be read."""
        key, name = self._table.key, self._table.name
        query = f"SELECT rowid, {key} FROM {name} ORDER BY {key}"
        return self._fetch(query) + self._fetch(f"{query} DESC")

    def _fetch(self, query: str, *values: int) -> list[Any]:
        """The rows up to the first damage."""

        def run(connection: sqlite3.Connection) -> tuple[list[Any], str]:
            rows: list[Any] = []
            try:
                rows.extend(connection.execute(query, values))
            except sqlite3.DatabaseError as error:
                if not is_damage(error):
                    raise
                return rows, str(error)
            return rows, ""

        rows, complaint = self._reader.read(run)
        self.complaint = self.complaint or complaint
        return rows

    def _found(self, values: Sequence[Any]) -> Found:
        return Found(values[0], values[1], dict(zip(self._columns, values[2:], strict=True)))
