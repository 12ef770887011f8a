"""Reads and writes single rows of an owner's SQLite table, harming no other row."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from inspector.model.errors import RepairError
from inspector.system.sqlite.connect import address_of
from inspector.system.sqlite.owners import sparing_the_wal
from inspector.system.sqlite.rows import Value, quote_name

Row = dict[str, Value]

BUSY_SECONDS = 10.0
_ROWID_NAMES = ("rowid", "_rowid_", "oid")
_SURROGATE = re.compile("[\ud800-\udfff]")


@contextmanager
def writing(path: str) -> Iterator[sqlite3.Connection]:
    """A write transaction, which the caller commits. Raises `sqlite3.Error`.

    As root, SQLite itself gives its -wal, -shm and -journal files to the database's owner.
    """
    database = sqlite3.connect(
        address_of(path, "mode=rw"),
        timeout=BUSY_SECONDS,
        isolation_level=None,
        cached_statements=0,
        uri=True,
    )
    with sparing_the_wal(database, path):
        database.text_factory = lambda raw: raw.decode(errors="surrogateescape")
        database.execute("pragma foreign_keys = on")  # so that a cascade shows, and is refused
        database.execute("pragma synchronous = extra")
        database.execute("pragma fullfsync = on")
        database.execute("begin immediate")
        yield database


class Table:
    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self.database, self.name, self._quoted = database, name, quote_name(name)
        described = database.execute(f"pragma table_xinfo({self._quoted})").fetchall()
        if not described:
            raise RepairError(f"The database no longer has a table {name}.")
        self._columns = [column for _, column, *_ in described]
        self._generated = {column for _, column, *_, hidden in described if hidden}
        taken = {column.lower() for column in self._columns}
        self.rowid = next((name for name in _ROWID_NAMES if name not in taken), None)
        try:
            database.execute(f"select {self.rowid} from {self._quoted} limit 0")
        except sqlite3.OperationalError:
            self.rowid = None
        self._harm: dict[str, set[str]] = {}

    def find(self, locator: Mapping[str, Value]) -> Row | None:
        """The whole row, with its rowid if it has one."""
        names = [*self._columns, *([self.rowid] if self.rowid else [])]
        names += [name for name in locator if name not in names]
        where, values = self._where(locator)
        query = f"select {', '.join(map(self._column, names))} from {self._quoted} {where} limit 2"
        rows = self.database.execute(query, values).fetchall()
        if len(rows) > 1:
            raise RepairError(f"Several rows of {self.name} have this key, so none was changed.")
        return dict(zip(names, rows[0], strict=True)) if rows else None

    def delete(self, locator: Mapping[str, Value]) -> None:
        where, values = self._where(locator)
        self._change(f"delete from {self._quoted} {where}", values)

    def update(self, locator: Mapping[str, Value], new: Mapping[str, Value]) -> None:
        new = {name: value for name, value in new.items() if name not in self._generated}
        where, values = self._where(locator)
        settings = ", ".join(f"{quote_name(name)} = {_mark(value)}" for name, value in new.items())
        # "or abort" outranks a schema's "on conflict replace", which would delete another row.
        statement = f"update or abort {self._quoted} set {settings} {where}"
        self._change(statement, [*map(_bound, new.values()), *values])

    def insert(self, row: Mapping[str, Value]) -> None:
        kept = {name: row[name] for name in self._columns if name in row.keys() - self._generated}
        if self.rowid and self.rowid in row and not self.find({self.rowid: row[self.rowid]}):
            kept = {self.rowid: row[self.rowid], **kept}
        names, marks = ", ".join(map(quote_name, kept)), ", ".join(map(_mark, kept.values()))
        statement = f"insert or abort into {self._quoted} ({names}) values ({marks})"
        self._change(statement, list(map(_bound, kept.values())))

    def _column(self, name: str) -> str:
        # Qualified, since SQLite takes an unknown name in double quotes for a string.
        return f"{self._quoted}.{quote_name(name)}"

    def _where(self, locator: Mapping[str, Value]) -> tuple[str, list[Value]]:
        if not locator:
            raise RepairError(f"The plan does not say which row of {self.name} it means.")
        tests = (f"{self._column(name)} is {_mark(value)}" for name, value in locator.items())
        return f"where {' and '.join(tests)}", list(map(_bound, locator.values()))

    def _change(self, statement: str, values: list[Value]) -> None:
        """The caller rolls back to its savepoint if this raises."""
        before = self.database.total_changes
        if self.database.execute(statement, values).rowcount != 1:
            raise RepairError(f"A trigger or a view keeps this row of {self.name} from changing.")
        if self.database.total_changes - before == 1:
            return
        if statement not in self._harm:
            self._harm[statement] = self._tables_harmed(statement, values)
        if harmed := self._harm[statement]:
            raise RepairError(
                f"Changing this row would destroy rows of {', '.join(sorted(harmed))} through a "
                "trigger or a foreign key, and undo could not bring them back.",
                hint="Use the owner's own command for it.",
            )

    def _tables_harmed(self, statement: str, values: list[Value]) -> set[str]:
        """The tables that lose rows or values to the statement's side effects.

        A counter that triggers maintain on both insert and delete loses nothing.
        """
        effects = self._effects(statement, values)
        opposite = {
            "delete": f"insert into {self._quoted} default values",
            "insert": f"delete from {self._quoted}",
        }.get(statement.split()[0])
        kept_up = self._effects(opposite, []) if opposite else effects
        tallies = {(table, column) for table, column, trigger in kept_up if column and trigger}
        return {
            table
            for table, column, trigger in effects
            if (trigger or table.lower() != self.name.lower() or not column)
            and not (trigger and (table, column) in tallies)
        }

    def _effects(self, statement: str, values: list[Value]) -> list[tuple[str, str, str | None]]:
        """The table, column ("" for a row) and trigger of all that `statement` may overwrite."""
        seen: list[tuple[str, str, str | None]] = []

        def note(
            code: int, table: str | None, column: str | None, _: str | None, trigger: str | None
        ) -> int:
            if code in (sqlite3.SQLITE_DELETE, sqlite3.SQLITE_UPDATE):
                seen.append((table or "", column or "", trigger))
            return sqlite3.SQLITE_OK

        self.database.set_authorizer(note)
        try:
            self.database.execute(f"explain {statement}", values).fetchall()
        finally:
            self.database.set_authorizer(None)
        return seen[1:] if statement.startswith("delete") else seen  # the first is the row itself


def _is_raw(value: Value) -> bool:
    """Whether it is text that was not UTF-8, which sqlite3 binds only as bytes."""
    return isinstance(value, str) and not value.isascii() and bool(_SURROGATE.search(value))


def _mark(value: Value) -> str:
    return "cast(? as text)" if _is_raw(value) else "?"


def _bound(value: Value) -> Value:
    return str(value).encode(errors="surrogateescape") if _is_raw(value) else value
