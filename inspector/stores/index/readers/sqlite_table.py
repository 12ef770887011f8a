"""Reads the tables and rows of an index that is kept in SQLite."""

from __future__ import annotations

import math
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import msgspec

from inspector.model.errors import StoreError
from inspector.model.step import SQLITE
from inspector.model.verdict import Cause
from inspector.stores.common.sqlite_tables import collecting, columns_of, sizes_of
from inspector.stores.index.readers.json_lines import parse_line
from inspector.stores.index.schema.fields import SAMPLE_SIZE
from inspector.stores.index.schema.layout import Layout
from inspector.stores.index.text import Damage, Records
from inspector.system.sqlite.connect import read_only
from inspector.system.sqlite.rows import encode_row, quote_name

_Item = TypeVar("_Item")

_SAMPLE_BYTES = 8 << 20
_SMALLEST_PAGE = 512
_ROWID_NAMES = ("rowid", "_rowid_", "oid")
_TEXTS = frozenset({str, bytes})
_JSON_OPENERS = frozenset({"{", "[", b"{", b"["})
_INFINITIES = frozenset({math.inf, -math.inf})
# SQLite otherwise refuses a file that is shorter than its header says. It allows no write here.
_TOLERATE_LOST_PAGES = "PRAGMA writable_schema = ON"


class Table(NamedTuple):
    layout: Layout
    has_rowid: bool
    sample: list[Any]


def sample_tables(path: str, damage: Damage) -> dict[str, Table]:
    """Every table of the database by its name, with its first records."""
    return {table.layout.table: table for table in _read(path, _tables, damage)}


def read_rows(path: str, layout: Layout, damage: Damage) -> Records:
    """Each record, with the row and its locator as `encode_row` writes them."""
    return _read(path, partial(_rows, layout), damage)


def _read(
    path: str, read: Callable[[sqlite3.Connection, list[str]], Iterable[_Item]], damage: Damage
) -> Iterator[_Item]:
    """What `read` gives. If the owner gets in its way, it starts again on a private copy."""
    for private in (False, True):
        complaints: list[str] = []
        try:
            with collecting(complaints, _is_corruption), read_only(path, private=private) as opened:
                yield from read(opened, complaints)
            break
        except sqlite3.Error as error:
            if private:
                raise StoreError(
                    f"Cannot read the database {path}: {error}.",
                    hint="Try again when its owner is idle, or check a copy of it.",
                ) from None
    for complaint in complaints:
        size, stated = sizes_of(path)
        if size < max(stated, _SMALLEST_PAGE):
            damage.note(Cause.TRUNCATED, f"is a database that is cut off after {size:,} bytes")
        else:
            damage.note(Cause.ALTERED, f"is a corrupt database: {complaint}")


def _is_corruption(error: sqlite3.Error) -> bool:
    return type(error) is sqlite3.DatabaseError


def _tables(connection: sqlite3.Connection, complaints: list[str]) -> list[Table]:
    connection.execute(_TOLERATE_LOST_PAGES)
    names = connection.execute(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        " AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\'"
    )
    tables = []
    for layout, rowid in [_describe(connection, name) for (name,) in names.fetchall()]:
        sample, room = [], _SAMPLE_BYTES
        with collecting(complaints, _is_corruption):
            for *cells, _ in connection.execute(f"{_select(layout, rowid)} LIMIT {SAMPLE_SIZE}"):
                sample.append(as_record(cells))
                room -= sum(len(cell) for cell in cells if isinstance(cell, str | bytes))
                if room < 0:
                    break
        tables.append(Table(layout, bool(rowid), sample))
    return tables


def _describe(connection: sqlite3.Connection, table: str) -> tuple[Layout, str]:
    """A table's layout, and the name by which its rowid can be selected, if it has one."""
    columns = columns_of(connection, table)
    key = sorted((each.place_in_key, each.name) for each in columns if each.place_in_key)
    layout = Layout(
        SQLITE,
        (table,),
        columns=tuple(each.name for each in columns),
        primary_key=tuple(name for _, name in key),
        defaults=tuple((each.name, str(each.default)) for each in columns if each.default),
    )
    taken = {name.lower() for name in layout.columns}
    rowid = next((alias for alias in _ROWID_NAMES if alias not in taken), "")
    try:
        connection.execute(f"SELECT {rowid} FROM {quote_name(table)} LIMIT 0")
    except sqlite3.OperationalError:
        rowid = ""
    return layout, rowid


def _select(layout: Layout, rowid: str) -> str:
    """The query for the columns and then the rowid, oldest row first. The body is left out."""
    body = layout.body or None  # A column's name may be empty too.
    wanted = ("NULL" if name == body else quote_name(name) for name in layout.columns)
    listed = ", ".join([*wanted, rowid or "NULL"])
    order = f" ORDER BY {rowid}" if rowid else ""
    return f"SELECT {listed} FROM {quote_name(layout.table)}{order}"


def _rows(layout: Layout, connection: sqlite3.Connection, _: list[str]) -> Records:
    cut_off: list[str] = []
    with collecting(cut_off, _is_corruption):
        connection.execute("SELECT count(*) FROM sqlite_master")
    if cut_off:
        connection.execute(_TOLERATE_LOST_PAGES)
    current, rowid = _describe(connection, layout.table)
    for *cells, number in connection.execute(_select(layout, rowid)):
        row = dict(zip(layout.columns, cells, strict=True))
        if layout.body:
            del row[layout.body]
        locator = {column: row[column] for column in current.primary_key}
        if rowid and (not locator or None in locator.values()):
            locator = {rowid: number}
        is_plain = bytes not in map(type, cells) and _INFINITIES.isdisjoint(cells)
        encode = _encode_plain_row if is_plain else encode_row
        yield as_record(cells), encode(row), encode(locator)
    if cut_off:
        raise sqlite3.DatabaseError(cut_off[0])


def _encode_plain_row(row: dict[str, Any]) -> str:
    """The same as `encode_row` for a row without bytes or infinities, and several times quicker."""
    try:
        return msgspec.json.format(msgspec.json.encode(row), indent=0).decode("ascii")
    except UnicodeError:
        return encode_row(row)


def as_record(cells: Sequence[Any]) -> list[Any]:
    """The row, with each cell that holds JSON parsed."""
    return [
        _parsed(cell) if type(cell) in _TEXTS and cell[:1] in _JSON_OPENERS else cell
        for cell in cells
    ]


def _parsed(cell: str | bytes) -> Any:
    text = cell if isinstance(cell, str) else cell.decode("utf-8", "surrogateescape")
    try:
        found = parse_line(text)
    except StoreError:
        return cell  # Cached data may be nested as deeply as it likes.
    return cell if found is None else found
