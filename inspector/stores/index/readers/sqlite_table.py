"""An index in SQLite: finds its table, and reads its rows."""

from __future__ import annotations

import math
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from inspector.model.digest import UNKNOWN, algorithm_named
from inspector.model.errors import StoreError
from inspector.model.step import SQLITE
from inspector.model.verdict import Cause
from inspector.stores.base import StoreOptions
from inspector.stores.index.readers.json_lines import parse_line
from inspector.stores.index.schema import field_names
from inspector.stores.index.schema.fields import (
    QUALIFIED,
    SAMPLE_SIZE,
    UNFILLED,
    fields_called,
    fields_of,
    likeliest_hashes,
    listing,
)
from inspector.stores.index.schema.layout import Layout
from inspector.stores.index.schema.roles import no_hash_in
from inspector.stores.index.survey import Survey, choose_holder, no_such_records, surveyed
from inspector.stores.index.text import Damage
from inspector.system.sqlite.connect import read_only
from inspector.system.sqlite.rows import encode_row, quote_name

_SAMPLE_BYTES = 8 << 20
_ROWID_NAMES = ("rowid", "_rowid_", "oid")
_TEXTS = frozenset({str, bytes})
_JSON_OPENERS = frozenset({"{", "[", b"{", b"["})
_NOT_FOR_MSGSPEC = frozenset({math.inf, -math.inf})
_BODY_NAME = re.compile(r"(?:file|response|raw)?(?:body|contents?|data|blob|bytes|payload|value)")
_PACKED = (b"\x80\x03", b"\x80\x04", b"\x80\x05", b"x\x9c", b"x\xda", b"x\x01", b"(\xb5/\xfd")


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[str, ...]
    primary_key: tuple[str, ...]
    rowid: str
    """The name by which its rowid can be selected; empty if it has none."""
    defaults: tuple[tuple[str, str], ...] = ()

    @property
    def layout(self) -> Layout:
        return Layout(
            SQLITE,
            (self.name,),
            columns=self.columns,
            primary_key=self.primary_key,
            defaults=self.defaults,
        )

    def select(self, without: str | None = None) -> str:
        """The columns and then the rowid, oldest row first."""
        wanted = ("NULL" if name == without else quote_name(name) for name in self.columns)
        listed = ", ".join([*wanted, self.rowid or "NULL"])
        order = f" ORDER BY {self.rowid}" if self.rowid else ""
        return f"SELECT {listed} FROM {quote_name(self.name)}{order}"


def tables_in(connection: sqlite3.Connection) -> list[Table]:
    listed = connection.execute(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        " AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\'"
    )
    return [_table(connection, name) for (name,) in listed.fetchall()]


def columns_by_table(path: str) -> dict[str, tuple[str, ...]]:
    for private in (False, True):
        with suppress(sqlite3.Error), read_only(path, private=private) as connection:
            _tolerate_lost_pages(connection)
            return {table.name: table.columns for table in tables_in(connection)}
    return {}  # the survey says what is wrong


def _table(connection: sqlite3.Connection, name: str) -> Table:
    found = connection.execute(f"PRAGMA table_info({quote_name(name)})").fetchall()
    columns = tuple(column[1] for column in found)
    key = tuple(column[1] for column in sorted(found, key=lambda column: column[5]) if column[5])
    taken = {column.lower() for column in columns}
    rowid = next((alias for alias in _ROWID_NAMES if alias not in taken), "")
    try:
        connection.execute(f"SELECT {rowid} FROM {quote_name(name)} LIMIT 0")
    except sqlite3.OperationalError:
        rowid = ""
    defaults = tuple((column[1], str(column[4])) for column in found if column[4])
    return Table(name, columns, key, rowid, defaults)


def as_record(values: Sequence[Any]) -> list[Any]:
    """The row, with each cell that holds JSON parsed."""
    return [
        _parsed(value) if type(value) in _TEXTS and value[:1] in _JSON_OPENERS else value
        for value in values
    ]


def _parsed(value: str | bytes) -> Any:
    text = value if isinstance(value, str) else value.decode("utf-8", "surrogateescape")
    try:
        found = parse_line(text)
    except StoreError:
        return value  # cached data may be nested as deeply as it likes
    return value if found is None else found


def is_corruption(error: sqlite3.Error) -> bool:
    return type(error) is sqlite3.DatabaseError


def unreadable(path: str, error: Exception) -> StoreError:
    return StoreError(
        f"Cannot read the database {path}: {error}.",
        hint="Try again when its owner is idle, or check a copy of it.",
    )


def note_corruption(path: str, error: sqlite3.Error, damage: Damage) -> None:
    with open(path, "rb") as file:
        header, size = file.read(100), file.seek(0, 2)
    page = int.from_bytes(header[16:18])
    promised = int.from_bytes(header[28:32]) * (65536 if page == 1 else page)
    if size < max(promised, 512):
        damage.note(Cause.TRUNCATED, f"is a database that is cut off after {size:,} bytes")
    else:
        damage.note(Cause.ALTERED, f"is a corrupt database: {error}")


def _tolerate_lost_pages(connection: sqlite3.Connection) -> None:
    # SQLite otherwise refuses a file shorter than its header says. It allows no write here.
    connection.execute("PRAGMA writable_schema = ON")


def survey_database(path: str, options: StoreOptions, *, private: bool = False) -> Survey:
    damage = Damage()
    try:
        with read_only(path, private=private) as connection:
            _tolerate_lost_pages(connection)
            tables = tables_in(connection)
            samples = {table: _sample(connection, table, path, damage) for table in tables}
    except sqlite3.Error as error:
        if not is_corruption(error):
            if private:
                raise unreadable(path, error) from None
            return survey_database(path, options, private=True)
        note_corruption(path, error, damage)
        samples = {}
    found = _tables_with_hashes(path, samples, options)
    if not found:
        if damage.cause or not samples:
            return Survey(Layout(SQLITE), "SQLite", damage=damage if damage.cause else None)
        if len(samples) == 1 and _is_empty_map(*next(iter(samples.items()))):
            return Survey(next(iter(samples)).layout, "SQLite")
        raise no_hash_in(path, f" in its tables ({listing([table.name for table in samples], 8)})")
    chosen, others = choose_holder(path, [table.name for table in found])
    table = found[chosen]
    if _is_empty_map(table, samples[table]):
        return Survey(table.layout, "SQLite")
    declared = _declared_algorithm([samples[other] for other in samples if other != table])
    layout, sample = table.layout, samples[table]
    if body := _body_column(table, sample, options):
        place = table.columns.index(body)
        layout = msgspec.structs.replace(layout, body=body)
        sample = [[*row[:place], None, *row[place + 1 :]] for row in sample]
    return surveyed(path, layout, "SQLite", sample, options, declared, others=others)


def _body_column(table: Table, sample: list[Any], options: StoreOptions) -> str:
    """The column that holds the cached bytes themselves, as they were hashed, if one does."""
    fields = fields_of(sample, table.layout)
    hashes = fields_called(options.fields.get("hash", ""), fields) or likeliest_hashes(fields)
    taken = {each.route[0] for each in hashes}
    for place, column in enumerate(table.columns):
        cells = [row[place] for row in sample if isinstance(row[place], bytes)]
        if (
            table.rowid
            and place not in taken
            and column not in table.primary_key
            and _BODY_NAME.fullmatch(field_names.squash(column))
            and not all(cell.startswith(_PACKED) for cell in cells)
        ):
            return column
    return ""


def _is_empty_map(table: Table, sample: list[Any]) -> bool:
    """A key/value table shows its hashes only once it has rows."""
    squashed = [field_names.squash(column) for column in table.columns]
    return (
        not sample
        and any(field_names.rank("key", column) is not None for column in squashed)
        and any(field_names.is_neutral((column,)) for column in squashed)
        and all(field_names.hash_qualifier((column,)) is None for column in squashed)
    )


def _sample(connection: sqlite3.Connection, table: Table, path: str, damage: Damage) -> list[Any]:
    sample: list[Any] = []
    room = _SAMPLE_BYTES
    try:
        for row in connection.execute(f"{table.select()} LIMIT {SAMPLE_SIZE}"):
            sample.append(as_record(row[:-1]))
            room -= sum(len(value) for value in row if isinstance(value, str | bytes))
            if room < 0:
                break
    except sqlite3.Error as error:
        if not is_corruption(error):
            raise
        note_corruption(path, error, damage)
    return sample


def _tables_with_hashes(
    path: str, samples: dict[Table, list[Any]], options: StoreOptions
) -> list[Table]:
    if name := options.fields.get("records"):
        named = [table for table in samples if table.name.lower() == name.lower()]
        if not named and samples:
            raise no_such_records(path, name, [table.name for table in samples])
        return named
    fields = {table: fields_of(sample, table.layout) for table, sample in samples.items()}
    hash_name = options.fields.get("hash")
    if hash_name and (
        found := [table for table in fields if fields_called(hash_name, fields[table])]
    ):
        return found
    ranks = {}
    for table in samples:
        if hashes := likeliest_hashes(fields[table]):
            sureness = hashes[0].sureness or 0
            ranks[table] = 0 if sureness <= QUALIFIED else 2 if sureness == UNFILLED else 1
    # A table that was emptied stays the index, rather than its history taking its place.
    main = {
        table: rank for table, rank in ranks.items() if not field_names.is_side_list(table.name)
    }
    best = min((main or ranks).values(), default=0)
    found = [table for table, rank in ranks.items() if rank == best or (main and table not in main)]
    return found or (list(samples)[:1] if hash_name else [])


def _declared_algorithm(samples: list[list[Any]]) -> str:
    """From a row such as ("algorithm", "sha256") in a table of settings."""
    for row in (row for sample in samples for row in sample if len(row) == 2):
        if all(isinstance(cell, str) for cell in row) and field_names.names_an_algorithm_field(
            row[0]
        ):
            return algorithm_named(row[1]) or UNKNOWN
    return UNKNOWN


def read_rows(path: str, layout: Layout, damage: Damage) -> Iterator[tuple[Any, str, str]]:
    """Each record, with the row and its locator as `encode_row` writes them."""
    for private in (False, True):
        try:
            with read_only(path, private=private) as connection:
                yield from _rows(connection, layout)
        except sqlite3.Error as error:
            if is_corruption(error):
                note_corruption(path, error, damage)
            elif private:
                raise unreadable(path, error) from None
            else:
                continue
        return


def _rows(connection: sqlite3.Connection, layout: Layout) -> Iterator[tuple[Any, str, str]]:
    cut_off = None
    try:
        connection.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.DatabaseError as error:
        if not is_corruption(error):
            raise
        cut_off = error
        _tolerate_lost_pages(connection)
    table = _table(connection, str(layout.trail[0]))
    table = Table(table.name, layout.columns, table.primary_key, table.rowid)
    columns, key = table.columns, table.primary_key
    for row in connection.execute(table.select(without=layout.body)):
        values = row[:-1]
        named = dict(zip(columns, values, strict=True))
        if layout.body:
            del named[layout.body]
        where = {column: named[column] for column in key}
        if (not where or None in where.values()) and table.rowid:
            where = {table.rowid: row[-1]}
        encode = _encode_plain_row if _is_plain(values) else encode_row
        yield as_record(values), encode(named), encode(where)
    if cut_off:
        raise cut_off


def _is_plain(values: Sequence[Any]) -> bool:
    return bytes not in map(type, values) and _NOT_FOR_MSGSPEC.isdisjoint(values)


def _encode_plain_row(row: dict[str, Any]) -> str:
    """`encode_row`, several times quicker."""
    try:
        return msgspec.json.format(msgspec.json.encode(row), indent=0).decode("ascii")
    except UnicodeError:
        return encode_row(row)
